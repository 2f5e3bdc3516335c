"""The columns that say which order a line belongs to, and on which day."""

import numpy as np

from kinfold.tables.roles import names
from kinfold.tables.roles.contest import award, decide, more_or_less
from kinfold.tables.roles.sample import ColumnSample, ranked
from kinfold.tables.values.coded import BLANK

_A_WEEK = 7


def order_day(found: list[ColumnSample]) -> ColumnSample | None:
    """A day that most lines lack is that of something else, such as a late payment."""
    named = ranked(found, names.DATE, "date")
    if not named:
        plain = plain_days(found)
        return plain[0] if len(plain) == 1 else None
    fullest = max(it.filled for it in named)
    standing = decide(named, lambda it: it.filled >= 0.8 * fullest, lambda it: len(it.values) > 1)

    def change(rival: ColumnSample) -> str | None:
        apart = np.abs(rival.numbers - standing[0].numbers)
        return "other days" if np.mean(apart > _A_WEEK) > 0.2 else None

    return award("date", standing, change)


def plain_days(found: list[ColumnSample]) -> list[ColumnSample]:
    """The dates that could be those of purchases."""
    days = [it for it in found if it.column.type == "date"]
    return [it for it in days if not names.mentions(it.name, names.NOT_SALE_WORDS)]


def order_key(
    keys: list[ColumnSample], day: ColumnSample | None, buyer: ColumnSample | None
) -> ColumnSample | None:
    """An order's id is on all of its lines. `buyer` is given where lines name their products."""
    proposed = ranked(keys, names.ORDER)
    if buyer and day and all(it.filled < len(it.cells) for it in proposed):
        worded = sorted(keys, key=lambda it: it.name)
        worded = [it for it in worded if names.mentions(it.name, names.KEY_WORDS)]
        others = decide(it for it in (*ranked(keys, names.PLAIN_KEY), *worded) if it is not buyer)
        proposed += [it for it in others if _groups(it, day, buyer)]
    proposed = decide(proposed)

    def covers_its_order(sample: ColumnSample) -> bool:
        return not any(_has_gaps(sample, within=it) for it in proposed if it is not sample)

    standing = decide(
        proposed,
        covers_its_order,
        lambda it: 2 * it.filled >= len(it.cells),
        lambda it: day is None or it.settles(day),
    )
    if standing and 2 * standing[0].filled < len(standing[0].cells) and not standing[0].repeats:
        return None  # it would tell nothing of any line that another column does not

    def count(sample: ColumnSample) -> int:
        return len(sample.values) + len(sample.cells) - sample.filled

    def change(rival: ColumnSample) -> str | None:
        # An id that every line has to itself is the line's.
        is_rival = rival.repeats and more_or_less(count(rival), count(standing[0]), "orders", 0)
        return is_rival or None

    return award("order_id", standing, change)


def _groups(sample: ColumnSample, day: ColumnSample, buyer: ColumnSample) -> bool:
    """Whether an id of no stated kind is the order's: a code that keeps to a day and a buyer."""
    is_code = sample.mostly(r"[^\s\d]*\d\S*") and sample.filled >= 0.9 * len(sample.cells)
    is_shared = sample.repeats and len(day.values) > 1
    if not (is_code and is_shared) or names.says(sample.name, (*names.CUSTOMER, *names.PRODUCT)):
        return False
    return sample.settles(day) and sample.settles(buyer)


def _has_gaps(sample: ColumnSample, within: ColumnSample) -> bool:
    """Whether the orders that `within` shows often have lines both with `sample` and without."""
    if sample.filled >= within.filled or not within.repeats:
        return False
    order, has_id = within.codes + 1, sample.codes != BLANK
    lines, filled = np.bincount(order)[1:], np.bincount(order, has_id)[1:]
    return bool(np.sum((filled > 0) & (filled < lines)) > 0.2 * np.sum((filled > 0) & (lines > 1)))
