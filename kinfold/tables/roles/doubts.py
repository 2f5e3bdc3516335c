"""The import report's doubts about roles, and which of them a job's choices settle."""

from kinfold.notices import Notice
from kinfold.tables.schema import ColumnChoices, Totals
from kinfold.tables.table import Table


def still_true(
    notices: list[Notice], table: Table, used: ColumnChoices, totals: Totals
) -> list[Notice]:
    """Those that hold for a job with these resolved columns."""
    chosen = used.model_dump(exclude={"exclude", "include", "carry", "hierarchy"}).values()
    has_money = totals.amount is not None or bool(used.value or used.amount or used.unit_price)
    # Earlier versions did add currencies up, and their warning says so.
    is_withheld = any(column.holds == "currencies" for column in table.profile.columns)

    def is_settled(notice: Notice) -> bool:
        if notice.code in ("rival_columns", "customer_by_email", "churn_by_values"):
            return notice.columns[0] not in chosen
        if notice.code == "mixed_currencies":
            return has_money and is_withheld
        return notice.code == "no_amount_column" and has_money

    return [notice for notice in notices if not is_settled(notice)]
