"""Assignments in and out of the database, millions at a time."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from sqlalchemy import ColumnElement

from kinfold.analysis.assignments import STORED
from kinfold.store.models import Assignment, Job
from kinfold.store.scope import Scope

BATCH_ROWS = 50_000
_SORTED_ROWS = 200_000
_LISTS = [field.name for field in STORED if field.dtype == pl.List]  # each is stored as one text
_BETWEEN_ITEMS = "\x1f"
SCHEMA = pl.Schema(
    {"position": pl.Int64()}
    | {field.name: pl.String() if field.name in _LISTS else field.dtype for field in STORED}
)


def write(scope: Scope, job_pk: int, assignments: pl.DataFrame) -> None:
    """Through the driver's bulk path, which is several times faster than SQLAlchemy's inserts."""
    rows = assignments.with_row_index("position").with_columns(
        job_pk=pl.lit(job_pk), tenant_pk=pl.lit(scope.tenant_pk)
    )
    lists = [pl.col(name) for name in _LISTS if name in rows]
    rows = rows.with_columns(
        pl.when(items.list.len() > 0).then(items.list.join(_BETWEEN_ITEMS)) for items in lists
    )
    target = f"{Assignment.__tablename__} ({', '.join(rows.columns)})"
    connection = scope.session.connection()
    if connection.dialect.name == "sqlite":
        insert = f"INSERT INTO {target} VALUES ({', '.join('?' * rows.width)})"
        # Ids arrive in any order. Their index is built quickly only while it stays in memory,
        # and while each batch passes through it once.
        connection.exec_driver_sql("PRAGMA cache_size = -524288")
        for batch in rows.iter_slices(_SORTED_ROWS):
            columns = (column.to_list() for column in batch.sort("customer_id"))
            connection.exec_driver_sql(insert, list(zip(*columns, strict=True)))
        return
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
        for batch in rows.iter_slices(BATCH_ROWS):
            # Quoted, so that an id such as \. or an empty one is never taken for a marker.
            copy.write(batch.write_csv(include_header=False, quote_style="non_numeric"))


def _fetch(scope: Scope, job: Job, *conditions: ColumnElement[bool], most: int) -> list[Any]:
    query = (
        scope.select(Assignment, Assignment.job_pk == job.pk, *conditions)
        .with_only_columns(*(getattr(Assignment, name) for name in SCHEMA))
        .order_by(Assignment.position)
        .limit(most)
    )
    with scope.session.connection().execute(query) as result:
        return list(result.cursor.fetchall())


def _frame(rows: list[Any]) -> pl.DataFrame:
    frame = pl.DataFrame(rows, schema=SCHEMA, orient="row")
    return frame.with_columns(frame[name].str.split(_BETWEEN_ITEMS) for name in _LISTS)


def read(
    scope: Scope, job: Job, *conditions: ColumnElement[bool], after: int = -1, most: int
) -> pl.DataFrame:
    """The next `most` assignments past position `after`, in the order of the customer's file.

    Each query has a window of positions: PostgreSQL, lacking statistics on a new job, would
    otherwise read and sort all the rest of it for every page.
    """
    rows: list[Any] = []
    window = most * (8 if conditions else 1)
    while len(rows) < most and after + 1 < (job.customers or 0):
        end = min(after + window, job.customers or 0)
        within = Assignment.position.between(after + 1, end)
        rows += _fetch(scope, job, within, *conditions, most=most - len(rows))
        after, window = end, 4 * window
    return _frame(rows)


def read_customer(
    scope: Scope, job: Job, customer_id: str, *conditions: ColumnElement[bool]
) -> pl.DataFrame:
    return _frame(_fetch(scope, job, Assignment.customer_id == customer_id, *conditions, most=1))


def batches(scope: Scope, job: Job, *conditions: ColumnElement[bool]) -> Iterator[pl.DataFrame]:
    """All of them. No connection is held between batches, however slow the consumer."""
    for start in range(0, job.customers or 1, BATCH_ROWS):
        within = Assignment.position.between(start, start + BATCH_ROWS - 1)
        rows = _fetch(scope, job, within, *conditions, most=BATCH_ROWS)
        scope.session.close()
        yield _frame(rows)
