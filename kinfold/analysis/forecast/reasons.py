"""The main reasons for each customer's risk, in words."""

import struct
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.analysis.describe.wording import plain_words, sentence
from kinfold.analysis.features import OTHER, Feature, Values
from kinfold.analysis.forecast.contract import Explanation, Predictor
from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Indices
from kinfold.tables.values.dates import to_date

Wording = Callable[[int, float], str]  # from a column's place and a value

_REASONS = 3
_MATTERS = 0.1  # in log odds
_AHEAD = 1000.0  # of any column that does not
_NONE = -1
_CHUNK_CELLS = 1 << 23
_DIRECTIONS = ("lowers risk", "raises risk")


def explain(model: Predictor | None, values: Values, themes: Indices | None = None) -> Explanation:
    """Each row's risk, and up to three reasons for it.

    `themes` gives each column the one that speaks for it, so that no fact is given twice. Columns
    that share a theme `~n`, where n is one of them, are spoken for by the one that does most.
    """
    codes = np.full((len(values), _REASONS), _NONE)
    if model is None:
        return Explanation(None, codes)
    themes = np.arange(values.shape[1]) if themes is None else themes
    risks, step = np.empty(len(values)), _CHUNK_CELLS // values.shape[1]
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        risks[rows], effects = model.explain(part := values[rows])
        bands, usual = np.zeros(len(part), np.intp), np.zeros_like(effects[:1])
        if peers := model.peers:
            bands, usual = peers.risks.searchsorted(risks[rows]), peers.effects
            effects -= peers.centre
        _find_reasons(part, part.view(np.uint32), effects, usual, bands, themes, codes[rows])
    return Explanation(risks, codes)


def in_words(codes: NDArray[np.int64], word: Wording) -> pl.Series:
    """A code is a column, a direction and a value in one integer. Many customers share one."""

    def text(code: int) -> str:
        value, way = struct.unpack("<fI", code.to_bytes(8, "little"))
        return f"{word(way >> 1, value)} ({_DIRECTIONS[way & 1]})"

    # Ranks fill from the first, so those that nobody reaches can go without a query.
    codes = codes[:, : max(np.count_nonzero((codes != _NONE).any(axis=0)), 1)]
    distinct, places = np.unique(codes, return_inverse=True)
    texts = [None if code == _NONE else text(code) for code in distinct.tolist()]
    listed = pl.Series("reasons", texts, pl.String)[places.ravel()].reshape(codes.shape)
    listed = listed.cast(pl.List(pl.String))
    return listed.list.drop_nulls() if None in texts else listed


@kernel
def _find_reasons(
    values: Values,
    bits: NDArray[np.uint32],
    effects: NDArray[np.float32],
    usual: NDArray[np.float32],
    bands: Indices,
    themes: Indices,
    codes: NDArray[np.int64],
) -> None:
    """The columns that do most to put each risk above, or below, the usual one.

    The first is the one that does so most beyond what it does for others in the row's band of risk.
    """
    apart, pooled = np.empty(values.shape[1], np.float32), np.empty(values.shape[1], np.float32)
    speakers, has_pools = themes.copy(), themes.min() < 0
    for row in range(len(values)):
        own, total, is_known = effects[row], 0.0, False
        for column in range(len(own)):
            total += own[column]
            apart[column] = own[column] - usual[bands[row], column]
            is_known |= values[row, column] == values[row, column]
        if has_pools:
            _choose_speakers(own, themes, pooled, speakers)
        for column in range(len(own)):
            if speakers[column] != column:
                own[speakers[column]] += own[column]
                apart[speakers[column]] += apart[column]
                own[column] = 0
        sign = 1 if total >= 0 else -1
        for rank in range(_REASONS if is_known else 0):
            best, most = -1, -np.inf
            for column in range(len(own)):
                weight = sign * own[column]
                if rank == 0 and weight >= _MATTERS:
                    weight = _AHEAD + sign * apart[column]
                if own[column] and weight > most:
                    best, most = column, weight
            if best >= 0:
                codes[row, rank] = (2 * best + (own[best] > 0)) << 32 | bits[row, best]
                own[best] = 0


@kernel
def _choose_speakers(
    effects: NDArray[np.float32], themes: Indices, totals: NDArray[np.float32], speakers: Indices
) -> None:
    """For each pool, the column that goes furthest in the direction of the pool's total."""
    for column in range(len(themes)):
        if themes[column] < 0:
            totals[~themes[column]], speakers[~themes[column]] = 0, column
    for column in range(len(themes)):
        if themes[column] < 0:
            totals[~themes[column]] += effects[column]
    for column in range(len(themes)):
        pool = ~themes[column]
        if pool >= 0 and (effects[column] - effects[speakers[pool]]) * totals[pool] > 0:
            speakers[pool] = column
    for column in range(len(themes)):
        if themes[column] < 0:
            speakers[column] = speakers[~themes[column]]


def feature_wording(features: tuple[Feature, ...]) -> Wording:
    label = cache(lambda column: sentence(plain_words(features[column].name)))

    def word(column: int, value: float) -> str:
        feature = features[column]
        if value != value:
            text = "not given"
        elif feature.kind == "category":
            text = "a rare value" if value == OTHER else feature.levels[int(value) - 1]
        elif feature.kind == "boolean":
            text = "yes" if value else "no"
        elif feature.kind == "date":
            text = to_date(feature.origin - int(value)).isoformat()
        else:
            text = f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.6g}"
        return f"{label(column)}: {text}"

    return word
