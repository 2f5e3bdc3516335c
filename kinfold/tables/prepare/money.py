"""What each line of a log is worth, and whether it is a purchase."""

from dataclasses import dataclass

import numpy as np

from kinfold.tables.prepare.log_source import Numbers, StoredLog
from kinfold.tables.prepare.orders import Orders, once_per_order
from kinfold.tables.prepare.refunds import reversals
from kinfold.tables.roles import names
from kinfold.tables.schema import ColumnChoices
from kinfold.tables.values.coded import Mask


@dataclass(frozen=True)
class Worth:
    """For each of the file's lines."""

    is_purchase: Mask
    amount: Numbers | None  # if the log has money
    refunded: Numbers | None  # if it also says how much of a purchase was paid back


def money(log: StoredLog, columns: ColumnChoices, orders: Orders, height: int) -> Worth:
    quantity = log.numbers(columns.quantity) if columns.quantity else None
    amount = _amounts(log, columns, quantity, orders)
    undone = paid_back = np.zeros(height, bool)
    for signed in (quantity, amount):
        if signed is not None:
            paid_back = paid_back | (signed < 0)
    for name in set(log.having("status")).difference(columns.exclude):
        cancels, pays_back = reversals(name, log.coded(name), orders)
        undone, paid_back = undone | cancels, paid_back | pays_back
    is_purchase, refunded = ~(undone | paid_back), None
    if amount is not None:
        if not is_purchase.all():
            returned = 0.0 - np.abs(amount[paid_back])
            amount = np.where(undone, 0.0, amount)
            amount[paid_back] = returned
        for name in set(log.having("refunded")).difference(columns.exclude):
            refunded = once_per_order(name, np.abs(log.numbers(name)), orders)
            refunded[~is_purchase] = np.nan
    return Worth(is_purchase, amount, refunded)


def _amounts(
    log: StoredLog, columns: ColumnChoices, quantity: Numbers | None, orders: Orders
) -> Numbers | None:
    amount = None
    if columns.amount:
        amount = log.numbers(columns.amount)
        if names.says(columns.amount, names.ORDER_TOTAL):
            amount = once_per_order(columns.amount, amount, orders)
    if columns.unit_price is None or (amount is not None and not np.isnan(amount).any()):
        return amount
    worth = log.numbers(columns.unit_price)
    if quantity is not None:
        units = np.where(np.isnan(quantity), 1.0, quantity)
        # A refund may carry its minus on the price, the quantity or both.
        np.abs(units, out=units, where=worth < 0)
        with np.errstate(over="ignore"):
            worth = np.multiply(worth, units, out=units)
        worth[np.isinf(worth)] = np.nan
    return worth if amount is None else np.where(np.isnan(amount), worth, amount)
