"""Whether a file is a transaction log, and the parts that its columns then play."""

from collections.abc import Callable

import polars as pl

from kinfold.notices import Notice
from kinfold.tables.prepare.orders import is_per_order
from kinfold.tables.prepare.refunds import tells_of_refunds
from kinfold.tables.roles import names
from kinfold.tables.roles.hierarchy import product_columns
from kinfold.tables.roles.sample import ColumnSample, best, ranked
from kinfold.tables.schema import Role
from kinfold.tables.values.coded import Coded
from kinfold.tables.values.ids import EMAIL
from kinfold.tables.values.typed import typed

_USUAL_REPEATS = 0.2
_FEW_REPEATS = 0.02  # fewer are slips in a table of customers

Parts = dict[Role, ColumnSample]


def log_parts(found: list[ColumnSample]) -> Parts:
    """The parts that the columns would play if the file is a log."""
    keys = [sample for sample in found if sample.can_be_key]
    order = _order(keys)
    quantity = best(found, names.QUANTITY, "number")
    price = best(found, names.UNIT_PRICE, "number")
    amounts = ranked(found, names.AMOUNT, "number")
    priced = [
        e for e in found if e.column.type == "number" and names.mentions(e.name, names.MONEY_WORDS)
    ]
    if not quantity and len(priced) > 1 and amounts and _counts_items(amounts[0]):
        quantity = amounts.pop(0)
    if price and order:
        # A payment settles a whole order, and is repeated on each of its lines.
        amounts = [e for e in amounts if "payment" not in names.words(e.name)]
    if quantity and price and order and amounts:
        orders = Coded.of_cells(order.cells).codes
        amounts = [
            e for e in amounts if not is_per_order(typed(e.cells, e.column).to_numpy(), orders)
        ]
    parts: dict[Role, ColumnSample | None] = {
        "order_id": order,
        "date": best(found, names.DATE, "date") or _only(_plain_days(found)),
        "amount": next(iter(amounts), None),
        "quantity": quantity,
        "unit_price": price,
        "refunded": best(found, names.REFUNDED, "number"),
    }
    rest = [sample for sample in keys if sample not in parts.values()]
    parts["customer_id"] = _customer(rest)
    if not amounts and not price:
        worth = _only([e for e in priced if e is not quantity])
        each = worth and quantity and "price" in names.words(worth.name) and quantity not in priced
        parts["unit_price" if each else "amount"] = worth
    if not (parts["amount"] or parts["unit_price"]) and len(found) <= 5:
        # In a narrow file with no usual name for it, the only column with cents is the money.
        figures = [e for e in rest if e.column.type == "number"]
        cents = [e for e in figures if e.values.str.contains(r"[.,][0-9]{1,2}\D*$").any()]
        parts["amount"] = _only(cents)
    return {role: sample for role, sample in parts.items() if sample}


def is_log(
    found: list[ColumnSample],
    parts: Parts,
    labelled: bool,
    repeats: Callable[[ColumnSample], float],
) -> bool:
    """`labelled`: a column says who left. `repeats`: the share of cells seen before."""
    customer, day = parts.get("customer_id"), parts.get("date")
    of_sales = "order_id" in parts or bool(day and names.says(day.name, names.SALE_DATE))
    if customer is None:
        return of_sales and not labelled
    repeated = repeats(customer)
    own_key = best([e for e in found if e is not customer], names.OWN_KEY)
    # Contacts share a company, and are still one row each.
    of_company = own_key and not names.says(customer.name, names.CUSTOMER[:3])
    of_people = of_company and any(e.mostly(EMAIL) and e.uniqueness > 0.9 for e in found)
    of_payments = own_key and day and "amount" in parts and not of_people
    if of_sales or of_payments:
        one_order_each = "order_id" in parts and day is not None
        if of_sales and repeated >= _USUAL_REPEATS:
            return True
        return not labelled and (repeated >= _FEW_REPEATS or one_order_each)
    paid_on_a_day = day and names.says(day.name, names.DATE) and "amount" in parts
    if labelled or of_company or repeated < (_FEW_REPEATS if paid_on_a_day else _USUAL_REPEATS):
        return False
    levels, product = product_columns([e.column for e in found], is_catalogue=False)
    varying = [e for e in found if e is day or e.column is product or e.column in levels]
    # Rows that were exported twice repeat whole; purchases differ in day or product.
    rows = pl.DataFrame([e.cells.alias(str(i)) for i, e in enumerate([customer, *varying])])
    return rows.n_unique() > rows["0"].n_unique()


def assign_log_roles(found: list[ColumnSample], parts: Parts) -> None:
    for role, sample in parts.items():
        sample.column.role = role
    free = [sample for sample in found if sample.column.role == "ignored"]
    for sample in filter(tells_of_refunds, free):
        sample.column.role = "status"
    # A description that differs on every line is a remark, not a product.
    remarks = [e for e in ranked(free, names.DESCRIPTION) if e.uniqueness > 0.8]
    assign_product_roles([e for e in free if e not in remarks], is_catalogue=False)


def assign_product_roles(found: list[ColumnSample], is_catalogue: bool) -> None:
    levels, product = product_columns([sample.column for sample in found], is_catalogue)
    for column in levels:
        column.role = "category"
    if product:
        product.role = "product"


def log_notices(found: list[ColumnSample]) -> list[Notice]:
    """What would otherwise skew a log's result unseen."""
    notices = []
    playing = {sample.column.role for sample in found}
    for role, patterns, remedy in (
        ("date", names.DATE, "dates. Mend its cells, or set `date_format`"),
        ("amount", names.AMOUNT, "numbers. Mend its cells"),
    ):
        named = best(found, patterns, "text", "category")
        if named and named.filled and role not in playing:
            detail = f"{named.name!r} is not used, because it could not be read as {remedy}."
            notices.append(Notice(code="unreadable_column", detail=detail, columns=[named.name]))
    if label := best(found, names.LEFT[:1]):
        detail = f"{label.name!r} is not used: in a log, leaving is told from the purchase dates."
        notices.append(Notice(code="churn_column_unused", detail=detail, columns=[label.name]))
    return notices + currency_notices(found)


def currency_notices(found: list[ColumnSample]) -> list[Notice]:
    notices, currency = [], best(found, names.CURRENCY)
    if currency and len({value.upper() for value in currency.probe}) > 1:
        detail = (
            f"{currency.name!r} names several currencies, and amounts are added up as they stand. "
            "Set columns.amount to a column in one currency."
        )
        notices.append(Notice(code="mixed_currencies", detail=detail, columns=[currency.name]))
    return notices


def table_notices(found: list[ColumnSample]) -> list[Notice]:
    """A log whose customer column has no known name passes for a table of customers."""
    ids = [e for e in found if e.column.role == "customer_id"]
    is_sure = best(ids, (*names.CUSTOMER, *names.OWN_KEY, *names.CONTACT))
    if is_sure or any(e.column.role == "churn" for e in found) or not _plain_days(found):
        return []
    detail = (
        "No column is named as the customer's, so each row is taken for one customer. If the rows "
        "are purchases, send the file again with `kind` set to transactions, and set "
        "columns.customer_id."
    )
    return [Notice(code="may_be_a_log", detail=detail)]


def _plain_days(found: list[ColumnSample]) -> list[ColumnSample]:
    """The dates that could be those of purchases."""
    days = [e for e in found if e.column.type == "date"]
    return [e for e in days if not names.mentions(e.name, names.NOT_SALE_WORDS)]


def _only(found: list[ColumnSample]) -> ColumnSample | None:
    return found[0] if len(found) == 1 else None


def _counts_items(sample: ColumnSample) -> bool:
    """Whether an "amount" is how many were bought: small whole numbers, with 1 the commonest."""
    commonest = sample.values.gather(sample.counts.arg_sort(descending=True)[:1]).item()
    return commonest == "1" and sample.mostly("-?[0-9]{1,3}")


def _order(keys: list[ColumnSample]) -> ColumnSample | None:
    # Shopify calls an order's number its Name.
    is_shopify = best(keys, ("lineitem.+",))
    return best(keys, names.ORDER) or (is_shopify and best(keys, ("name", "id")))


def _customer(keys: list[ColumnSample]) -> ColumnSample | None:
    if named := ranked(keys, (*names.CUSTOMER, *names.CONTACT)):
        # An id that most lines lack, beside an address that they have, does not tell them apart.
        fullest = max(sample.filled for sample in named)
        return next(sample for sample in named if 2 * sample.filled >= fullest)
    taken = (*names.PRODUCT, *names.CATEGORY, *names.ROW_NUMBER)
    repeating = [e for e in keys if e.uniqueness < 1 and not names.says(e.name, taken)]
    codes = [e for e in repeating if e.is_code and e.column.distinct > 5 and len(keys) <= 4]
    addresses = [e for e in repeating if e.mostly(EMAIL)]
    return best(repeating, names.OWN_KEY) or _only(addresses) or _only(codes)
