"""Columns of text as small integers, on which NumPy is quick for ten lines and for ten million."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.values.cells import by_distinct, own_categorical, respell, text

Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]  # of str, and None for a blank

BLANK = -1  # so a table that is indexed by codes keeps its entry for blanks last


@dataclass(frozen=True)
class Coded:
    """Each cell's place in `texts`, or `BLANK`."""

    codes: Codes
    texts: pl.Series  # distinct and trimmed, in order of first appearance

    @classmethod
    def of_cells(cls, cells: pl.Series) -> Self:
        if cells.dtype == pl.String:
            cells = cells.cast(own_categorical())
        elif not isinstance(cells.dtype, pl.Categorical):
            cells = by_distinct(cells, lambda texts: texts.cast(own_categorical()))
        stored = cells.to_physical().cast(pl.Int32)
        stored = stored.fill_null(BLANK) if stored.has_nulls() else stored
        codes, firsts = _by_first_appearance(stored.to_numpy())
        texts = text(cells[firsts])
        if texts.has_nulls() or texts.n_unique() < len(texts):  # some differed only in spaces
            merged = cls.of_cells(texts)
            return cls(np.append(merged.codes, np.int32(BLANK))[codes], merged.texts)
        return cls(codes, texts)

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
        kept = self.codes[wanted]
        codes, firsts = _by_first_appearance(kept)
        return type(self)(codes, self.texts[kept[firsts]])


def _by_first_appearance(codes: Codes) -> tuple[Codes, Codes]:
    """The codes renumbered in order of first appearance, and the row of each appearance."""
    firsts = np.full(int(codes.max(initial=BLANK)) + 2, len(codes), np.int32)
    np.minimum.at(firsts, codes, np.arange(len(codes), dtype=np.int32))
    rows = np.sort(firsts[:BLANK][firsts[:BLANK] < len(codes)])
    places = np.full(len(firsts), BLANK, np.int32)
    places[codes[rows]] = np.arange(len(rows))
    return places[codes], rows


def distinct_rows(columns: Sequence[NDArray[Any]]) -> tuple[Codes, list[list[Any]]]:
    """Each row's place among the distinct rows of codes or texts, and their columns, sorted."""
    digits = [_alphabetical(it) if it.dtype == object else it - BLANK for it in columns]
    groups = digits[-1].copy()
    for column in digits[:-1]:
        # In a hierarchy the last column nearly settles the others, so few rows need sorting.
        usual = np.empty(int(groups.max()) + 1, column.dtype)
        usual[groups] = column
        if (odd := usual[groups] != column).any():
            pairs = groups[odd].astype(np.int64) << 32 | column[odd]
            groups[odd] = len(usual) + np.unique(pairs, return_inverse=True)[1]
    groups, firsts = _by_first_appearance(groups)
    order = np.lexsort([column[firsts] for column in reversed(digits)])
    places = np.argsort(order).astype(np.int32)
    return places[groups], [column[firsts[order]].tolist() for column in columns]


def _alphabetical(texts: Texts) -> Codes:
    places = {one: place for place, one in enumerate(sorted(set(texts)))}
    return np.array([places[one] for one in texts], np.int32)
