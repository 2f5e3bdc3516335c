"""JSON records sent for scoring, each value read as it would be in an uploaded file.

This is plain Python: for one customer, a call into polars costs more than all the parsing.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import chain
from types import NoneType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kinfold.errors import InvalidInput
from kinfold.tables.formats.json_records import flatten
from kinfold.tables.prepare.log_source import NO_DAY, Days, Numbers
from kinfold.tables.prepare.matched import Matched, not_of_type
from kinfold.tables.roles.names import comparable
from kinfold.tables.schema import Column
from kinfold.tables.values.cells import is_no_value, parse_boolean, parse_category, storable, trim
from kinfold.tables.values.coded import Coded
from kinfold.tables.values.dates import day_number, parse_date
from kinfold.tables.values.numbers import parse_number
from kinfold.tables.values.typed import EXPECTED

Record = Mapping[str, Any]
Result = TypeVar("Result")

_LARGEST = 1e308


class Records(Matched):
    def __init__(self, records: Sequence[Record], fitted: dict[str, Column]) -> None:
        if not records:
            raise InvalidInput("no_rows", "There are no records to score. Send at least one.")
        self._records = [flatten(record) for record in records]
        super().__init__(fitted, chain.from_iterable(self._records))

    def texts(self, name: str) -> list[str | None]:
        return _each(self._values(name), _text)

    def parsed(self, name: str) -> list[Any]:
        """Floats, dates, booleans or categories, as the column was fitted. None for a blank."""
        column, values = self.fitted[name], self._values(name)
        if column.type not in EXPECTED:
            return _each(values, _category)

        def parse(value: object) -> object:
            found = _parse(value, column)
            if found is None and not is_no_value(written := _text(value) or ""):
                place = next(i for i, other in enumerate(values, 1) if other is value)
                raise not_of_type(column, written, "record", place)
            return found

        return _each(values, parse)

    def coded(self, name: str) -> Coded:
        if self.fitted[name].role == "status" and self.fitted[name].type == "date":
            self.parsed(name)  # refuses what is no date, as in any other column of dates
        return Coded.of_texts(self.texts(name))

    def numbers(self, name: str) -> Numbers:
        values = self._values(name)
        is_plain = set(map(type, values)) <= {int, float} and max(map(abs, values)) <= _LARGEST
        return np.array(values if is_plain else self.parsed(name), np.float64)

    def days(self, name: str) -> Days:
        return np.array([day_number(it) if it else NO_DAY for it in self.parsed(name)], np.int32)

    def line_numbers(self) -> NDArray[np.integer]:
        return np.arange(1, len(self._records) + 1)

    def _values(self, name: str) -> list[Any]:
        if (key := self.own_name(name)) is None:
            return [None] * len(self._records)
        try:
            return [record[key] for record in self._records]
        except KeyError:  # some records leave the column out, or spell it another way
            others = (other for other in self.names if other not in self.fitted)
            keys = [key, *(other for other in others if comparable(other) == comparable(key))]
            return [next((it[k] for k in keys if k in it), None) for it in self._records]


def _each(values: list[Any], convert: Callable[[object], Result]) -> list[Result]:
    """A value that repeats is converted once, unless types are mixed: as keys, 1 is True."""
    if len(values) == 1 or len(set(map(type, values)) - {NoneType}) > 1:
        return list(map(convert, values))
    results = {value: convert(value) for value in dict.fromkeys(values)}
    return [results[value] for value in values]


def _text(value: object) -> str | None:
    if value is None:
        return None
    if type(value) is int:
        return str(value)
    if isinstance(value, (bool, float)):
        return str(value).lower().removesuffix(".0")
    return trim(storable(str(value))) or None


def _category(value: object) -> str | None:
    return parse_category(_text(value) or "")


def _parse(value: object, column: Column) -> float | date | bool | None:
    if column.type == "number" and isinstance(value, (int, float)):
        return float(value) if abs(value) <= _LARGEST else None
    if (written := _text(value)) is None:
        return None
    if column.type == "number":
        number = parse_number(written, column.decimal or ".")
        return parse_number(written, ".") if number is None else number
    if column.type == "date":
        return parse_date(written, column.date_format or "ymd") or parse_date(written, "iso")
    return parse_boolean(written)
