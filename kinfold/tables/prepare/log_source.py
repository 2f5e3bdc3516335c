"""The columns of a log as arrays, so that one set of rules serves files and single customers."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.schema import Role
from kinfold.tables.table import Cells
from kinfold.tables.values.coded import Coded, Levels
from kinfold.tables.values.typed import load

Days = NDArray[np.int32]  # since 1970
Numbers = NDArray[np.float64]  # NaN for a blank

NO_DAY = int(np.iinfo(np.int32).min)


@dataclass(frozen=True)
class StoredLog:
    """What the rules for logs ask of a table or of records."""

    table: Cells

    def having(self, role: Role) -> list[str]:
        return self.table.having(role)

    def coded(self, name: str) -> Coded:
        return Coded.of_cells(self.table.cells(name))

    def levels(self, names: list[str]) -> list[Levels]:
        return Levels.of_each([self.table.cells(name) for name in names])

    def numbers(self, name: str) -> Numbers:
        return load(self.table, name).to_numpy()

    def days(self, name: str) -> Days:
        days = load(self.table, name).cast(pl.Int32)
        return (days.fill_null(NO_DAY) if days.has_nulls() else days).to_numpy()

    def line_numbers(self) -> NDArray[np.integer]:
        return self.table.lines().to_numpy()
