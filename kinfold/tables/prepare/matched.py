"""Later input, whose columns are asked for by the names and types that a model was fitted on."""

from collections.abc import Iterable
from functools import cached_property

import polars as pl

from kinfold.errors import InvalidInput
from kinfold.tables.roles.names import by_comparable, comparable
from kinfold.tables.schema import Column, Role
from kinfold.tables.table import Table
from kinfold.tables.values.cells import text
from kinfold.tables.values.dates import looks_like_date
from kinfold.tables.values.typed import EXPECTED, ambiguous, mixed_currencies, strays, typed


class Matched:
    """Case, spaces and punctuation in names do not count."""

    def __init__(self, fitted: dict[str, Column], names: Iterable[str]) -> None:
        self.fitted = fitted
        self.names = dict.fromkeys(names)

    def own_name(self, name: str) -> str | None:
        return name if name in self.names else self._alike.get(comparable(name))

    @property
    def column_names(self) -> list[str]:
        return [name for name in self.fitted if self.has(name)]

    def has(self, name: str) -> bool:
        return self.own_name(name) is not None

    def having(self, role: Role) -> list[str]:
        return [name for name, it in self.fitted.items() if it.role == role and self.has(name)]

    def require(self, needed: Iterable[str]) -> None:
        if missing := [name for name in needed if not self.has(name)]:
            raise InvalidInput(
                "missing_column",
                f"The model needs {', '.join(map(repr, missing))}, which the input lacks. Send "
                "every column that it was fitted on, with null where a value is not known.",
                column=missing[0],
            )

    @cached_property
    def _alike(self) -> dict[str, str | None]:
        return by_comparable(self.names)


class OtherTable(Matched):
    def __init__(self, table: Table, fitted: dict[str, Column]) -> None:
        super().__init__(fitted, (column.name for column in table.profile.columns))
        self._table = table

    def column(self, name: str) -> Column:
        """The fitted type, in this file's own way of writing it."""
        fitted, own = self.fitted[name], self._table.column(name)
        if fitted.type not in EXPECTED:
            return fitted
        if own.type == fitted.type:
            if own.needs:
                raise ambiguous(own)
            if own.holds == "currencies" != fitted.holds and fitted.role != "feature":
                raise mixed_currencies(own.name)
            return own
        cells = self.cells(name)
        if len(odd := strays(cells, typed(cells, fitted))):
            raise not_of_type(fitted, text(cells)[odd[0]], "line", self.lines()[odd[0]])
        return fitted

    def cells(self, name: str) -> pl.Series:
        return self._table.cells(name)

    def lines(self) -> pl.Series:
        return self._table.lines()


def not_of_type(column: Column, value: str, unit: str, line: int) -> InvalidInput:
    remedy = "Correct it, or leave it blank."
    if column.type == "date" and looks_like_date(value):
        remedy = "The fitted file ordered day and month otherwise: write it as YYYY-MM-DD."
    return InvalidInput(
        "wrong_value_type",
        f"{column.name!r} needs {EXPECTED[column.type]}, as when the model was fitted, but {unit} "
        f"{line} has {value[:80]!r}. {remedy}",
        column=column.name,
        line=line,
    )
