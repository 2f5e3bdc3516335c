"""The import report's doubts about roles, and which of them a job's choices settle."""

from kinfold.notices import Notice
from kinfold.tables.roles import names
from kinfold.tables.roles.orders import plain_days
from kinfold.tables.roles.sample import ColumnSample, best
from kinfold.tables.schema import ColumnChoices, Totals
from kinfold.tables.table import Table

_OF_A_COLUMN = ("rival_columns", "customer_by_email", "churn_by_values")  # the first that it names
_OF_A_KIND = ("may_be_a_log", "churn_column_unused", "unreadable_column", "no_amount_column")
DOUBTS = (*_OF_A_COLUMN, *_OF_A_KIND, "mixed_currencies")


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
    if not playing & {"amount", "unit_price"}:
        figures = [
            e.name for e in found if e.column.type == "number" and e.column.role == "ignored"
        ]
        detail = "No column was taken as the amount, so there are no money figures."
        if figures:
            detail += f" If it is {' or '.join(map(repr, figures[:5]))}, set columns.amount."
        notices.append(Notice(code="no_amount_column", detail=detail, columns=figures[:5]))
    if label := best(found, names.LEFT[:1]):
        detail = f"{label.name!r} is not used: in a log, leaving is told from the purchase dates."
        notices.append(Notice(code="churn_column_unused", detail=detail, columns=[label.name]))
    return notices


def table_notices(found: list[ColumnSample]) -> list[Notice]:
    """A log whose customer column has no known name passes for a table of customers."""
    ids = [e for e in found if e.column.role == "customer_id"]
    is_sure = best(ids, (*names.CUSTOMER, *names.OWN_KEY, *names.CONTACT))
    if is_sure or any(e.column.role == "churn" for e in found) or not plain_days(found):
        return []
    detail = (
        "No column is named as the customer's, so each row is taken for one customer. If the rows "
        "are purchases, send the file again with kind=transactions, and set columns.customer_id."
    )
    return [Notice(code="may_be_a_log", detail=detail)]


def still_true(
    notices: list[Notice], table: Table, used: ColumnChoices, totals: Totals
) -> list[Notice]:
    """Those that hold for a job with these resolved columns."""
    chosen = used.parts.values()
    has_money = totals.amount is not None or bool(used.value or used.amount or used.unit_price)
    # Earlier versions did add currencies up, and their warning says so.
    is_withheld = any(column.holds == "currencies" for column in table.profile.columns)

    def is_settled(notice: Notice) -> bool:
        if notice.code in _OF_A_COLUMN:
            # A chosen amount goes before the price.
            is_overruled = used.amount and notice.columns[0] == used.unit_price
            return bool(is_overruled) or notice.columns[0] not in chosen
        if notice.code == "mixed_currencies":
            return has_money and is_withheld
        return notice.code == "no_amount_column" and has_money

    return [notice for notice in notices if not is_settled(notice)]
