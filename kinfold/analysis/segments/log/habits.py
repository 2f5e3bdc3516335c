"""How churn risk and value steer a log's segments: one coordinate each, beside the tastes.

The risk model is refitted every month, and has seen the horizon that segments are judged on. So
the coordinate is a linear copy of it, from recency, frequency and the like, which stays put.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kinfold.analysis.features import Encoder, Feature, Values
from kinfold.analysis.forecast.learner.logistic import sigmoid
from kinfold.analysis.segments.contract import Subjects
from kinfold.analysis.segments.table.space import FeatureSpace, fit_space
from kinfold.analysis.segments.table.steering import risk_positions
from kinfold.cluster.landmarks import Floats, Indices

_RIDGE = 1e-4
_SUREST = 0.001  # no risk counts as nearer than this to 0 or 1


@dataclass(frozen=True)
class Habits:
    """From a customer's features to their risk and their value, as multiples of a spread."""

    features: tuple[tuple[str, Any], ...]  # name and kind
    space: FeatureSpace
    slopes: Floats  # (coordinate of `space` and a constant, 2): to log odds, and to value
    scales: Floats  # (2,): 0 for what does not steer

    def points(self, subjects: Subjects) -> Floats:
        """Shape (customers, 2). A feature that is no longer given counts as typical."""
        values = subjects.in_columns_of(Encoder(tuple(Feature(*it) for it in self.features)))
        return _positions(_design(self.space, values), self.slopes) * self.scales


def fit_habits(
    subjects: Subjects, rows: Indices, risk: Floats | None, risk_weight: float, value_weight: float
) -> Habits:
    """Fit on these rows and their risks. The weights become the coordinates' spreads."""
    features, values = subjects.encoder.features, subjects.values[rows]
    space = fit_space(features, values, np.ones(len(rows)), "quantile")
    design = _design(space, values)
    slopes = np.zeros((design.shape[1], 2))
    if risk is not None:
        chances = risk.clip(_SUREST, 1 - _SUREST)
        square = design.T @ design / len(rows) + _RIDGE * np.eye(design.shape[1])
        slopes[:, 0] = np.linalg.solve(square, np.log(chances / (1 - chances)) @ design / len(rows))
    for place, axis in enumerate(space.numbers):
        slopes[place, 1] = features[axis.column].name == "spend"
    spreads = _positions(design, slopes).std(axis=0)
    scales = np.where(spreads > 1e-9, [risk_weight, value_weight] / np.maximum(spreads, 1e-9), 0)
    return Habits(tuple((one.name, one.kind) for one in features), space, slopes, scales)


def _design(space: FeatureSpace, values: Values) -> Floats:
    return np.column_stack([np.log(space.points(values)), np.ones(len(values))])


def _positions(design: Floats, slopes: Floats) -> Floats:
    log_odds, value = (design @ slopes).T
    return np.column_stack([risk_positions(sigmoid(log_odds)), value])
