"""A file's rows between parsing and storing: in memory while they are few, then on disk."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import polars as pl

from kinfold.tables import limits
from kinfold.tables.formats.grid import EXCESS, Grid
from kinfold.tables.table import LINE, scan_cells, stored_name, write_cells
from kinfold.tables.values.cells import abridged, blanks, own_categorical, positions

_MEMORY = 2**28
_BLOCK_BYTES = 2**25
_RUNS = 20
_MOST_SKEW = 32


class Spool:
    """The grid's rows less the blank ones, with repetitive columns as dictionaries."""

    def __init__(self, grid: Grid, scratch: Path) -> None:
        self.height = 0  # dropped rows included
        self._parts: list[pl.LazyFrame] = []
        self._starts: list[int] = []
        self._bytes_before: list[int] = []
        self._types: dict[str, pl.DataType] = {}
        self._long: set[str] = set()  # the columns of long text
        self._long_bytes = self._long_bytes_a_row = 0  # in all, and in the fullest part
        self._dropped = pl.Series(dtype=pl.UInt32)
        seen = size = 0
        for block in grid.blocks:
            seen += block.height
            limits.check_shape(seen, len(grid.header))
            block = self._compact(_without_blank_rows(block))
            self._starts.append(self.height)
            self._bytes_before.append(size)
            self.height += block.height
            views = 16 * block.height * block.dtypes.count(pl.String())
            size += int(block.estimated_size()) + views
            part = block.lazy()
            if size > _MEMORY or self._long_bytes > _BLOCK_BYTES:
                path = scratch / f"part-{len(self._parts)}.parquet"
                write_cells(part, path)
                part = scan_cells(path)
            self._parts.append(part)
        self._parts = [self._conformed(part) for part in self._parts]

    def scan(self) -> pl.LazyFrame:
        return self._kept(pl.concat(self._parts))

    def blocks(self) -> Iterator[pl.DataFrame]:
        """As many parts at a time as fit."""
        sized = zip(self._bytes_before, self._parts, strict=True)
        for _, parts in groupby(sized, lambda it: it[0] // _BLOCK_BYTES):
            yield self._kept(pl.concat(part for _, part in parts)).collect()

    def tail(self, rows: int) -> pl.DataFrame:
        return self._kept(pl.concat(self._parts[-2:])).tail(rows).collect()

    def sample(self, rows: int) -> pl.DataFrame:
        """Every row, or runs of rows from start to end: runs keep an order's lines together."""
        if self.height <= rows:
            return self._kept(self._run(0, self.height).lazy()).collect()
        run = rows // _RUNS
        starts = (i * (self.height - run) // (_RUNS - 1) for i in range(_RUNS))
        return self._kept(pl.concat(self._run(start, run) for start in starts).lazy()).collect()

    def _run(self, start: int, length: int) -> pl.DataFrame:
        """From its own parts: a slice of all of them would read every part before it."""
        first, last = (bisect_right(self._starts, row) - 1 for row in (start, start + length - 1))
        pieces = []
        for part, offset in zip(self._parts[first : last + 1], self._starts[first:], strict=False):
            skipped = max(start - offset, 0)
            piece = part.slice(skipped, start + length - offset - skipped).collect()
            pieces.append(piece.with_columns(abridged(piece[name]) for name in self._long))
        return pl.concat(pieces)

    def drop(self, lines: pl.Series) -> None:
        self._dropped = pl.concat([self._dropped, lines.cast(pl.UInt32)]).unique()

    @property
    def rows(self) -> int:
        return self.height - len(self._dropped)

    @property
    def long_text_bytes(self) -> int:
        """For `write_cells`. A few long rows must not cut all the others into tiny groups."""
        return min(self._long_bytes_a_row, _MOST_SKEW * self._long_bytes // self.height)

    def _kept(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        if self._dropped.is_empty():
            return rows
        return rows.filter(~pl.col(LINE).is_in(self._dropped.implode()))

    def _compact(self, block: pl.DataFrame) -> pl.DataFrame:
        texts = [cells for cells in block if cells.dtype == pl.String]
        long_bytes = 0
        longest = block.select(pl.col(pl.String).str.len_bytes().max().fill_null(0))
        for cells in texts:
            if (length := longest[cells.name].item()) <= limits.LONG_TEXT:
                continue
            if length > limits.MAX_CELL_BYTES:
                raise limits.cell_too_long(block[LINE][cells.str.len_bytes().arg_max() or 0])
            self._long.add(cells.name)
            long_bytes += int(cells.estimated_size())
        self._long_bytes += long_bytes
        self._long_bytes_a_row = max(self._long_bytes_a_row, long_bytes // max(block.height, 1))
        new = [cells.name for cells in texts if cells.name not in self._types]
        repeats = block.select(pl.col(new).approx_n_unique() <= block.height / 10)
        for cells in block:
            if cells.name in self._long:  # a dictionary would keep all its texts in memory
                self._types[cells.name] = cells.dtype
            elif cells.name not in self._types:
                is_coded = cells.name in repeats and repeats[cells.name].item()
                self._types[cells.name] = own_categorical() if is_coded else cells.dtype
        return block.with_columns(pl.col(c.name).cast(self._types[c.name]) for c in texts)

    def _conformed(self, part: pl.LazyFrame) -> pl.LazyFrame:
        """With the columns that only later JSON records had, and the types that later rows set."""
        present = part.collect_schema()
        if list(present.items()) == list(self._types.items()):
            return part
        return part.select(
            (pl.col(name) if name in present else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in self._types.items()
        )


def _without_blank_rows(block: pl.DataFrame) -> pl.DataFrame:
    blank = positions(block.height)
    for position in range(len(set(block.columns) - {LINE, EXCESS})):
        cells = block[stored_name(position)]
        blank = blank.gather(blanks(cells.gather(blank) if position else cells))
        if blank.is_empty():
            return block
    return block.filter(~pl.col(LINE).is_in(block[LINE].gather(blank).implode()))
