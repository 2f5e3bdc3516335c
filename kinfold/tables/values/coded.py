"""Columns of text as small integers, on which NumPy is quick for ten lines and for ten million."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.values.cells import own_categorical, positions, respell, spread, text

Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]  # of str, and None for a blank

BLANK = -1  # so a table that is indexed by codes keeps its entry for blanks last

_FEW_ROWS = 2000  # up to here, Python has grouped the rows before polars has planned its join


@dataclass(frozen=True)
class Coded:
    """Each cell's place in `texts`, or `BLANK`."""

    codes: Codes
    texts: pl.Series  # distinct and trimmed, in order of first appearance

    @classmethod
    def of_cells(cls, cells: pl.Series) -> Self:
        if cells.dtype == pl.String:
            cells = cells.cast(own_categorical())
        distinct = cells.unique(maintain_order=True).drop_nulls()
        trimmed = text(distinct)
        texts = trimmed.drop_nulls().unique(maintain_order=True)
        places = positions(len(texts))
        if len(texts) < len(trimmed):
            places = spread(trimmed, texts, places)
        return cls(
            spread(cells, distinct, places.cast(pl.Int32)).fill_null(BLANK).to_numpy(), texts
        )

    @classmethod
    def of_texts(cls, texts: Sequence[str | None]) -> Self:
        distinct = [one for one in dict.fromkeys(texts) if one is not None]
        places: dict[str | None, int] = {one: place for place, one in enumerate(distinct)}
        places[None] = BLANK
        codes = np.array([places[one] for one in texts], np.int32)
        return cls(codes, pl.Series("", distinct, pl.String))

    def counts(self) -> NDArray[np.int64]:
        """How many cells have each text. `bincount` would copy the codes twice."""
        counts = np.zeros(len(self.texts) + 1, np.int64)
        np.add.at(counts, self.codes, 1)
        return counts[:BLANK]

    def written(self) -> Texts:
        """The text of each code."""
        return np.array([*self.texts.to_list(), None], object)

    def spelt(self, known: Mapping[str, str]) -> Texts:
        """The category of each code, in its `known` spelling or else its commonest."""
        labels = respell(self.texts.to_list(), self.counts().tolist(), known)
        return np.array([*labels, None], object)

    def only(self, wanted: Mask) -> Self:
        """These cells, coded as if there had been no others."""
        codes = self.codes[wanted]
        firsts = np.full(len(self.texts) + 1, len(codes), np.int32)
        np.minimum.at(firsts, codes, np.arange(len(codes), dtype=np.int32))
        left = np.flatnonzero(firsts[:-1] < len(codes))
        left = left[np.argsort(firsts[left])]
        places = np.full(len(firsts), BLANK, np.int32)
        places[left] = np.arange(len(left))
        return type(self)(places[codes], self.texts[left])


def distinct_rows(columns: Sequence[NDArray[Any]]) -> tuple[Codes, list[list[Any]]]:
    """Each row's place among the distinct rows, and the columns of those, sorted."""
    if len(columns[0]) <= _FEW_ROWS:
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        places = {row: place for place, row in enumerate(sorted(set(rows)))}
        codes = np.array([places[row] for row in rows], np.int32)
        return codes, [list(column) for column in zip(*places, strict=True)]
    frame = pl.LazyFrame(
        {str(i): it.tolist() if it.dtype == object else it for i, it in enumerate(columns)}
    )
    distinct = frame.unique().sort(pl.all()).collect()
    numbered = distinct.lazy().with_row_index("place").cast({"place": pl.Int32})
    joined = frame.join(numbered, on=distinct.columns, how="left", maintain_order="left")
    codes = joined.select("place").collect().to_series().to_numpy()
    return codes, [column.to_list() for column in distinct]
