"""One pass over every cell: how many are missing, and which are not of their column's type."""

from dataclasses import dataclass

import polars as pl

from kinfold.notices import Notice
from kinfold.tables.importing.spool import Spool
from kinfold.tables.schema import Column
from kinfold.tables.table import LINE, notice_lines
from kinfold.tables.values.cells import blank_categories, blanks, text
from kinfold.tables.values.typed import EXPECTED, strays, typed

_NO_LINES = pl.Series(LINE, dtype=pl.UInt32)


@dataclass
class Audit:
    missing: dict[str, int]
    strays: dict[str, pl.Series]  # lines, by column

    def misfits(self) -> pl.Series:
        """The lines with strays in several columns: one is a slip, more may be a shifted row."""
        lines = pl.concat([_NO_LINES, *self.strays.values()])
        return lines.filter(lines.is_duplicated()).unique()

    def notices(self, columns: list[Column]) -> list[Notice]:
        return [
            notice_lines(
                "unreadable_cells",
                f"In {column.name!r}, cells that are not {EXPECTED[column.type]} count as missing",
                self.strays[column.name],
                [column.name],
            )
            for column in columns
            if len(self.strays[column.name])
        ]


def audit(spool: Spool, columns: dict[str, Column]) -> Audit:
    """`columns` is keyed by stored name."""
    missing = {column.name: 0 for column in columns.values()}
    lines = {column.name: [_NO_LINES] for column in columns.values()}
    types = spool.scan().collect_schema()
    # Most dictionaries hold nothing amiss, and then the rows need no second look.
    clean = {name for name, column in columns.items() if _is_clean(types[name], column)}
    for block in spool.blocks():
        for name, column in columns.items():
            cells = block[name]
            if name in clean:
                missing[column.name] += cells.null_count()
                continue
            if _is_typed(column):
                values = typed(cells, column)
                missing[column.name] += values.null_count()
                lines[column.name].append(block[LINE].gather(strays(cells, values)))
            else:
                missing[column.name] += count_missing(cells, column)
    return Audit(missing, {name: pl.concat(parts) for name, parts in lines.items()})


def _is_clean(dtype: pl.DataType, column: Column) -> bool:
    if not isinstance(dtype, pl.Categorical):
        return False
    return not count_missing(text(dtype.categories.to_series().drop_nulls()), column)


def _is_typed(column: Column) -> bool:
    return column.type in EXPECTED and not column.needs


def count_missing(cells: pl.Series, column: Column) -> int:
    if _is_typed(column):
        return typed(cells, column).null_count()
    if cells.dtype.is_integer():
        return cells.null_count()
    if column.type != "category":
        return len(blanks(cells))
    texts = cells if cells.dtype == pl.String else text(cells)
    # No word for a blank starts with a digit, and comparing is ten times quicker than matching.
    doubtful = texts.filter((texts < "0") | (texts >= ":"))
    return texts.null_count() + blank_categories(doubtful).null_count()
