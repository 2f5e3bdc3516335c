"""What kind of data a file holds, and so which parts its columns play."""

from collections.abc import Callable

import polars as pl

from kinfold.notices import Notice
from kinfold.tables.roles import names
from kinfold.tables.roles.contest import Parts
from kinfold.tables.roles.currencies import Currencies
from kinfold.tables.roles.customers import guest_address
from kinfold.tables.roles.doubts import log_notices, table_notices
from kinfold.tables.roles.log import (
    assign_log_roles,
    assign_product_roles,
    is_log,
    log_parts,
)
from kinfold.tables.roles.sample import ColumnSample, best, ranked
from kinfold.tables.roles.statuses import status_columns
from kinfold.tables.roles.subscriptions.parts import marks_rows, subscription_parts, tells_of_debts
from kinfold.tables.roles.table import (
    assign_features,
    assign_table_roles,
    churn_label,
    table_customer,
)
from kinfold.tables.schema import Kind
from kinfold.tables.values.labels import says_stayed


def assign_roles(
    found: list[ColumnSample],
    kind: Kind | None,
    repeats: Callable[[ColumnSample], float],
    whole: pl.LazyFrame,
    height: int,
) -> tuple[Kind, list[Notice]]:
    """Fill in each column's `role`, and the `reason` of those that are left out.

    Gives the kind, and the doubts that remain.
    `repeats` gives the share of a column's cells that were seen before, in the whole file.
    `whole` holds that file's `height` rows.
    """
    filled = [sample for sample in found if sample.filled]
    currencies, is_inferred = Currencies(filled, whole), kind is None
    parts, label = log_parts(filled, currencies), churn_label(filled)
    # Orders are cancelled too; only a subscription is also active.
    labelled = label is not None and (
        not (names.says(label.name, (*names.STANDING, *names.STATUS)) or "churn" in label.doubts)
        or "date" not in parts
        or any(map(says_stayed, label.probe))
    )
    if kind is None and not labelled and _is_catalogue(filled, parts):
        kind = "products"
    as_log = kind in (None, "subscriptions") and is_log(filled, parts, labelled, repeats)
    billed = None
    if kind in (None, "subscriptions"):
        customer = _subscriber(filled, parts)
        billed = subscription_parts(
            filled, parts, customer, label, whole, height, is_log=as_log, insist=kind is not None
        )
    kind = (
        "subscriptions"
        if billed is not None
        else kind or ("transactions" if as_log else "features")
    )
    if billed is not None:
        _assign_subscription_roles(filled, billed)
    elif kind == "features":
        assign_table_roles(filled, label)
    elif kind == "transactions":
        assign_log_roles(filled, parts)
    else:
        assign_product_roles(filled, is_catalogue=True)
    for customer in (sample for sample in filled if sample.column.role == "customer_id"):
        if (address := guest_address(filled, customer)) and address.column.role == "ignored":
            address.column.role, address.column.reason = "guest_id", None
    notices = [it.doubts[it.column.role] for it in filled if it.column.role in it.doubts]
    notices += currencies.withhold(filled)
    if kind == "transactions":
        notices += log_notices(found)
    elif kind == "features" and is_inferred:
        notices += table_notices(found)
    for sample in found:
        if sample.column.role != "amount" and sample.column.holds == "order_total":
            sample.column.holds = None
        if sample.column.role == "ignored" and not sample.column.reason:
            sample.column.reason = "not needed" if sample.filled else "empty"
    return kind, notices


def _is_catalogue(found: list[ColumnSample], parts: Parts) -> bool:
    if "order_id" in parts or best(found, (*names.CUSTOMER, *names.CONTACT, *names.SALE_DATE)):
        return False
    keys = ranked(found, names.PRODUCT)
    if best(found, names.CATEGORY) and "unit_price" in parts:
        keys += ranked(found, names.OWN_KEY)
    return any(key.uniqueness > 0.7 for key in keys)


def _subscriber(found: list[ColumnSample], parts: Parts) -> ColumnSample | None:
    """A column named for the customer, whether they recur or not; else a table's own id."""
    recurring = parts.get("customer_id")
    if recurring and (names.says(recurring.name, names.CUSTOMER) or recurring.uniqueness < 0.67):
        return recurring
    return table_customer(found) or recurring


def _assign_subscription_roles(found: list[ColumnSample], parts: Parts) -> None:
    for role, sample in parts.items():
        sample.column.role = role
    free = [sample for sample in found if sample not in parts.values()]
    statuses = status_columns(free, parts)
    for sample in free:
        is_of_invoices = "date" in parts and (sample in statuses or tells_of_debts(sample))
        if marks_rows(sample) or is_of_invoices:
            sample.column.role = "status"
        elif names.says(sample.name, (*names.ORDER, *names.SUBSCRIPTION_ID)):
            sample.column.reason = "identifier"
        elif sample.column.type == "date" and names.says(sample.name, names.START):
            sample.column.reason = "another start date"
    assign_features([it for it in free if it.column.role == "ignored" and not it.column.reason])
