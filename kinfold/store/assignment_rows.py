"""Assignments as the database holds them, and the quickest way to put millions there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Connection

from kinfold.analysis.assignments import STORED
from kinfold.analysis.carried import CARRIED
from kinfold.store.models import Assignment

_DTYPES = {
    "position": pl.Int64(),
    "key": pl.String(),
    "written_id": pl.String(),
    CARRIED: pl.List(pl.String),
} | {field.name: field.dtype for field in STORED}
_BETWEEN_ITEMS = "\x1f"
_ROWS_AT_ONCE = 50_000
_SQLITE_VARIABLES = 999  # that every build allows in one statement


def _as_stored(dtype: pl.DataType) -> pl.DataType:
    """A list is one text. A date is its days since 1970, which neither driver has to parse."""
    return pl.String() if dtype == pl.List else pl.Int32() if dtype == pl.Date else dtype


def to_frame(rows: Sequence[Any], names: tuple[str, ...]) -> pl.DataFrame:
    """From the driver's tuples."""
    frame = pl.DataFrame(rows, {name: _as_stored(_DTYPES[name]) for name in names}, orient="row")
    return frame.with_columns(
        frame[name].str.split(_BETWEEN_ITEMS) if dtype == pl.List else frame[name].cast(dtype)
        for name in names
        if (dtype := _DTYPES[name]) in (pl.List, pl.Date)
    )


def _flattened(rows: pl.DataFrame) -> pl.DataFrame:
    def flat(name: str) -> pl.Expr:
        column, dtype = pl.col(name), _DTYPES[name]
        if dtype != pl.List:
            return column.cast(_as_stored(dtype))
        items = column.cast(dtype)
        if name == CARRIED:  # cells keep their places, whatever they hold
            cell = pl.element().fill_null("")
            items = items.list.eval(cell.str.replace_all(rf"[\x00{_BETWEEN_ITEMS}]", " "))
        return pl.when(column.list.len() > 0).then(items.list.join(_BETWEEN_ITEMS))

    return rows.select(map(flat, rows.columns))


def insert(connection: Connection, rows: pl.DataFrame, **same: int) -> None:
    """Through the driver, which is several times faster than SQLAlchemy. All rows get `same`."""
    if rows.is_empty():
        return
    if connection.dialect.name == "sqlite":
        _insert_into_sqlite(connection, rows, same)
        return
    driver: Any = connection.connection.driver_connection
    names = ", ".join([*_filled(rows), *same])
    statement = f"COPY {Assignment.__tablename__} ({names}) FROM STDIN (FORMAT csv)"
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        for batch in rows.select(_filled(rows)).iter_slices(_ROWS_AT_ONCE):
            whole = _flattened(batch).with_columns(**same)
            # Quoted, so that an id such as \. or an empty one is never taken for a marker.
            copy.write(whole.write_csv(include_header=False, quote_style="non_numeric"))


def _filled(rows: pl.DataFrame) -> list[str]:
    return [column.name for column in rows if column.null_count() < rows.height]


def _insert_into_sqlite(connection: Connection, rows: pl.DataFrame, same: dict[str, int]) -> None:
    # Ids arrive in any order. Their index is built quickly only while it stays in memory.
    connection.exec_driver_sql("PRAGMA cache_size = -524288")
    for some in rows.iter_slices(_ROWS_AT_ONCE):
        batch = _flattened(some.select(_filled(some)))
        values, bound = {name: str(number) for name, number in same.items()}, []
        for column in batch:
            is_text, has_nulls = column.dtype == pl.String, column.has_nulls()
            if column.dtype.is_integer() and not has_nulls and column.min() == column.max():
                values[column.name] = str(column[0])
                continue
            # The driver binds None several times slower than a text, or the NaN that NumPy makes
            # of it and SQLite stores as null.
            values[column.name] = "nullif(?, '')" if is_text and has_nulls else "?"
            bound.append((column.fill_null("") if is_text else column).to_numpy())
        cells = np.stack(bound, axis=1, dtype=object)
        start = f"INSERT INTO {Assignment.__tablename__} ({', '.join(values)}) VALUES "
        one = f"({', '.join(values.values())})"
        together = _SQLITE_VARIABLES // len(bound)
        whole, rest = np.split(cells, [len(cells) - len(cells) % together])
        for part, count in ((whole, together), (rest, 1)):
            if parameters := list(map(tuple, part.reshape(-1, count * len(bound)).tolist())):
                connection.exec_driver_sql(start + ", ".join([one] * count), parameters)
