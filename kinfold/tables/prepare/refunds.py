"""Refunds and cancellations, as a log's status columns tell them."""

import re
from collections.abc import Callable, Collection, Iterator

import numpy as np

from kinfold.tables.prepare.orders import Orders, carried
from kinfold.tables.roles import names
from kinfold.tables.roles.glossary import in_english
from kinfold.tables.values.cells import fold, is_no_value, parse_boolean
from kinfold.tables.values.coded import BLANK, Coded, Mask
from kinfold.tables.values.labels import NEVER

_MOST_STATUSES = 100
# A line that came to nothing, and a line that pays an earlier order back.
_UNDONE = re.compile(
    r"(wc )?(cancell?ed|void(ed)?|failed|declined|denied|rejected|refunded|returned|reversed"
    r"|expired|trash|uncollectible|(checkout )?draft|closed ?lost|(requires|incomplete)( .*)?"
    r"|view|click|(add to |remove from )?cart)"
)
_PAID_BACK = re.compile(
    r"(payment )?refund|return|credit (note|memo)|chargeback|cancell?ation|gutschrift"
)


def _is_undone(value: str, among: Collection[str]) -> bool:
    if value.startswith("authori") and value.endswith("ation"):
        return any(map(is_capture, among))  # which is then the same money again
    words = names.words(value)
    return bool(_UNDONE.fullmatch(words)) or in_english(words) == "cancelled"


def _pays_back(value: str, among: Collection[str]) -> bool:
    if value == "credit":
        return "invoice" in among  # and else it is a way to pay
    return bool(_PAID_BACK.fullmatch(names.words(value)))


def marks_reversal(values: Collection[str]) -> Iterator[bool]:
    """For each of a column's folded values, whether it says that a line is no purchase."""
    return (_is_undone(value, values) or _pays_back(value, values) for value in values)


def is_capture(value: str) -> bool:
    return value in ("capture", "captured", "sale")


def is_won(value: str) -> bool:
    return names.comparable(value).removeprefix("closed") == "won"


def reversals(name: str, status: Coded, orders: Orders) -> tuple[Mask, Mask]:
    """Which lines a status column marks as undone, and which as paying back."""
    values = [fold(value) for value in status.texts.to_list()]

    def marked(says: Callable[[str], object], whole_order: bool) -> Mask:
        marks = np.array([*(bool(says(value)) for value in values), BLANK], np.int8)[status.codes]
        return np.asarray((carried(marks, orders) if whole_order else marks) == 1)

    never = np.zeros(len(status.codes), bool)
    if names.says(name, names.CAPTURED):
        return marked(lambda it: parse_boolean(it) is False, whole_order=False), never
    if names.rank(name, names.STATUS) != 1:
        # In a sales pipeline, a deal is a purchase only once it is won.
        won = marked(is_won, whole_order=True)
        among = values[:_MOST_STATUSES]
        undone = ~won if won.any() else marked(lambda it: _is_undone(it, among), whole_order=True)
        return undone, marked(lambda it: _pays_back(it, among), whole_order=True)
    # Orders are cancelled whole, but items are returned one by one.
    words = in_english(names.words(name))
    flagged = marked(_is_set, whole_order=bool(re.search("cancel|void", words)))
    # "Is refund" describes the line itself, "refunded" what became of it.
    describes_line = re.search(r"\b(refund|return)( flag)?$", words)
    return (never, flagged) if describes_line else (flagged, never)


def _is_set(flag: str) -> bool:
    """Yes, or a date in any form. Other words count as missing, as the import report says."""
    if (answer := parse_boolean(flag)) is not None:
        return answer
    return bool(re.search("[0-9]", flag)) and not (is_no_value(flag) or NEVER.search(flag))
