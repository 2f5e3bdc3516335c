"""The orders in which customers are listed, other than the file's."""

from typing import Literal, get_args

import polars as pl

Sort = Literal["value_at_risk", "churn_risk"]
Order = Literal[Sort, "call_list"]
ORDERS: tuple[Order, ...] = get_args(Order)

_IS_ACTIVE = pl.col("status") == "active"
_FIGURES = ("churn_risk", "value", "value_at_risk")
ORDERED_BY = ("status", *_FIGURES)


def rows_in(order: Order, assignments: pl.DataFrame) -> pl.Series:
    """Row numbers: the highest first, nulls last, and ties as in the file."""
    lacking = {name: pl.lit(None, pl.Float64) for name in _FIGURES if name not in assignments}
    rows = assignments.with_columns(**lacking).select(ORDERED_BY).with_row_index("row")
    risk, loss = pl.col("churn_risk"), pl.col("value_at_risk")
    if rows["value_at_risk"].null_count() == rows.height:  # as in every job of the first release
        loss = risk * pl.col("value") * _IS_ACTIVE
    keys = {"value_at_risk": [loss], "churn_risk": [risk], "call_list": [loss, risk]}[order]
    listed = rows.lazy().filter(_IS_ACTIVE) if order == "call_list" else rows.lazy()
    ranked = listed.sort(keys, descending=True, nulls_last=True, maintain_order=True)
    return ranked.select("row").collect().to_series()
