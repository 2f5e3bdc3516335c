"""From the two models' held-out log odds to one calibrated figure."""

import numpy as np

from kinfold.analysis.forecast.learner.logistic import newton
from kinfold.cluster.landmarks import Floats

_FREE = 1e-2  # a ridge that only keeps the equations solvable
_KNOTS = (0.25, 0.5, 0.7, 0.8, 0.9)
_STIFFNESS = 10.0
_LEAST_SLOPE = 0.2
_FAR = 100.0


def blend(design: Floats, outcome: Floats) -> Floats:
    """Weights for a column of ones and the models. A negative one would fit the folds' noise."""
    ridge, used = np.array([_FREE, 1, 1]), np.ones(3, bool)
    while True:
        weights = np.zeros(3)
        weights[used] = newton(design[:, used], outcome, ridge[used], weights[used])
        if weights[1:].min() >= 0:
            return weights
        used[1 + weights[1:].argmin()] = False


def fit_curve(log_odds: Floats, outcome: Floats) -> Floats:
    """The corners (x, y) of a rising broken line that mends the log odds without reordering them.

    One slope cannot fit, say, a floor of churn that no column explains.
    """
    knots = np.unique(np.r_[-_FAR, np.quantile(log_odds, _KNOTS), _FAR])
    pieces = np.clip(log_odds[:, None], knots[:-1], knots[1:])
    design = np.column_stack([np.ones(len(outcome)), log_odds, pieces - pieces.mean(axis=0)])
    ridge = np.r_[_FREE, _FREE, np.full(len(knots) - 1, _STIFFNESS)]
    weights = newton(design, outcome, ridge, np.eye(len(ridge))[1])
    slopes = np.maximum(weights[1] + weights[2:], _LEAST_SLOPE)

    # Raising a slope moves the level, which is then fitted again.
    heights = np.r_[0, np.cumsum(slopes * np.diff(knots))]
    heights -= np.interp(np.median(log_odds), knots, heights)
    design = np.column_stack([design[:, 0], np.interp(log_odds, knots, heights)])
    offset, scale = newton(design, outcome, ridge[:2], np.array([np.median(log_odds), 1]))
    return np.array([knots, offset + max(scale, 0) * heights])
