"""Whether later customers still resemble the fitted ones, column by column."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from kinfold.analysis.features import Encoder, Values
from kinfold.analysis.results import ColumnDrift
from kinfold.cluster.landmarks import Floats
from kinfold.notices import Notice

LEAST_CUSTOMERS = 30
_LEAST_PSI = 0.1
_FALSE_ALARMS = 0.001  # per batch, over all its columns


@dataclass(frozen=True)
class Histogram:
    """How many customers fell in each range of a column. The last count is of blanks."""

    column: str
    edges: Values
    counts: NDArray[np.intp]


def histograms_of(columns: dict[str, Values], encoder: Encoder) -> tuple[Histogram, ...]:
    """Of each column; by category where `encoder` says that it is one."""
    categories = {one.name for one in encoder.features if one.kind == "category"}
    return tuple(_histogram(name, it, name in categories) for name, it in columns.items())


def _histogram(column: str, values: Values, categorical: bool) -> Histogram:
    """By category, or by decile."""
    values = np.sort(values)
    known = values[~np.isnan(values)]
    if categorical or not len(known):
        edges = np.arange(known.max(initial=0) + 1, dtype=np.float32)
    else:
        edges = np.unique(known[np.arange(1, 10) * len(known) // 10])
        # A value that many share gets a range of its own, apart from the values below it.
        shared = np.searchsorted(known, edges, "right") - np.searchsorted(known, edges)
        below = np.nextafter(edges[shared > len(known) / 10], -np.inf, dtype=np.float32)
        edges = np.union1d(edges, below)
    return Histogram(column, edges, _count(edges, values))


def find_drift(fitted: tuple[Histogram, ...], columns: dict[str, Values]) -> list[ColumnDrift]:
    """The columns whose shift is both sizeable and beyond chance, the largest first."""
    drifted = []
    for histogram in fitted:
        values = columns.get(histogram.column)
        if values is None or len(values) < LEAST_CUSTOMERS:
            continue
        counts = np.stack([histogram.counts, _count(histogram.edges, np.sort(values))])
        psi, chance = _compare(counts[:, counts.any(axis=0)].astype(np.float64))
        if psi >= _LEAST_PSI and chance < _FALSE_ALARMS / len(fitted):
            drifted.append(ColumnDrift(column=histogram.column, psi=round(psi, 3)))
    return sorted(drifted, key=lambda drift: -drift.psi)


def drift_notices(drifted: list[ColumnDrift]) -> list[Notice]:
    if not drifted:
        return []
    names = [drift.column for drift in drifted]
    detail = (
        f"These customers no longer resemble the fitted ones in {', '.join(map(repr, names))}. "
        "Check for a change of units or of the export. If the change is real, segments and risks "
        "fitted before it may not hold."
    )
    return [Notice(code="drift", detail=detail, columns=names)]


def _count(edges: Values, ordered: Values) -> NDArray[np.intp]:
    ends = np.searchsorted(ordered, np.append(edges, np.float32(np.inf)), side="right")
    return np.diff(ends, prepend=0, append=len(ordered))


def _compare(counts: Floats) -> tuple[float, float]:
    """The population stability index, and the G-test's chance of such counts without a shift."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    g = 2 * (counts * np.log(np.maximum(counts, 1) / expected)).sum()
    before, after = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    psi = ((after - before) * np.log(after / before)).sum()
    return float(psi), float(chdtrc(max(counts.shape[1] - 1, 1), max(g, 0)))
