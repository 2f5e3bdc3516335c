"""Rows that are billing periods."""

import numpy as np

from kinfold.tables.roles import names
from kinfold.tables.roles.contest import Parts, filled_parts
from kinfold.tables.roles.sample import ColumnSample, best, ranked
from kinfold.tables.roles.subscriptions.histories import Histories, Numbers
from kinfold.tables.schema import Role
from kinfold.tables.values.billing import (
    MONTH,
    shown_cycles,
    stated_cycle,
)
from kinfold.tables.values.labels import says_stayed


def period_parts(
    found: list[ColumnSample],
    dates: list[ColumnSample],
    sales: Parts,
    rows: Histories,
    label: ColumnSample | None,
    insist: bool,
) -> Parts | None:
    """Rows are periods if each one's end is the next one's start, or if they keep to a cycle."""
    moving = [it for it in dates if rows.varies(it) and it.filled >= 0.8 * len(it.cells)]
    if not moving:
        return None
    candidates = [
        *ranked(moving, names.PERIOD_START),
        *(it for it in moving if it is sales.get("date")),
        *sorted(moving, key=lambda it: (np.nanmean(rows.values(it)), names.words(it.name))),
    ]
    parts: Parts = {"date": candidates[0]}
    days = rows.values(candidates[0])
    following = rows.next_days(days)
    if np.count_nonzero(~np.isnan(following)) < 10:
        return None

    def follows_on(end: ColumnSample) -> float:
        ends = rows.values(end)
        both = ~np.isnan(ends - following)
        meets = (np.abs(following - ends) <= 5) & (ends - days >= 6)
        return float(meets[both].mean()) if both.any() else 0

    ends = [it for it in moving if it is not parts["date"]]
    ends = [it for it in ends if not names.mentions(it.name, names.NOT_PERIOD_END_WORDS)]
    end = max(ranked(ends, names.PERIOD_END) or ends, key=follows_on, default=None)
    if end and follows_on(end) >= (0.2 if names.says(end.name, names.PERIOD_END) else 0.6):
        parts["period_end"] = end
    elif not _keeps_to_a_cycle(rows, days, following, sales.get("amount"), found, label) and (
        not insist or best(dates, names.END)
    ):
        return None

    fixed = [it for it in dates if not rows.varies(it)]
    start = best(fixed, names.START)
    further: dict[Role, ColumnSample | None] = {"start": start, "end": best(fixed, names.END[:1])}
    if label and not _is_of_payments(label):
        further["churn"] = label
    return parts | filled_parts(further)


def _keeps_to_a_cycle(
    rows: Histories,
    days: Numbers,
    following: Numbers,
    amount: ColumnSample | None,
    found: list[ColumnSample],
    label: ColumnSample | None,
) -> bool:
    """Mostly, where a column speaks of subscriptions. Else it takes the calendar to show them."""
    is_billed = bool(interval_column(found) or best(found, names.RECURRING_REVENUE))
    if not is_billed and best(found, (*names.PRODUCT, *names.CATEGORY, "order(id|no|number)?")):
        return False
    is_billed |= label is not None and not _is_of_payments(label)

    def regular(following: Numbers) -> float:
        gaps = (following - days)[~np.isnan(following)]
        cycles = shown_cycles(gaps)
        monthly = gaps[cycles == MONTH]
        # Shoppers keep to weeks. And in a shop's totals by month, they skip one and come back.
        is_by_weeks = len(monthly) and np.mean(monthly == 28) > 0.5
        skips = np.count_nonzero(cycles == 2 * MONTH) > 0.05 * len(gaps)
        if not len(gaps) or (not is_billed and (is_by_weeks or skips)):
            return 0
        return float(np.mean(cycles >= (0 if is_billed else MONTH)))

    if regular(following) >= (0.6 if is_billed else 0.9):
        return True
    if amount is None:
        return False
    # An add-on has a cycle of its own, and a price that tells it from the plan.
    same_price = rows.next_days(days, rows.values(amount))
    repeats = np.count_nonzero(~np.isnan(same_price)) / np.count_nonzero(~np.isnan(following))
    return bool(repeats >= 0.7 and regular(same_price) >= 0.7)


def _is_of_payments(label: ColumnSample) -> bool:
    """Invoices are cancelled too; only a subscription is also active."""
    is_status = names.says(label.name, (*names.STANDING, *names.STATUS[:1]))
    return is_status and not any(map(says_stayed, label.probe))


def interval_column(found: list[ColumnSample]) -> ColumnSample | None:
    """A column named for it, or else a plan whose names say how long it runs."""

    def stated(sample: ColumnSample) -> float:
        cycles = [stated_cycle(value, sample.name) for value in sample.probe]
        return sum(cycle is not None for cycle in cycles) / max(len(cycles), 1)

    named = ranked(found, names.INTERVAL, "category", "number")
    plans = [it for it in ranked(found, names.PLAN, "category") if not it.mostly("[0-9.]+")]
    return next((it for it in (*named, *plans) if stated(it) >= 0.3), None)
