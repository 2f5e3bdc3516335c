"""Retention curves, by Kaplan and Meier: those who have not left yet count for as long as known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.results import RetentionPoint
from kinfold.cluster.landmarks import Indices, Labels
from kinfold.tables.values.billing import MONTH

_MONTHS = np.arange(1, 61)
_DAYS = np.ceil(_MONTHS * MONTH + 0.5).astype(np.int64)  # the most days in so many months
_LEAST_FOLLOWED = 10


@dataclass(frozen=True)
class Durations:
    """How long some customers stayed, in days."""

    customers: Indices
    durations: NDArray[np.int64]
    event_observed: NDArray[np.bool_]  # false for those who had not left by then
    entry: NDArray[np.int64]  # the age from which their leaving would have been recorded


def retention_curves(stays: Durations, labels: Labels) -> list[list[RetentionPoint]]:
    """For each label, a point a month for as long as ten of its customers were followed."""
    own, width = labels[stays.customers].astype(np.int64), int(_DAYS[-1]) + 2
    shape = int(labels.max()) + 1, width

    def count(days: NDArray[np.int64], weights: NDArray[np.bool_] | None = None) -> np.ndarray:
        cells = own * width + np.minimum(days, width - 1)
        return np.bincount(cells, weights, shape[0] * width).reshape(shape)

    ended, left = count(stays.durations), count(stays.durations, stays.event_observed)
    # Someone who enters at an age is followed from the day after; from signup, on that day too.
    entered = count(stays.entry + (stays.entry > 0))
    followed = entered.cumsum(axis=1) - ended.cumsum(axis=1) + ended
    retained = np.cumprod(1 - left / np.maximum(followed, 1), axis=1)
    curves = []
    for shares, counts in zip(retained[:, _DAYS], followed[:, _DAYS], strict=True):
        known = np.cumprod(counts >= _LEAST_FOLLOWED).astype(bool)
        points = zip(_MONTHS[known], _DAYS[known], shares[known], counts[known], strict=True)
        curves.append(
            [
                RetentionPoint(months=months, days=days, retained=round(share, 6), followed=count)
                for months, days, share, count in points
            ]
        )
    return curves
