"""Whether a file is a transaction log, and the parts that its columns then play."""

from collections.abc import Callable

import numpy as np
import polars as pl

from kinfold.tables.prepare.items import PRODUCT_LIST
from kinfold.tables.roles import names
from kinfold.tables.roles.contest import Parts, filled_parts
from kinfold.tables.roles.currencies import Currencies
from kinfold.tables.roles.customers import MAY_BE_THE_CUSTOMER, log_customer, recurring_codes
from kinfold.tables.roles.hierarchy import product_columns
from kinfold.tables.roles.money import money_parts
from kinfold.tables.roles.orders import order_day, order_key
from kinfold.tables.roles.sample import ColumnSample, best, ranked
from kinfold.tables.roles.statuses import status_columns
from kinfold.tables.values.coded import BLANK
from kinfold.tables.values.ids import EMAIL

_USUAL_REPEATS = 0.2
_FEW_REPEATS = 0.02  # fewer are slips in a table of customers
_FEW_PRODUCTS = 5


def log_parts(found: list[ColumnSample], currencies: Currencies) -> Parts:
    """The parts that the columns would play if the file is a log."""
    keys, day = [sample for sample in found if sample.can_be_key], order_day(found)
    leaf = product_columns([sample.column for sample in found], is_catalogue=False)[1]
    product = next((sample for sample in found if sample.column is leaf), None)
    order = order_key(keys, day, product and best(keys, (*names.CUSTOMER, *names.CONTACT)))
    parts = filled_parts({"order_id": order, "date": day})
    parts |= money_parts([it for it in found if it is not order], order, product, currencies)
    is_of_sales = bool(_any_day(found, parts) and {"amount", "unit_price"} & parts.keys())
    rest = [sample for sample in keys if sample not in parts.values()]
    return parts | filled_parts({"customer_id": log_customer(rest, order, day, is_of_sales)})


def _any_day(found: list[ColumnSample], parts: Parts) -> ColumnSample | None:
    """The day of the lines, even if its cells cannot be read."""
    return parts.get("date") or best(found, names.DATE, "text", "category")


def is_log(
    found: list[ColumnSample],
    parts: Parts,
    labelled: bool,
    repeats: Callable[[ColumnSample], float],
) -> bool:
    """`labelled`: a column says who left. `repeats`: the share of cells seen before."""
    customer, day = parts.get("customer_id"), _any_day(found, parts)
    of_sales = "order_id" in parts
    of_sales |= "date" in parts and names.says(parts["date"].name, names.SALE_DATE)
    is_priced = "amount" in parts or {"quantity", "unit_price"} <= parts.keys()
    paid_on_a_day = day and names.says(day.name, names.DATE) and is_priced
    if customer is None:
        is_unnamed = paid_on_a_day and not _lists_people(found) and _suspects(found, parts)
        return bool(of_sales or is_unnamed) and not labelled
    repeated = repeats(customer)
    others = [sample for sample in found if sample is not customer]
    # Contacts share a company, and are still one row each.
    is_named = names.says(customer.name, names.CUSTOMER[:3])
    of_company = best(others, names.OWN_KEY) and not is_named
    of_people = not is_named and _lists_people(others) and not customer.mostly(EMAIL)
    of_payments = best(others, names.OWN_KEY) and day and "amount" in parts and not of_people
    if of_sales or of_payments:
        one_order_each = "order_id" in parts and "date" in parts
        if of_sales and repeated >= _USUAL_REPEATS:
            return True
        return not labelled and (repeated >= _FEW_REPEATS or one_order_each)
    if labelled or of_company or of_people:
        return False
    if repeated < (_FEW_REPEATS if paid_on_a_day else _USUAL_REPEATS):
        return False
    levels, product = product_columns([e.column for e in found], is_catalogue=False)
    varying = [e for e in others if e is day or e.column is product or e.column in levels]
    # Rows that were exported twice repeat whole; purchases differ in day or product.
    rows = pl.DataFrame([e.cells.alias(str(i)) for i, e in enumerate([customer, *varying])])
    return rows.n_unique() > rows["0"].n_unique()


def _lists_people(found: list[ColumnSample]) -> bool:
    """Whether each row has an e-mail, a phone or a person's name of its own."""
    return any(
        it.uniqueness > 0.9
        and (it.mostly(EMAIL) or names.mentions(it.name, names.PERSONAL_WORDS))
        and names.words(it.name) != "name"
        for it in found
    )


def _suspects(found: list[ColumnSample], parts: Parts) -> list[ColumnSample]:
    return recurring_codes([it for it in found if it.can_be_key and it not in parts.values()])


def assign_log_roles(found: list[ColumnSample], parts: Parts) -> None:
    for role, sample in parts.items():
        sample.column.role = role
    if "customer_id" not in parts:
        for sample in _suspects(found, parts):
            sample.column.reason = MAY_BE_THE_CUSTOMER
    for sample in status_columns([it for it in found if it.column.role == "ignored"], parts):
        sample.column.role = "status"
    free = [it for it in found if it.column.role == "ignored" and not _numbers_lines(it, parts)]
    # A description that differs on every line is a remark, not a product.
    remarks = [
        it
        for it in ranked(free, names.DESCRIPTION)
        if it.uniqueness > 0.8 and not it.mostly(PRODUCT_LIST)
    ]
    # And an item's id that never comes again is the line's.
    remarks += [it for it in ranked(free, names.PRODUCT[:1]) if it.filled >= 50 and not it.repeats]
    assign_product_roles([it for it in free if it not in remarks], is_catalogue=False)
    for sample in sorted(free, key=lambda it: (it.column.role != "product", -len(it.values))):
        if sample.column.role == "ignored":
            continue
        if sample.mostly(PRODUCT_LIST) and sample.column.role == "product":
            sample.column.holds = "product_list"
        if sample.column.holds or _tells_customers_apart(sample, parts):
            break
        sample.column.role, sample.column.reason = "ignored", "the same for nearly all customers"


def assign_product_roles(found: list[ColumnSample], is_catalogue: bool) -> None:
    levels, product = product_columns([sample.column for sample in found], is_catalogue)
    for column in levels:
        column.role = "category"
    if product:
        product.role = "product"
    if is_catalogue and (price := best(found, names.UNIT_PRICE, "number")):
        price.column.role = "ignored" if price.column.needs else "unit_price"


def _numbers_lines(sample: ColumnSample, parts: Parts) -> bool:
    """Whether an item's "number" counts from 1 in every order."""
    order = parts.get("order_id")
    if not (order and names.says(sample.name, names.PRODUCT) and sample.mostly("[0-9]{1,3}")):
        return False
    firsts = order.cells.filter(sample.cells.cast(pl.String) == "1").n_unique()
    return firsts >= 0.95 * len(order.values)


def _tells_customers_apart(product: ColumnSample, parts: Parts) -> bool:
    """A few products do not, if nearly every regular customer mostly buys the same one."""
    customer = parts.get("customer_id")
    if len(product.values) > _FEW_PRODUCTS or customer is None or "date" not in parts:
        return True
    bought = np.zeros((len(customer.values) + 1, len(product.values) + 1), np.int32)
    np.add.at(bought, (customer.codes, product.codes), 1)
    regulars = bought[:BLANK][bought[:BLANK].sum(axis=1) >= 3]
    if len(regulars) < 10:
        return len(product.values) > 1 or len(product.cells) < 10
    mostly = 2 * regulars > regulars.sum(axis=1, keepdims=True)
    return bool(mostly.mean(axis=0).max() < 0.9)
