"""Refunds and cancellations, as a log's status columns tell them."""

import re
from collections.abc import Callable

import numpy as np

from kinfold.tables.prepare.orders import Orders, carried
from kinfold.tables.roles import names
from kinfold.tables.roles.glossary import in_english
from kinfold.tables.roles.sample import ColumnSample
from kinfold.tables.values.cells import fold, is_no_value, parse_boolean
from kinfold.tables.values.coded import BLANK, Coded, Mask
from kinfold.tables.values.labels import NEVER

# A line that came to nothing, and a line that pays an earlier order back.
_UNDONE = re.compile(
    r"(wc-)?(cancell?ed|void(ed)?|failed|declined|refunded|returned|reversed|expired|trash"
    r"|uncollectible|(checkout-)?draft|closed ?lost"
    r"|view|click|(add.to.|remove.from.)?cart)"
)
_PAID_BACK = re.compile(r"refund|return|credit( note| memo)?|chargeback|cancell?ation|gutschrift")


def tells_of_refunds(sample: ColumnSample) -> bool:
    """Whether this is a status column, or a flag or date of cancellation."""
    rank = names.rank(sample.name, names.STATUS)
    if rank == 0:
        values = sample.values.head(100).to_list()
        return any(
            _is_undone(value) or _PAID_BACK.fullmatch(value) or _is_won(value)
            for value in map(fold, values)
        )
    return (
        rank == 1
        and sample.column.type != "text"
        and (
            sample.column.type == "date" or all(parse_boolean(v) is not None for v in sample.probe)
        )
    )


def _is_undone(value: str) -> bool:
    return bool(_UNDONE.fullmatch(value)) or in_english(names.words(value)) == "cancelled"


def _is_won(value: str) -> bool:
    return names.comparable(value) == "closedwon"


def reversals(name: str, status: Coded, orders: Orders) -> tuple[Mask, Mask]:
    """Which lines a status column marks as undone, and which as paying back."""
    values = [fold(value) for value in status.texts.to_list()]

    def marked(says: Callable[[str], object], whole_order: bool) -> Mask:
        marks = np.array([*(bool(says(value)) for value in values), BLANK], np.int8)[status.codes]
        return np.asarray((carried(marks, orders) if whole_order else marks) == 1)

    if names.rank(name, names.STATUS) == 0:
        # In a sales pipeline, a deal is a purchase only once it is won.
        won = marked(_is_won, whole_order=True)
        undone = ~won if won.any() else marked(_is_undone, whole_order=True)
        return undone, marked(_PAID_BACK.fullmatch, whole_order=True)
    # Orders are cancelled whole, but items are returned one by one.
    words = in_english(names.words(name))
    flagged = marked(_is_set, whole_order=bool(re.search("cancel|void", words)))
    never = np.zeros(len(flagged), bool)
    # "Is refund" describes the line itself, "refunded" what became of it.
    describes_line = re.search(r"\b(refund|return)( flag)?$", words)
    return (never, flagged) if describes_line else (flagged, never)


def _is_set(flag: str) -> bool:
    """Yes, or a date in any form. Other words count as missing, as the import report says."""
    if (answer := parse_boolean(flag)) is not None:
        return answer
    return bool(re.search("[0-9]", flag)) and not (is_no_value(flag) or NEVER.search(flag))
