"""Whether later customers still resemble the fitted ones, column by column."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtrc

from kinfold.analysis.features import Values
from kinfold.analysis.results import ColumnDrift
from kinfold.cluster.landmarks import Floats
from kinfold.notices import Notice
from kinfold.tables.prepared import Purchases

LEAST_CUSTOMERS = 30
_LEAST_PSI = 0.1
_FALSE_ALARMS = 0.001  # per batch, over all its columns
_MANY_LINES = 0.05
_MOST_ROWS = 100_000


@dataclass(frozen=True)
class Spread:
    """How many customers fell in each range of a column. The last count is of blanks."""

    column: str
    edges: Values
    counts: NDArray[np.intp]


def measure_spread(column: str, values: Values, categorical: bool = False) -> Spread:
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
    return Spread(column, edges, _count(edges, values))


def find_drift(fitted: tuple[Spread, ...], columns: dict[str, Values]) -> list[ColumnDrift]:
    """The columns whose shift is both sizeable and beyond chance, the largest first."""
    drifted = []
    for spread in fitted:
        values = columns.get(spread.column)
        if values is None or len(values) < LEAST_CUSTOMERS:
            continue
        counts = np.stack([spread.counts, _count(spread.edges, np.sort(values))])
        psi, chance = _compare(counts[:, counts.any(axis=0)].astype(np.float64))
        if psi >= _LEAST_PSI and chance < _FALSE_ALARMS / len(fitted):
            drifted.append(ColumnDrift(column=spread.column, psi=round(psi, 3)))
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


def unseen_categories(purchases: Purchases, fitted: pl.DataFrame) -> list[Notice]:
    """A notice for each level above the products at which many lines have a new name."""
    paths, products = purchases.paths, purchases.lines.product
    assert paths is not None and products is not None
    lines, notices = np.bincount(products, minlength=paths.height), []
    for place, column in enumerate(paths.columns[:-1]):
        now, then = (frame.to_series(place).alias("level") for frame in (paths, fitted))
        unseen = lines * ~now.is_in(then.unique().implode()).to_numpy()
        if (count := int(unseen.sum())) >= _MANY_LINES * len(products):
            detail = (
                f"{count:,} lines have a {column!r} that the fitted log lacks, such as "
                f"{now[int(unseen.argmax())]!r}. It counts as new, and its buyers may move. If it "
                "was only renamed, check that its products are written as before."
            )
            notices.append(
                Notice(code="unseen_category", detail=detail, columns=[column], count=count)
            )
    return notices


def thinned(values: Values) -> Values:
    """Rows enough to measure a spread by, taken evenly from the whole file."""
    if len(values) <= _MOST_ROWS:
        return values
    # Not every nth row, which a file that repeats itself could fall in step with.
    return values[np.sort(np.random.default_rng(0).integers(len(values), size=_MOST_ROWS))]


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
