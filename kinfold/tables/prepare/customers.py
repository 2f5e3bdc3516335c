"""A feature table, ready for analysis."""

import polars as pl

from kinfold.notices import Notice
from kinfold.tables.prepare.identity import table_ids
from kinfold.tables.prepare.prepared import Customers
from kinfold.tables.roles.resolve import feature_columns
from kinfold.tables.schema import ColumnChoices, Positive
from kinfold.tables.table import Table, notice_lines
from kinfold.tables.values.labels import churned
from kinfold.tables.values.typed import load


def prepare_customers(table: Table, columns: ColumnChoices, positive: Positive | None) -> Customers:
    """`columns` and `positive` come from `resolve_columns`."""
    return identified(
        table,
        columns,
        pl.DataFrame(
            {c.name: load(table, c.name) for c in feature_columns(table, columns)} or None,
            height=table.profile.rows,
        ),
        churned(table.cells(columns.churn), positive) if columns.churn and positive else None,
        load(table, columns.value) if columns.value else None,
    )


def row_numbers(count: int) -> pl.Series:
    """The ids of customers who have none."""
    return pl.int_range(1, count + 1, eager=True).cast(pl.String)


def identified(
    table: Table,
    columns: ColumnChoices,
    features: pl.DataFrame,
    left: pl.Series | None,
    value: pl.Series | None,
) -> Customers:
    """The table's rows with their ids, less those that have none."""
    ids = table_ids(table, columns) if columns.customer_id else row_numbers(features.height)
    notices: list[Notice] = []
    if ids.null_count():
        has_id = ids.is_not_null()
        lines = table.lines().filter(~has_id)
        notices.append(notice_lines("no_customer", "Rows without an id were left out", lines))
        ids, features = ids.filter(has_id), features.filter(has_id)
        left = None if left is None else left.filter(has_id)
        value = None if value is None else value.filter(has_id)
    return Customers(ids.alias("customer_id"), features, left, value, notices)
