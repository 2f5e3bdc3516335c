"""Which of the two forms a file has, and the parts that both forms share."""

import numpy as np
import polars as pl

from kinfold.tables.roles import names
from kinfold.tables.roles.contest import Parts, filled_parts
from kinfold.tables.roles.sample import ColumnSample, best
from kinfold.tables.roles.subscriptions.histories import some_histories
from kinfold.tables.roles.subscriptions.periods import interval_column, period_parts
from kinfold.tables.roles.subscriptions.spells import spell_parts
from kinfold.tables.schema import Role
from kinfold.tables.values.billing import (
    days_to_pay,
)
from kinfold.tables.values.cells import parse_boolean


def subscription_parts(
    found: list[ColumnSample],
    sales: Parts,
    customer: ColumnSample | None,
    label: ColumnSample | None,
    whole: pl.LazyFrame,
    height: int,
    *,
    is_log: bool,
    insist: bool,
) -> Parts | None:
    """The parts, or None if these are no subscriptions and the caller does not `insist`.

    `sales` are the parts that the columns would play in a shop's log, and `is_log` says whether
    the file would pass for one. `whole` holds the file's `height` rows.
    """
    dates = [sample for sample in found if sample.column.type == "date"]
    if not dates:
        return {} if insist else None
    rows = some_histories(found, customer, whole, height)
    recurs = len(rows.owners) >= 1.5 * len(np.unique(rows.owners))
    parts = period_parts(found, dates, sales, rows, label, insist) if recurs else None
    if parts is None:
        parts = spell_parts(found, dates, rows, label, insist)
        is_billed = best(found, (*names.INTERVAL, *names.RECURRING_REVENUE, *names.SUBSCRIPTION_ID))
        is_sale = "order_id" in sales or (
            parts and parts.get("start") is sales.get("date") and not (label or is_billed)
        )
        if parts is None or (is_log and is_sale and not insist):
            return None
    free = [sample for sample in found if sample not in (customer, *parts.values())]
    further: dict[Role, ColumnSample | None] = {
        "customer_id": customer,
        "interval": interval_column(free),
        "trial_end": best(free, names.TRIAL_END, "date"),
        **_money(free, sales, are_invoices="date" in parts),
    }
    return parts | filled_parts(further)


def _money(
    found: list[ColumnSample], sales: Parts, are_invoices: bool
) -> dict[Role, ColumnSample | None]:
    """Recurring revenue, or else what one period costs."""
    if value := best(found, names.RECURRING_REVENUE, "number"):
        return {"value": value}
    prices = [it for it in found if not names.mentions(it.name, names.RUNNING_TOTAL_WORDS)]
    amount = sales.get("amount") if sales.get("amount") in prices else None
    if amount and not names.says(amount.name, names.AMOUNT):
        # A customer's row has many totals and values that are no price.
        is_price = are_invoices or names.mentions(amount.name, names.MONEY_WORDS)
        amount = best(prices, names.PERIOD_PRICE, "number") or (amount if is_price else None)
    if amount := amount or best(prices, names.PERIOD_PRICE, "number"):
        return {"amount": amount, "refunded": sales.get("refunded") if are_invoices else None}
    price = sales.get("unit_price")
    return {"unit_price": price, "quantity": price and sales.get("quantity")}


def tells_of_debts(sample: ColumnSample) -> bool:
    """Whether it is the status of invoices, some unpaid. A subscription's is never just "paid"."""
    return (
        names.says(sample.name, names.STATUS[:1])
        and any(days_to_pay(value) is not None for value in sample.probe)
        and any(names.says(value, names.SETTLED) for value in sample.probe)
    )


def marks_rows(sample: ColumnSample) -> bool:
    """Whether it is a flag that says that a row is unpaid, a trial, or will not be renewed."""
    is_flag = all(parse_boolean(value) is not None for value in sample.probe)
    return is_flag and names.says(sample.name, (*names.PAID, *names.ON_TRIAL, *names.WILL_END))
