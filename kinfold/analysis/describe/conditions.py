"""Things that are true or false of a customer, such as "low tenure", on a sample of customers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.describe.wording import counted, number, period
from kinfold.analysis.features import Values
from kinfold.cluster.landmarks import Floats, Hashes, Indices, Labels

Mask = NDArray[np.bool_]
# A shop's segment is named "<stage> <spend> <habit> who favour <product>, <other>".
Role = Literal["stage", "spend", "habit", "product", "other"]

MOST_MEMBERS = 0.6
_SAMPLE = 30_000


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
    unit: str = ""
    event: str | None = None  # such as "signed up", if the values are the days since then

    def median(self, sample: Sample, label: int | None = None) -> float:
        """In one segment, or overall."""
        part = slice(None) if label is None else sample.members[label]
        return float(quantiles(self.values[part], sample.weights[part], np.array([0.5]))[0])

    def amount(self, value: float) -> str:
        return counted(number(value), self.unit)

    def about(self, value: float) -> str:
        value = float(f"{value:.2g}") if abs(value) >= 10 else float(f"{value:.1g}")
        if self.event:
            return f"{self.event} about {counted(*period(value))} ago"
        if self.words.startswith("number of "):
            return f"about {counted(number(value), self.words[10:].removesuffix('s'))}"
        return f"{self.words} about {self.amount(value)}"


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
    role: Role = "other"
    appeal: float = 1  # less for what gives a reader less to act on, such as a blank
    needs: float = MOST_MEMBERS  # the share of a segment that it must be true of, to name it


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
