"""The columns that say which lines were cancelled, failed or paid back."""

import numpy as np

from kinfold.tables.prepare.refunds import is_capture, is_won, marks_reversal
from kinfold.tables.roles import names
from kinfold.tables.roles.contest import Parts
from kinfold.tables.roles.money import ALREADY_NET
from kinfold.tables.roles.sample import ColumnSample
from kinfold.tables.values.cells import fold, parse_boolean
from kinfold.tables.values.labels import MAX_LABELS, says_left, says_stayed


def status_columns(free: list[ColumnSample], parts: Parts) -> list[ColumnSample]:
    """A refund's day or flag does not void the line where a column says how much it was."""
    refunded = parts.get("refunded") or next(
        (e for e in free if e.column.reason == ALREADY_NET), None
    )
    has_sums = refunded is not None and bool(np.any(np.abs(refunded.numbers) > 0))
    return [
        it
        for it in free
        if _tells_of_refunds(it) and not (has_sums and "refunded" in names.words(it.name))
    ]


def _tells_of_refunds(sample: ColumnSample) -> bool:
    rank, kind = names.rank(sample.name, names.STATUS), sample.column.type
    if rank == 1 or names.says(sample.name, names.CAPTURED):
        is_flag = kind != "text" and all(parse_boolean(it) is not None for it in sample.probe)
        return is_flag or (kind == "date" and rank == 1)
    if rank is None and (kind != "category" or len(sample.values) > MAX_LABELS):
        return False
    values = [fold(value) for value in sample.values.head(100).to_list()]
    if not any(marks_reversal(values)) and not any(map(is_won, values)):
        return False
    return rank == 0 or _is_status_by_its_values(sample, values)


def _is_status_by_its_values(sample: ColumnSample, values: list[str]) -> bool:
    """Under a longer name, words such as Failed may be about an e-mail, a card or a customer."""
    name = sample.name
    if any(map(says_stayed, values)) or names.mentions(name, names.PARTY_WORDS):
        return False
    if len(values) == 2 and any(says_left(it) and "cancel" in names.all_words(it) for it in values):
        return True
    if any(map(is_won, values)):
        return sample.filled >= 0.9 * len(sample.cells)  # disputes are won too, but few
    is_done = (is_capture(it) or names.says(it, names.SETTLED) for it in values)
    return " " not in names.words(name) and any(is_done)
