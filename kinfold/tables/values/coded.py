"""Columns of text as small integers, on which NumPy is quick for ten lines and for ten million."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.tables.values.cells import (
    by_distinct,
    own_categorical,
    respell,
    side_by_side,
    text,
    trim,
)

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
        cells = _categorical(cells)
        codes, firsts = _by_first_appearance(_stored_codes([cells])[0])
        texts = text(cells[firsts])
        if texts.has_nulls() or texts.n_unique() < len(texts):  # some differed only in spaces
            merged = cls.of_cells(texts)
            return cls(np.append(merged.codes, np.int32(BLANK))[codes], merged.texts)
        return cls(codes, texts)

    def merged_by(self, keys: pl.Series) -> Self:
        """With the texts that share a key as one, spelt as the last of them in the alphabet."""
        if keys.n_unique() == len(keys):
            return self
        groups = pl.DataFrame({"key": keys, "text": self.texts})
        merged = self.of_cells(groups.select(pl.max("text").over("key")).to_series())
        return type(self)(np.append(merged.codes, np.int32(BLANK))[self.codes], merged.texts)

    def written(self) -> pl.Series:
        """Each cell's text."""
        return self.texts.gather(pl.Series(self.codes).replace(BLANK, None))

    def counts(self) -> NDArray[np.int64]:
        """How many cells have each text."""
        return _counts(self.codes, len(self.texts))

    def only(self, wanted: Mask) -> Self:
        """These cells, coded as if there had been no others."""
        kept = self.codes[wanted]
        codes, firsts = _by_first_appearance(kept)
        return type(self)(codes, self.texts[kept[firsts]])


@dataclass(frozen=True)
class Levels:
    """A column of categories, whose few texts are worked on in Python."""

    codes: Codes  # each cell's place in `texts`, or `BLANK`
    texts: list[str]  # trimmed, in any order; some may be empty, alike or unused

    @classmethod
    def of_each(cls, columns: Sequence[pl.Series]) -> list[Self]:
        """Several columns at once, since a query costs more than a few cells do."""
        columns = [_categorical(cells) for cells in columns]
        return [
            cls(codes, [trim(one or "") for one in _dictionary(cells)])
            for cells, codes in zip(columns, _stored_codes(columns), strict=True)
        ]

    def counts(self) -> NDArray[np.int64]:
        """How many cells have each code."""
        return _counts(self.codes, len(self.texts))

    def written(self) -> Texts:
        """The text of each code."""
        return np.array([*(one or None for one in self.texts), None], object)

    def spelt(self, known: Mapping[str, str]) -> Texts:
        """The category of each code, in its `known` spelling or else its commonest."""
        totals = dict.fromkeys(self.texts, 0)
        for one, count in zip(self.texts, self.counts().tolist(), strict=True):
            totals[one] += count
        labels = respell(self.texts, [totals[one] for one in self.texts], known)
        return np.array([*labels, None], object)


def _categorical(cells: pl.Series) -> pl.Series:
    if isinstance(dtype := cells.dtype, pl.Categorical):
        return cells
    if dtype == pl.String:
        return cells.cast(own_categorical())
    return by_distinct(cells, lambda texts: texts.cast(own_categorical()))


def _dictionary(cells: pl.Series) -> Iterable[str | None]:
    dtype = cells.dtype
    assert isinstance(dtype, pl.Categorical)
    return dtype.categories


def _stored_codes(columns: Sequence[pl.Series]) -> list[Codes]:
    """Each cell's place in its column's dictionary, in one query for all the columns."""
    if not any(it.has_nulls() or list(islice(_dictionary(it), 1, 2)) for it in columns):
        return [np.zeros(len(cells), np.int32) for cells in columns]  # one text each
    frame = side_by_side({str(place): cells for place, cells in enumerate(columns)})
    frame = frame.select_seq(pl.col(name).to_physical() for name in frame.columns)
    stored = (codes.cast(pl.Int32) for codes in frame.get_columns())
    return [(it.fill_null(BLANK) if it.has_nulls() else it).to_numpy() for it in stored]


def _counts(codes: Codes, size: int) -> NDArray[np.int64]:
    """`bincount` would copy the codes twice."""
    counts = np.zeros(size + 1, np.int64)
    np.add.at(counts, codes, 1)
    return counts[:BLANK]


def _by_first_appearance(codes: Codes) -> tuple[Codes, Codes]:
    """The codes renumbered in order of first appearance, and the row of each appearance."""
    firsts = np.full(int(codes.max(initial=BLANK)) + 2, len(codes), np.int32)
    np.minimum.at(firsts, codes, np.arange(len(codes), dtype=np.int32))
    rows = np.sort(firsts[:BLANK][firsts[:BLANK] < len(codes)])
    places = np.full(len(firsts), BLANK, np.int32)
    places[codes[rows]] = np.arange(len(rows))
    return places[codes], rows


def distinct_pairs(first: Codes, second: Codes) -> tuple[Codes, Codes]:
    """The pairs of codes that occur, sorted, but for those with a blank."""
    both = (first != BLANK) & (second != BLANK)
    pairs = np.sort(first[both].astype(np.int64) << 32 | second[both])
    pairs = pairs[np.diff(pairs, prepend=BLANK) != 0]
    return (pairs >> 32).astype(np.int32), pairs.astype(np.int32)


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
