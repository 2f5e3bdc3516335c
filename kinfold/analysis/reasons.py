"""The main reasons for each customer's risk, in words."""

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
from kinfold.cluster.landmarks import Floats
from kinfold.tables.dates import to_date

Wording = Callable[[int, float], str]  # from a column's place and a value

LOG_THEMES = tuple(COLUMN[theme] for theme in MEASURES.values())

_MEASURE_NAMES = tuple(MEASURES)
_REASONS = 3
_CHUNK_CELLS = 1 << 23
_DIRECTIONS = ("lowers risk", "raises risk")


@dataclass(frozen=True)
class Reasons:
    """Many customers share a reason, so each is worded once."""

    texts: list[str | None]
    places: NDArray[np.uint32]  # (customer, rank); a customer with few reasons points to a None

    def lists(self) -> list[list[str]]:
        return [[text for at in row if (text := self.texts[at])] for row in self.places.tolist()]

    def column(self) -> pl.Series:
        flat = pl.Series("reasons", self.texts, pl.String)[self.places.ravel()]
        return flat.reshape(self.places.shape).arr.to_list().list.drop_nulls()


def explained(
    model: RiskModel | SignalModel | None,
    values: Values,
    word: Wording,
    themes: tuple[int, ...] = (),
) -> tuple[Floats | None, Reasons]:
    """Each row's risk, and the reasons for it.

    `themes` gives each column the one that speaks for it, so that no fact is given twice.
    """
    if model is None:
        return None, Reasons([None], np.zeros((len(values), 1), np.uint32))
    risks, places = [], []
    texts: list[str | None] = []
    step = _CHUNK_CELLS // values.shape[1]
    for part in (values[start : start + step] for start in range(0, len(values), step)):
        risk, effects = model.explain(part)
        effects[np.isnan(part).all(axis=1)] = 0
        for column, theme in enumerate(themes):
            if column != theme:
                effects[:, theme] += effects[:, column]
                effects[:, column] = 0
        risks.append(risk)
        found = _main_reasons(part, effects, word)
        places.append(found.places + len(texts))
        texts += found.texts
    return np.concatenate(risks), Reasons(texts, np.concatenate(places))


def _main_reasons(values: Values, effects: NDArray[np.float32], word: Wording) -> Reasons:
    """The columns that do most to put each risk above, or below, the usual one."""
    pull = effects * np.where(effects.sum(axis=1, keepdims=True) >= 0, 1, -1).astype(np.float32)
    pull[effects == 0] = -np.inf
    columns = np.argsort(-pull, axis=1, kind="stable")[:, :_REASONS]
    rows = np.arange(len(values))[:, None]
    chosen = effects[rows, columns]
    codes = (columns * 2 + (chosen > 0)) << 32 | values[rows, columns].view(np.uint32)
    distinct, places = np.unique(np.where(chosen == 0, -1, codes), return_inverse=True)
    numbers = distinct.astype(np.uint32).view(np.float32).tolist()
    texts = [
        None if code < 0 else f"{word(code >> 33, value)} ({_DIRECTIONS[code >> 32 & 1]})"
        for code, value in zip(distinct.tolist(), numbers, strict=True)
    ]
    return Reasons(texts, places.astype(np.uint32).reshape(columns.shape))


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
