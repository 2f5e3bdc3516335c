"""A stored table: one Parquet file of cells as they were written, and the report on them."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.limits import BLOCK_BYTES, block_rows
from kinfold.tables.roles.names import by_comparable, comparable
from kinfold.tables.schema import Column, Profile, Role

LINE = "line"
NAMED_LINES = 20
_SMALL_CELLS = 2_000_000  # one read of such a table is quicker than one for each column
_QUICK_ROWS = 1_000_000
_RUNS = 40
_LONG_TEXT = "long_text_bytes"


def stored_name(position: int) -> str:
    """Columns are stored by position, so that no user's name is ever a pattern to polars."""
    return f"c{position}"


def write_cells(cells: pl.LazyFrame, destination: Path, long_text_bytes: int = 0) -> None:
    """`long_text_bytes`: how much a row has in columns of long text, where they are fullest."""
    cells.sink_parquet(
        destination,
        compression="lz4",
        statistics=False,
        row_group_size=block_rows(len(cells.collect_schema()), long_text_bytes),
        metadata={_LONG_TEXT: str(long_text_bytes)},
    )


def scan_cells(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def match_name(name: str, available: Sequence[str]) -> str | None:
    """The name itself, or the only one that differs from it in just case and punctuation."""
    return name if name in available else _by_comparable(tuple(available)).get(comparable(name))


_by_comparable = lru_cache(maxsize=16)(by_comparable)  # a list of names is matched one by one


def find_column(columns: Sequence[Column], name: str) -> Column:
    available = [column.name for column in columns]
    if (found := match_name(name, available)) is not None:
        return columns[available.index(found)]
    close = difflib.get_close_matches(name[:200], available, n=1)
    listed = ", ".join(map(repr, available[:30])) + (", …" if len(available) > 30 else "")
    advice = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed}."
    raise InvalidInput("unknown_column", f"There is no column {name!r}. {advice}", column=name)


def name_lines(lines: Sequence[int], count: int) -> str:
    """`line 4`, `lines 4, 9`, or `lines 4, 9 and 120 more`."""
    more = f" and {count - len(lines):,} more" if count > len(lines) else ""
    return f"line{'s' * (count > 1)} {', '.join(map(str, lines))}{more}"


def notice_lines(
    code: str, detail: str, lines: pl.Series | NDArray[np.integer], columns: Sequence[str] = ()
) -> Notice:
    """A notice about some rows. `detail` is followed by their lines."""
    first = [int(line) for line in lines[:NAMED_LINES]]
    detail = f"{detail}: {name_lines(first, len(lines))}."
    return Notice(code=code, detail=detail, columns=list(columns), count=len(lines), lines=first)


class Cells(Protocol):
    """A stored table, under its own column names or those that a model was fitted on."""

    @property
    def column_names(self) -> list[str]: ...

    def column(self, name: str) -> Column: ...
    def having(self, role: Role) -> list[str]: ...
    def cells(self, name: str) -> pl.Series: ...
    def lines(self) -> pl.Series: ...


@dataclass(frozen=True)
class Table:
    """Nothing is read until a column is asked for."""

    path: Path
    profile: Profile
    name: str | None = None  # of the file or the upload
    is_head: bool = False  # the file has more rows than the profile counts

    @property
    def column_names(self) -> list[str]:
        return list(self._positions)

    @property
    def is_small(self) -> bool:
        rows, width = self.profile.rows, len(self.profile.columns)
        return rows * width <= _SMALL_CELLS and rows * self.long_text_bytes <= BLOCK_BYTES

    @property
    def is_long(self) -> bool:
        """Too long for whole columns to be read while a request waits."""
        return self.profile.rows > _QUICK_ROWS

    def head(self, rows: int | None = None) -> Table:
        """The first rows; by default, as many as are not `is_long`."""
        if self.profile.rows <= (rows := rows or _QUICK_ROWS):
            return self
        profile = self.profile.model_copy(update={"rows": rows, "totals": None})
        return replace(self, profile=profile, is_head=True)

    def scan(self) -> pl.LazyFrame:
        """The stored cells, under their `stored_name`, and each row's `LINE` in the upload."""
        cells = scan_cells(self.path)
        return cells.head(self.profile.rows) if self.is_head else cells

    def column(self, name: str) -> Column:
        if name in self._positions:
            return self.profile.columns[self._positions[name]]
        return find_column(self.profile.columns, name)

    def having(self, role: Role) -> list[str]:
        return self.profile.having(role)

    def cells(self, name: str) -> pl.Series:
        """Under the stored name: Series methods, too, take a name like `^a.*$` for a pattern."""
        position = self._positions[self.column(name).name]
        # Each read parses the description of every column, so a wide table is read in runs.
        run = min(len(self._positions) // _RUNS, _SMALL_CELLS // max(self.profile.rows, 1))
        if run < 2 or self.is_small or self.long_text_bytes:
            return self._stored(stored_name(position))
        first, held = position // run * run, self._runs
        if (cells := held.get(first)) is None:
            positions = range(len(self._positions))[first : first + run]
            held.clear()
            held[first] = cells = self.scan().select(map(stored_name, positions)).collect()
        return cells[stored_name(position)]

    def lines(self) -> pl.Series:
        return self._stored(LINE)

    def _stored(self, name: str) -> pl.Series:
        if self.is_small:
            return self._whole[name]
        if (cells := self._coded_ids.get(name)) is None:
            cells = self.scan().select(name).collect().to_series()
            if name in self._coded_ids and isinstance(cells.dtype, pl.Categorical):
                self._coded_ids[name] = cells
        return cells

    @cached_property
    def long_text_bytes(self) -> int:
        """As `write_cells` was told."""
        with self.path.open("rb") as file:  # a path would be taken for a glob
            return int(pl.read_parquet_metadata(file).get(_LONG_TEXT, 0))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: position for position, column in enumerate(self.profile.columns)}

    @cached_property
    def _coded_ids(self) -> dict[str, pl.Series | None]:
        """Ids that repeat are asked for often, and are slow to read but small to keep."""
        return {stored_name(self._positions[name]): None for name in self.having("customer_id")}

    @cached_property
    def _runs(self) -> dict[int, pl.DataFrame]:
        """The one that was read last, by its first column."""
        return {}

    @cached_property
    def _whole(self) -> pl.DataFrame:
        return self.scan().collect()
