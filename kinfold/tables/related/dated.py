"""The rows of a related table that have a day: events, orders and subscriptions."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.prepare.identity import people
from kinfold.tables.prepare.log_source import NO_DAY, Days, StoredLog
from kinfold.tables.prepare.money import money
from kinfold.tables.prepare.orders import carried
from kinfold.tables.related.link import Link
from kinfold.tables.schema import ColumnChoices, Profile, Role
from kinfold.tables.table import Cells
from kinfold.tables.values.coded import BLANK, Codes, Levels

Amounts = NDArray[np.float32]

SPEND = "spend"
_OF_ORDERS: tuple[Role, ...] = ("order_id", "amount", "quantity", "unit_price")


@dataclass(frozen=True)
class DatedRows:
    """In the file's order. A row that lacks its owner or its day has `NO_DAY`."""

    ids: pl.Series  # distinct
    owner: Codes  # a row of the ids
    day: Days
    end: Days | None  # of subscriptions; `NO_DAY` while they run
    type: Levels | None
    count: Amounts | None  # how many each row stands for, if not one
    count_of_type: Amounts | None  # an order counts once in all, and once for each of its types
    numbers: dict[str, Amounts]


def needed_columns(link: Link, profile: Profile) -> list[str]:
    """Those that later rows of a dated table must have."""
    named = [link.customer_id, link.date, link.type, link.count, *(link.numbers or ())]
    if link.kind == "orders":
        named += profile.having("amount")[:1] or profile.having("unit_price")[:1]
    return [name for name in named if name]


def read_dated(table: Cells, link: Link) -> DatedRows:
    assert link.customer_id and link.date
    log = StoredLog(table)
    owners, day = people(table.cells(link.customer_id)), log.days(link.date)
    kinds = log.levels([link.type])[0] if link.type else None
    numbers = {name: _amounts(log.numbers(name)) for name in link.numbers or ()}
    owner = owners.codes
    count = of_type = _amounts(log.numbers(link.count)) if link.count else None
    if link.kind == "orders":
        parts = {part: next(iter(table.having(part)), None) for part in _OF_ORDERS}
        columns = ColumnChoices.model_validate(parts)
        orders = cache(lambda: log.coded(columns.order_id).codes if columns.order_id else None)
        owner, day = carried(owner, orders), carried(day, orders, NO_DAY)
        worth = money(log, columns, orders, len(day), None)
        count = _once_each(worth.is_purchase, orders(), None)
        of_type = _once_each(worth.is_purchase, orders(), kinds)
        if worth.amount is not None:
            refunded = 0 if worth.refunded is None else np.nan_to_num(worth.refunded)
            numbers[SPEND] = _amounts(worth.amount - refunded)
    end = log.days(link.end) if link.end and link.end in table.column_names else None
    if link.end and end is None:
        end = np.full(len(day), NO_DAY, np.int32)
    day = np.where(owner == BLANK, np.int32(NO_DAY), day)
    return DatedRows(owners.texts, owner, day, end, kinds, count, of_type, numbers)


def _amounts(numbers: NDArray[np.float64]) -> Amounts:
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32)


def _once_each(is_purchase: NDArray[np.bool_], order: Codes | None, by: Levels | None) -> Amounts:
    if order is None:
        return is_purchase.astype(np.float32)
    lines = pl.DataFrame({"order": order, "bought": is_purchase, "type": by.codes if by else 0})
    is_first = lines.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    return np.asarray(is_purchase & (is_first | (order == BLANK)), np.float32)
