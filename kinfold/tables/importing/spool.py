"""A file's rows between parsing and storing: in memory while they are few, then on disk."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from kinfold.tables import limits
from kinfold.tables.formats.grid import EXCESS, Grid
from kinfold.tables.table import LINE, stored_name, write_cells
from kinfold.tables.values.cells import own_categorical, positions, text

SAMPLE_ROWS = 100_000
_MEMORY = 2**28
_RUNS = 20
_PARTS_AT_ONCE = 8


class Spool:
    """The grid's rows less the blank ones, with repetitive columns as dictionaries."""

    def __init__(self, grid: Grid, scratch: Path) -> None:
        self.height = 0  # dropped rows included
        self._parts: list[pl.LazyFrame] = []
        self._starts: list[int] = []
        self._types: dict[str, pl.DataType] = {}
        self._dropped = pl.Series(dtype=pl.UInt32)
        seen, size = 0, 0.0
        for block in grid.blocks:
            seen += block.height
            limits.check_shape(seen, len(grid.header))
            block = self._compact(_without_blank_rows(block))
            self._starts.append(self.height)
            self.height += block.height
            size += block.estimated_size() + 16 * block.height * block.dtypes.count(pl.String())
            part = block.lazy()
            if size > _MEMORY:
                path = scratch / f"part-{len(self._parts)}.parquet"
                write_cells(part, path)
                part = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            self._parts.append(part)
        if len(self._parts) > 1:
            self._parts = [self._widened(part) for part in self._parts]

    def scan(self) -> pl.LazyFrame:
        return self._kept(pl.concat(self._parts))

    def blocks(self) -> Iterator[pl.DataFrame]:
        for start in range(0, len(self._parts), _PARTS_AT_ONCE):
            yield self._kept(pl.concat(self._parts[start : start + _PARTS_AT_ONCE])).collect()

    def tail(self, rows: int) -> pl.DataFrame:
        return self._kept(pl.concat(self._parts[-2:])).tail(rows).collect()

    def sample(self) -> pl.DataFrame:
        """Every row, or runs of rows from start to end: runs keep an order's lines together."""
        if self.height <= SAMPLE_ROWS:
            return self.scan().collect()
        run = SAMPLE_ROWS // _RUNS
        starts = (i * (self.height - run) // (_RUNS - 1) for i in range(_RUNS))
        return self._kept(pl.concat(self._run(start, run) for start in starts).lazy()).collect()

    def _run(self, start: int, length: int) -> pl.DataFrame:
        """From its own parts: a slice of all of them would read every part before it."""
        first, last = (bisect_right(self._starts, row) - 1 for row in (start, start + length - 1))
        parts = pl.concat(self._parts[first : last + 1])
        return parts.slice(start - self._starts[first], length).collect()

    def drop(self, lines: pl.Series) -> None:
        self._dropped = pl.concat([self._dropped, lines.cast(pl.UInt32)]).unique()

    @property
    def rows(self) -> int:
        return self.height - len(self._dropped)

    def _kept(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        if self._dropped.is_empty():
            return rows
        return rows.filter(~pl.col(LINE).is_in(self._dropped.implode()))

    def _compact(self, block: pl.DataFrame) -> pl.DataFrame:
        texts = [cells for cells in block if cells.dtype == pl.String]
        for cells in texts:
            lengths = cells.str.len_bytes()
            if (lengths > limits.MAX_CELL_BYTES).any():
                raise limits.cell_too_long(block[LINE][lengths.arg_max() or 0])
        for cells in block:
            if cells.name not in self._types:
                start = cells.head(20_000)
                repeats = cells.dtype == pl.String and start.n_unique() <= len(start) / 10
                self._types[cells.name] = own_categorical() if repeats else cells.dtype
        return block.with_columns(pl.col(c.name).cast(self._types[c.name]) for c in texts)

    def _widened(self, part: pl.LazyFrame) -> pl.LazyFrame:
        """With the columns that only later JSON records had."""
        present = part.collect_schema()
        return part.select(
            pl.col(name) if name in present else pl.lit(None, dtype).alias(name)
            for name, dtype in self._types.items()
        )


def _without_blank_rows(block: pl.DataFrame) -> pl.DataFrame:
    blank = positions(block.height)
    for position in range(len(set(block.columns) - {LINE, EXCESS})):
        cells = block[stored_name(position)]
        blank = blank.filter(text(cells.gather(blank) if position else cells).is_null())
        if blank.is_empty():
            return block
    return block.filter(~pl.col(LINE).is_in(block[LINE].gather(blank).implode()))
