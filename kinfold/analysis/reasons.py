"""The main reasons for each customer's risk, in words."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinfold.analysis.evidence.activity import COLUMN, MEASURES
from kinfold.analysis.evidence.signals import SignalModel
from kinfold.analysis.features import OTHER, Feature, Values
from kinfold.analysis.risk.model import RiskModel
from kinfold.analysis.traits.wording import number, plain_words, sentence
from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.tables.cells import spread
from kinfold.tables.dates import to_date

Wording = Callable[[int, float], str]  # from a column's place and a value

LOG_THEMES = np.array([COLUMN[theme] for theme in MEASURES.values()])

_MEASURE_NAMES = tuple(MEASURES)
_REASONS = 3
_NONE = -1
_CHUNK_CELLS = 1 << 23
_DIRECTIONS = ("lowers risk", "raises risk")


@dataclass(frozen=True)
class Reasons:
    """Each is a column, a direction and a value in one integer. Many customers share one."""

    codes: NDArray[np.int64]  # (customer, rank); `_NONE` where a customer has no more
    word: Wording

    def lists(self) -> list[list[str]]:
        rows = self.codes.tolist()
        texts = {code: self._text(code) for code in set().union(*rows) - {_NONE}}
        return [[texts[code] for code in row if code != _NONE] for row in rows]

    def column(self) -> pl.Series:
        codes = pl.Series(self.codes.ravel()).replace(_NONE, None)
        distinct = codes.unique().drop_nulls()
        texts = pl.Series("reasons", [self._text(code) for code in distinct.to_list()], pl.String)
        return (
            spread(codes, distinct, texts).reshape(self.codes.shape).arr.to_list().list.drop_nulls()
        )

    def _text(self, code: int) -> str:
        value, way = struct.unpack("<fI", code.to_bytes(8, "little"))
        return f"{self.word(way >> 1, value)} ({_DIRECTIONS[way & 1]})"


def explained(
    model: RiskModel | SignalModel | None,
    values: Values,
    word: Wording,
    themes: Indices | None = None,
) -> tuple[Floats | None, Reasons]:
    """Each row's risk, and the reasons for it.

    `themes` gives each column the one that speaks for it, so that no fact is given twice.
    """
    codes = np.full((len(values), _REASONS), _NONE)
    if model is None:
        return None, Reasons(codes, word)
    themes = np.arange(values.shape[1]) if themes is None else themes
    risks, step = np.empty(len(values)), _CHUNK_CELLS // values.shape[1]
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        risks[rows], effects = model.explain(part := values[rows])
        _find_reasons(part, part.view(np.uint32), effects, themes, codes[rows])
    return risks, Reasons(codes, word)


@kernel
def _find_reasons(
    values: Values,
    bits: NDArray[np.uint32],
    effects: NDArray[np.float32],
    themes: Indices,
    codes: NDArray[np.int64],
) -> None:
    """The columns that do most to put each risk above, or below, the usual one."""
    for row in range(len(values)):
        own, total, is_known = effects[row], 0.0, False
        for column in range(len(own)):
            total += own[column]
            is_known |= values[row, column] == values[row, column]
        for column in range(len(own)):
            if themes[column] != column:
                own[themes[column]] += own[column]
                own[column] = 0
        sign = 1 if total >= 0 else -1
        for rank in range(_REASONS if is_known else 0):
            best = -1
            for column in range(len(own)):
                if own[column] and (best < 0 or sign * own[column] > sign * own[best]):
                    best = column
            if best >= 0:
                codes[row, rank] = (2 * best + (own[best] > 0)) << 32 | bits[row, best]
                own[best] = 0


def table_wording(features: tuple[Feature, ...]) -> Wording:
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
        return f"{sentence(plain_words(feature.name))}: {text}"

    return word


def log_wording(horizon: int, has_amounts: bool) -> Wording:
    def word(column: int, value: float) -> str:
        shown = number(value)
        days = f"{shown} day{'s' * (value != 1)}"
        texts = {
            "recency": f"Last purchase {days} ago",
            "age": f"First purchase {days} ago",
            "purchase_days": f"Bought on {days} in all",
            "days_in_horizon": f"Bought on {shown} of the last {horizon} days",
            "total_spend": f"Spent {shown} in all" if has_amounts else "Size of purchases",
        }
        return texts[_MEASURE_NAMES[column]]

    return word
