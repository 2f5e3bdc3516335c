"""A query's rows, a block at a time, as the cells of a file."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import polars as pl

from kinfold.errors import InvalidInput, TooLarge
from kinfold.integrations.sql.link import DatabaseLink
from kinfold.settings import Settings
from kinfold.tables.formats.grid import Grid
from kinfold.tables.schema import Reading
from kinfold.tables.table import LINE, stored_name

_FIRST_ROWS = 100  # to learn how large a row is
_FETCHED_BYTES = 2**21
_BLOCK_FETCHES = 8


@contextmanager
def query_grid(url: str, query: str, settings: Settings) -> Iterator[Grid]:
    """The query starts with the first block, and the connection ends with the last."""
    link = DatabaseLink(url, settings.allowed_hosts, settings.query_seconds)
    if not link.dialect.only_reads(query):
        raise InvalidInput(
            "query_failed", "Only a query that reads is run: one SELECT, which writes no file."
        )
    header: list[str] = []
    with closing(_blocks(link, query, header, settings.query_mb)) as blocks:
        yield Grid(Reading(format="sql"), header, blocks)


def _blocks(
    link: DatabaseLink, query: str, header: list[str], most_mb: float
) -> Generator[pl.DataFrame]:
    with link.connected("query_failed") as connection:
        link.dialect.begin_reading(connection, link.seconds)
        # Without parameters, a % or a colon in the query is only text.
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        result = streaming.exec_driver_sql(query)
        if not result.returns_rows:
            raise InvalidInput("query_failed", "The query returns no table. Remove its INTO.")
        header[:] = result.keys()
        count, size, wanted, parts = 0, 0, _FIRST_ROWS, []
        while rows := result.fetchmany(wanted):
            link.check_time()
            part = _cells(rows)
            parts.append(part.with_row_index(LINE, count + 1))
            count, size = count + len(rows), size + _bytes(part)
            if size > most_mb * 2**20:
                raise TooLarge(
                    "query_too_large",
                    f"The query returns more than {most_mb:g} MB. Select fewer rows or columns, "
                    "or have the operator raise KINFOLD_QUERY_MB.",
                )
            wanted = max(1, _FETCHED_BYTES * len(rows) // _bytes(part))
            if len(parts) == _BLOCK_FETCHES:
                yield pl.concat(parts, rechunk=True)
                parts = []
    if not count:
        raise InvalidInput("no_rows", "The query returns no rows. Check its conditions.")
    if parts:
        yield pl.concat(parts, rechunk=True)


def _bytes(cells: pl.DataFrame) -> int:
    """As a CSV file would have."""
    return int(cells.estimated_size()) + cells.height * cells.width


def _cells(rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
    columns = []
    for position, values in enumerate(zip(*rows, strict=True)):
        texts = values if {*map(type, values)} <= {str, type(None)} else [*map(_as_text, values)]
        cells = pl.Series(stored_name(position), texts, dtype=pl.String)
        columns.append(cells.str.replace_all("\0", "", literal=True))
    return pl.DataFrame(columns)


def _as_text(value: object) -> str | None:
    if isinstance(value, bytes):  # MariaDB's BIT(1), or a binary id
        return str(value[0]) if len(value) == 1 else value.hex()
    return None if value is None else str(value)
