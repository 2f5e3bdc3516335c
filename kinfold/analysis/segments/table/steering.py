"""How the churn risk shapes the space: which columns matter, and one coordinate of its own.

Risks are out of fold, so a customer's own outcome never moves them.
"""

import numpy as np

from kinfold.analysis.features import Feature, Values
from kinfold.analysis.segments.table.space import category_codes
from kinfold.cluster.landmarks import Floats, Indices

_BINS = 10
_LEAST_EMPHASIS = 0.15
_MOST_COLUMNS = 30


def risk_positions(risk: Floats) -> Floats:
    """Risk on the scale where its error is much the same throughout.

    A scale that stretches the lowest risks further has them split along the model's noise.
    """
    return np.asarray(np.arcsin(np.sqrt(risk.clip(0, 1))))


def column_emphasis(
    features: tuple[Feature, ...], values: Values, weights: Floats, risk: Floats
) -> Floats:
    """Each column's correlation ratio with the risk, relative to the best column's."""
    surplus = weights * (risk - np.average(risk, weights=weights))
    explained = np.empty(len(features))
    for index, (feature, column) in enumerate(zip(features, values.T, strict=True)):
        bins = category_codes(column) if feature.kind == "category" else _bins(column)
        sizes = np.bincount(bins, weights)
        explained[index] = (np.bincount(bins, surplus)[sizes > 0] ** 2 / sizes[sizes > 0]).sum()
    emphasis = np.maximum(np.sqrt(explained / max(explained.max(), 1e-300)), _LEAST_EMPHASIS)
    emphasis[np.argsort(-explained, kind="stable")[_MOST_COLUMNS:]] = 0
    return emphasis


def with_risk(points: Floats, weights: Floats, positions: Floats, risk_weight: float) -> Floats:
    """The points with one more coordinate, `risk_weight` times as spread as all the others."""
    spread = risk_weight * _spread(np.log(points), weights)
    centred = positions - np.average(positions, weights=weights)
    scaled = centred * spread / max(_spread(positions[:, None], weights), 1e-300)
    return np.column_stack([points, np.exp(np.clip(scaled, -30, 30))])


def _spread(points: Floats, weights: Floats) -> float:
    shares = weights / weights.sum()
    return float(np.sqrt((shares @ np.square(points - shares @ points)).sum()))


def _bins(column: Values) -> Indices:
    """Deciles. A value on an edge is a bin of its own, so a spike at zero is set apart."""
    known = np.sort(column[~np.isnan(column)])
    edges = np.unique(known[np.arange(len(known), step=len(known) // _BINS + 1)])
    bins = np.searchsorted(edges, column, "left") + np.searchsorted(edges, column, "right") + 1
    return np.where(np.isnan(column), 0, bins)
