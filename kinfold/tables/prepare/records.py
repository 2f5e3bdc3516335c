"""JSON records sent for scoring, as the cells of a table."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

from kinfold.errors import InvalidInput
from kinfold.tables.formats.json_records import flatten
from kinfold.tables.prepare.matched import Matched, not_of_type
from kinfold.tables.roles.names import comparable
from kinfold.tables.schema import Column
from kinfold.tables.values.cells import each, storable, trim
from kinfold.tables.values.dates import parse_date
from kinfold.tables.values.numbers import numbers
from kinfold.tables.values.typed import EXPECTED, OwnNotation, strays, typed

Record = Mapping[str, Any]


class Records(Matched, OwnNotation):
    """`Cells` whose lines are the records, numbered from 1.

    A value may be written as in the fitted file, or as a JSON number or an ISO date.
    """

    def __init__(self, records: Sequence[Record], fitted: dict[str, Column]) -> None:
        if not records:
            raise InvalidInput("no_rows", "There are no records to score. Send at least one.")
        self._records = [flatten(record) for record in records]
        super().__init__(fitted, chain.from_iterable(self._records))

    def column(self, name: str) -> Column:
        return self.fitted[name]

    def cells(self, name: str) -> pl.Series:
        if self.fitted[name].role == "status" and self.fitted[name].type == "date":
            self.load(name)  # refuses what is no date, as in any other column of dates
        return _cells(self._values(name))

    def lines(self) -> pl.Series:
        return pl.int_range(1, len(self._records) + 1, dtype=pl.UInt32, eager=True)

    def load(self, name: str) -> pl.Series:
        """The values of the fitted type. One of another type is refused."""
        column, given = self.fitted[name], self._values(name)
        if column.type == "number":
            given = [int(value) if type(value) is bool else value for value in given]
        cells = _cells(given)
        if column.type == "number":
            values = numbers(cells, ".")
            if column.decimal == "," and str in map(type, given):
                written = _cells([value if type(value) is str else None for value in given])
                values = numbers(written, ",").fill_null(values)
        elif column.type == "date":
            order = column.date_format or "ymd"
            values = each(cells, lambda it: parse_date(it, order) or parse_date(it, "iso"), pl.Date)
        else:
            values = typed(cells, column)
        if column.type in EXPECTED and len(odd := strays(cells, values)):
            raise not_of_type(column, cells[odd[0]], "record", odd[0] + 1)
        return values

    def _values(self, name: str) -> list[Any]:
        if (key := self.own_name(name)) is None:
            return [None] * len(self._records)
        try:
            return [record[key] for record in self._records]
        except KeyError:  # some records leave the column out, or spell it another way
            others = (other for other in self.names if other not in self.fitted)
            keys = [key, *(other for other in others if comparable(other) == comparable(key))]
            return [next((it[k] for k in keys if k in it), None) for it in self._records]


def _cells(values: list[Any]) -> pl.Series:
    return pl.Series("", list(map(_text, values)), pl.String)


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return trim(storable(value)) or None
    if isinstance(value, (bool, float)):
        return str(value).lower().removesuffix(".0")
    return None if value is None else str(value)
