"""Things that are true or false of a customer, such as "low tenure", on a sample of customers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.describe.wording import (
    flag_phrase,
    is_answer,
    level_phrase,
    number,
    other_levels_phrase,
    plain_words,
    shortened,
    size_phrase,
)
from kinfold.analysis.features import OTHER, Feature, Values
from kinfold.cluster.landmarks import Floats, Hashes, Indices, Labels

Mask = NDArray[np.bool_]

_SAMPLE = 30_000
_MOST_COLUMNS = 40
_CUTS = np.array([0.03, 0.06, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5])
_BANDS = ((0.2, 0.6), (0.3, 0.7), (0.4, 0.8))


@dataclass(frozen=True)
class Sample:
    """Customers in order of segment, with small segments whole, and how many each stands for."""

    rows: Indices
    labels: Labels
    weights: Floats

    @cached_property
    def members(self) -> list[slice]:
        """Each segment's part of the sample."""
        ends = np.cumsum(np.bincount(self.labels)).tolist()
        return [slice(start, stop) for start, stop in zip([0, *ends], ends, strict=False)]


@dataclass(frozen=True, eq=False)
class Scale:
    """A number known of each sampled customer, and the words for it."""

    column: str
    values: Values
    words: str
    unit: str
    low: str
    middle: str | None
    high: str
    zero: str | None = None

    def median(self, sample: Sample, label: int | None = None) -> float:
        """In one segment, or overall."""
        part = slice(None) if label is None else sample.members[label]
        return float(quantiles(self.values[part], sample.weights[part], np.array([0.5]))[0])

    def amount(self, value: float) -> str:
        text = number(value)
        return f"{text} {self.unit}{'s' * (text != '1')}" if self.unit else text


@dataclass(frozen=True)
class Condition:
    """Two conditions tell the same fact when the topic of one begins with that of the other."""

    column: str
    topic: tuple[str, ...]
    phrase: str  # for a name
    claim: str  # follows a percentage in a trait
    holds: Mask
    scale: Scale | None = None
    is_tail: bool = False  # of the scale
    only_for: Mask | None = None  # the segments that it may describe
    leads: bool = False  # a name starts with such a condition if it can


def draw_sample(labels: Labels, hashes: Hashes) -> Sample:
    """The customers of lowest hash in each segment."""
    sizes = np.bincount(labels)
    quota = max(_SAMPLE // len(sizes), 200)
    likely = np.flatnonzero(hashes <= (np.minimum(2 * quota / sizes, 1) * 2.0**64)[labels])
    if len(np.unique(labels[likely])) < len(sizes):  # equal rows share a hash, and miss together
        likely = np.arange(len(labels))
    likely = likely[np.lexsort((hashes[likely], labels[likely]))]
    parts = np.split(likely, np.cumsum(np.bincount(labels[likely]))[:-1])
    rows = np.concatenate([part[:: -(-len(part) // quota)] for part in parts])
    return Sample(rows, labels[rows], (sizes / np.bincount(labels[rows]))[labels[rows]])


def quantiles(values: Values, weights: Floats, shares: Floats) -> Values:
    """Of the values that are known; NaN if none is."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.full(len(shares), np.nan, np.float32)
    reached = np.cumsum(weights[order])
    return np.asarray(values[order[np.searchsorted(reached, (shares - 1e-9) * reached[-1])]])


def scale_conditions(scale: Scale, sample: Sample) -> list[Condition]:
    """Low and high at several cuts, and the middle."""
    values, total = scale.values, sample.weights.sum()
    cuts = quantiles(values, sample.weights, np.r_[_CUTS, 1 - _CUTS, np.ravel(_BANDS)])
    # Round numbers that are printed exactly, so that a filter on them finds the same customers.
    span = np.float64(cuts.max()) - cuts.min()
    step = 10 ** np.floor(np.log10(np.minimum(np.abs(cuts), span) + 1e-30) - 1)
    cuts = np.array(
        [number(cut).replace(",", "") for cut in np.round(cuts / step) * step], np.float32
    )
    lows, highs, bands = np.split(cuts, [len(_CUTS), 2 * len(_CUTS)])
    conditions = []

    def add(phrase: str, amount: str, holds: Mask, is_tail: bool = True) -> None:
        if 0 < (share := sample.weights @ holds / total) <= 0.55:
            if share <= 0.12 and phrase.startswith(("low ", "high ")):
                phrase = f"very {phrase}"
            claim, topic = f"with {scale.words} {amount}", (scale.column,)
            conditions.append(Condition(scale.column, topic, phrase, claim, holds, scale, is_tail))

    zero = values == 0
    if scale.zero and zero.any() and not (values < 0).any():
        claim = f"with {scale.zero}"
        conditions.append(Condition(scale.column, (scale.column,), scale.zero, claim, zero))
        lows = lows[lows > 0]
    for cut in np.unique(lows):
        add(scale.low, f"up to {scale.amount(cut)}", values <= cut)
    for cut in np.unique(highs):
        add(scale.high, f"above {scale.amount(cut)}", values > cut)
    for low, high in bands.reshape(-1, 2):
        if scale.middle and low < high and (values < low).any() and (values > high).any():
            band = f"from {number(low)} to {scale.amount(high)}"
            add(scale.middle, band, (values >= low) & (values <= high), is_tail=False)
    return conditions


def table_conditions(
    features: tuple[Feature, ...], values: Values, sample: Sample
) -> list[Condition]:
    """The conditions on the columns that differ most between segments."""
    columns = np.ascontiguousarray(values[sample.rows].T)
    by_column = [_conditions(*pair, sample) for pair in zip(features, columns, strict=True)]
    if len(by_column) > _MOST_COLUMNS:
        by_column.sort(key=lambda conditions: -_separation(conditions, sample))
    return [condition for conditions in by_column[:_MOST_COLUMNS] for condition in conditions]


def _separation(conditions: list[Condition], sample: Sample) -> float:
    shares = ([one.holds[part].mean() for part in sample.members] for one in conditions)
    return max((float(np.ptp(share)) for share in shares), default=0)


def _conditions(feature: Feature, values: Values, sample: Sample) -> list[Condition]:
    name, words = feature.name, shortened(plain_words(feature.name))
    blank = np.isnan(values)
    distinct = np.unique(values[~blank])
    stated = [(f"no {words} given", blank)] if blank.any() else []
    scale = None
    if feature.kind == "category":
        levels = {code: feature.levels[int(code) - 1] for code in distinct if code != OTHER}
        for code, level in levels.items():
            stated.append((level_phrase(name, level), holds := values == code))
            if len(distinct) > 2 and holds.mean() >= 0.3 and not is_answer(level):
                rest = [levels.get(other) for other in distinct if other != code]
                stated.append((other_levels_phrase(name, level, rest), ~holds & ~blank))
    elif feature.kind == "date":
        age = f"time since {words}"
        scale = Scale(name, values, age, "day", f"recent {words}", None, f"old {words}")
    elif set(distinct[:3]) <= {0, 1}:
        stated += [(flag_phrase(name, bool(flag)), values == flag) for flag in distinct]
    elif len(distinct) <= 2:
        stated += [(f"{words} {value:g}", values == value) for value in distinct]
    else:
        phrases = (size_phrase(size, words) for size in ("low", "medium", "high", "zero"))
        scale = Scale(name, values, words, "", *phrases)
    conditions = [Condition(name, (name,), phrase, phrase, holds) for phrase, holds in stated]
    return conditions + (scale_conditions(scale, sample) if scale else [])
