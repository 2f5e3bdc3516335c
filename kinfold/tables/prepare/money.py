"""What each line of a log is worth, and whether it is a purchase."""

from dataclasses import dataclass

import numpy as np

from kinfold.tables.prepare.log_source import Numbers, StoredLog
from kinfold.tables.prepare.orders import Orders, once_per_order
from kinfold.tables.prepare.products import Prices
from kinfold.tables.prepare.refunds import reversals
from kinfold.tables.roles import names
from kinfold.tables.schema import ColumnChoices
from kinfold.tables.values.coded import BLANK, Codes, Mask


@dataclass(frozen=True)
class Worth:
    """For each of the file's lines."""

    is_purchase: Mask
    amount: Numbers | None  # if the log has money
    refunded: Numbers | None  # if it also says how much of a purchase was paid back
    not_paid: Numbers | None = None  # what cancelled and failed lines would have been worth


def money(
    log: StoredLog, columns: ColumnChoices, orders: Orders, height: int, prices: Prices | None
) -> Worth:
    """`prices` are those of a product file."""
    quantity = log.numbers(columns.quantity) if columns.quantity else None
    amount = log.numbers(columns.amount) if columns.amount else None
    priced = _priced(log, columns, quantity, prices)
    undone = paid_back = np.zeros(height, bool)
    for signed in (quantity, priced if amount is None else amount):
        if signed is not None:
            paid_back = paid_back | (signed < 0)
    for name in set(log.having("status")).difference(columns.exclude):
        cancels, pays_back = reversals(name, log.coded(name), orders)
        undone, paid_back = undone | cancels, paid_back | pays_back

    def alike() -> Codes | None:
        """An order's refund, or a failed attempt to pay it, has a total of its own."""
        order = orders()
        if order is None or not (undone | paid_back).any():
            return order
        return np.where(order == BLANK, order, 3 * order + np.where(paid_back, 2, undone))

    if columns.amount and amount is not None:
        is_proven = log.table.column(columns.amount).holds == "order_total"
        if is_proven or names.says(columns.amount, names.ORDER_TOTAL):
            amount = once_per_order(columns.amount, amount, alike, is_proven, priced)
    if amount is None:
        amount = priced
    elif priced is not None:
        paid_back = paid_back | (np.isnan(amount) & (priced < 0))
        amount = np.where(np.isnan(amount), priced, amount)
    is_purchase, refunded, not_paid = ~(undone | paid_back), None, None
    if amount is not None:
        if not is_purchase.all():
            not_paid = np.where(undone & ~paid_back, amount, 0.0)
            amount = np.where(paid_back, 0.0 - np.abs(amount), np.where(undone, 0.0, amount))
        for name in set(log.having("refunded")).difference(columns.exclude):
            refunded = once_per_order(name, np.abs(log.numbers(name)), orders, is_proven=False)
            refunded[~is_purchase] = np.nan
    return Worth(is_purchase, amount, refunded, not_paid)


def _priced(
    log: StoredLog, columns: ColumnChoices, quantity: Numbers | None, prices: Prices | None
) -> Numbers | None:
    """Quantity times price."""
    if columns.unit_price:
        worth = log.numbers(columns.unit_price)
    elif prices is not None and columns.hierarchy:
        products = log.coded(columns.hierarchy[-1])
        listed = [prices.get(key, np.nan) for key in products.texts]
        worth = np.array([*listed, np.nan])[products.codes]
    else:
        return None
    if quantity is not None:
        units = np.where(np.isnan(quantity), 1.0, quantity)
        # A refund may carry its minus on the price, the quantity or both.
        np.abs(units, out=units, where=worth < 0)
        with np.errstate(over="ignore"):
            worth = np.multiply(worth, units, out=units)
        worth[np.isinf(worth)] = np.nan
    return worth
