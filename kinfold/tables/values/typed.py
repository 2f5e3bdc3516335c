"""From stored cells to the values of a column's type."""

from abc import ABC, abstractmethod

import polars as pl

from kinfold.errors import InvalidInput
from kinfold.tables.schema import Column
from kinfold.tables.table import Cells
from kinfold.tables.values.cells import categories, each, is_no_value, parse_boolean
from kinfold.tables.values.dates import dates
from kinfold.tables.values.numbers import numbers

EXPECTED = {"number": "a number", "date": "a date", "boolean": "yes or no"}
_NO_ROWS = pl.Series(dtype=pl.UInt32)
_QUESTIONS = {
    "decimal": "does not settle whether its decimal mark is a point or a comma. "
    "Send the file again with `decimal` set to . or ,",
    "date_format": "does not settle the order of day, month and year. "
    "Send the file again with `date_format` set to %d/%m/%Y or %m/%d/%Y (or dmy, mdy, ymd).",
}


def typed(cells: pl.Series, column: Column) -> pl.Series:
    """Float64, Date, Boolean or Categorical. A cell that is not of the type is null."""
    match column.type:
        case "number":
            return numbers(cells, column.decimal or ".")
        case "date":
            return dates(cells, column.date_format or "ymd")
        case "boolean":
            return each(cells, parse_boolean, pl.Boolean)
        case _:
            return categories(cells)


class OwnNotation(ABC):
    """Cells that mix notations in a column, so that no one `Column` says how to read them."""

    @abstractmethod
    def load(self, name: str) -> pl.Series: ...


def load(table: Cells, name: str) -> pl.Series:
    """The values of a column, as `typed` gives them."""
    if isinstance(table, OwnNotation):
        return table.load(name)
    return typed(table.cells(name), table.column(name))


def strays(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The positions of the cells that hold something, but gave no value."""
    if values.null_count() == cells.null_count():
        return _NO_ROWS.clone()
    unread = (values.is_null() & cells.is_not_null()).arg_true()
    return unread.filter(~each(cells.gather(unread), is_no_value, pl.Boolean))


def ambiguous(column: Column, example: str | None = None, line: int | None = None) -> InvalidInput:
    """The refusal for using a column that `needs` an override."""
    assert column.needs
    shown = f" ({example!r} on line {line})" if example else ""
    return InvalidInput(
        f"ambiguous_{column.needs}",
        f"Column {column.name!r}{shown} {_QUESTIONS[column.needs]}",
        column=column.name,
        line=line,
    )


def mixed_currencies(name: str) -> InvalidInput:
    """The refusal for adding up a column that `holds` currencies."""
    return InvalidInput(
        "mixed_currencies",
        f"{name!r} is in several currencies, which cannot be added up. Use a column in one "
        "currency. If this is one, list the column that names the currencies in columns.exclude.",
        column=name,
    )
