"""The tables that one job reads, each with the role that it plays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from kinfold.notices import Notice
from kinfold.tables.table import Table

TableRole = Literal["main", "products"]


@dataclass(frozen=True)
class Inputs:
    """Exactly one table is the `main` one: it says who the customers are."""

    tables: Sequence[tuple[TableRole, Table]]

    @classmethod
    def of(cls, main: Table, products: Table | None = None) -> Self:
        return cls([("main", main), ("products", products)] if products else [("main", main)])

    @property
    def main(self) -> Table:
        return self.having("main")[0]

    @property
    def products(self) -> Table | None:
        return next(iter(self.having("products")), None)

    def with_main(self, main: Table) -> "Inputs":
        return Inputs([(role, main if role == "main" else table) for role, table in self.tables])

    def having(self, role: TableRole) -> list[Table]:
        return [table for own, table in self.tables if own == role]

    @property
    def column_names(self) -> list[str]:
        """Of all the tables."""
        return [column.name for _, table in self.tables for column in table.profile.columns]

    @property
    def warnings(self) -> list[Notice]:
        """Those of every table's import report."""
        return [notice for _, table in self.tables for notice in table.profile.warnings]
