"""Gradient-boosted trees, one sequence per fold, stopped together by their held-out loss."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.forecast.learner.kernels import BINS, DEPTH, add_effects, grow_tree
from kinfold.analysis.forecast.learner.losses import Loss
from kinfold.cluster.kernel import CORES
from kinfold.cluster.landmarks import Floats

_RATE = 0.2
_LEAST_CURVATURE = 0.2
_COLUMN_SHARE = 0.75
_MOST_COLUMNS = 48
_ROUND = 10
_MOST_TREES = 200
_MANY_LEVELS = 10

NO_EFFECTS = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class BoostedTrees:
    """Every fold's trees. The first axis is the fold."""

    ranks: NDArray[np.uint8]  # (fold, column, bin): categories in the order of their churn rates
    features: NDArray[np.uint16]  # (fold, tree, node)
    thresholds: NDArray[np.uint8]
    steps: NDArray[np.float32]

    def add(
        self,
        bins: NDArray[np.uint8],
        folds: NDArray[np.uint8],
        linear: NDArray[np.float32],
        scores: Floats,
        effects: NDArray[np.float32] = NO_EFFECTS,
    ) -> None:
        """Add each row's fold's trees and linear terms to `scores`, and note each column's part."""
        trees = self.ranks, self.features, self.thresholds, self.steps
        add_effects(bins, folds, linear, *trees, scores, effects)


def boost(
    bins: NDArray[np.uint8],
    categorical: NDArray[np.bool_],
    loss: Loss,
    folds: NDArray[np.uint8],
    n_folds: int,
    seed: int,
) -> tuple[BoostedTrees, Floats, Floats]:
    """The trees, each fold's starting score, and each row's held-out score."""
    boosters = [
        _Booster(bins, categorical, loss, folds == fold, np.random.default_rng([seed, fold]))
        for fold in range(n_folds)
    ]
    held_out, trees, least_loss = np.empty(len(bins)), 0, np.inf
    with ThreadPoolExecutor(CORES) as pool:
        for first in range(0, _MOST_TREES, _ROUND):
            scores = np.empty(len(bins))
            for fold, part in enumerate(pool.map(_Booster.grow, boosters, [first] * n_folds)):
                scores[folds == fold] = part
            if (total := loss.total(scores)) >= least_loss:
                break
            held_out, trees, least_loss = scores, first + _ROUND, total
    forest = BoostedTrees(
        np.stack([booster.ranks for booster in boosters]),
        np.stack([booster.features[:trees] for booster in boosters]),
        np.stack([booster.thresholds[:trees] for booster in boosters]),
        np.stack([booster.steps[:trees] for booster in boosters]),
    )
    return forest, np.array([booster.start for booster in boosters]), held_out


class _Booster:
    """One fold's trees. Its training rows come first and its held-out rows follow."""

    def __init__(
        self,
        bins: NDArray[np.uint8],
        categorical: NDArray[np.bool_],
        loss: Loss,
        held_out: NDArray[np.bool_],
        random: np.random.Generator,
    ) -> None:
        self.random = random
        self.loss = loss.of_rows(~held_out)
        self.start, outcome = self.loss.start(), self.loss.outcome
        self.bins = np.concatenate([bins[~held_out], bins[held_out]])
        self.widths = self.bins.max(axis=0).astype(np.int64) + 1
        self.ranks = np.tile(np.arange(BINS, dtype=np.uint8), (bins.shape[1], 1))
        for column in np.flatnonzero(categorical & (self.widths > 3)):
            width, levels = self.widths[column], self.bins[: len(outcome), column]
            self.ranks[column, :width] = _ranks_by_rate(levels, outcome, width)
            self.bins[:, column] = self.ranks[column].take(self.bins[:, column])
        self.scores = np.full(len(bins), self.start, np.float32)
        self.features = np.zeros((_MOST_TREES, 1 << DEPTH), np.uint16)
        self.thresholds = np.zeros((_MOST_TREES, 1 << DEPTH), np.uint8)
        self.steps = np.zeros((_MOST_TREES, 2 << DEPTH), np.float32)

    def grow(self, first: int) -> NDArray[np.float32]:
        """Add a round of trees, and return the scores of the held-out rows."""
        trained, width = len(self.loss.outcome), self.bins.shape[1]
        drawn = min(max(round(_COLUMN_SHARE * width), 4), width, _MOST_COLUMNS)
        leaves = np.empty(len(self.bins), np.uint8)
        for tree in range(first, first + _ROUND):
            grow_tree(
                self.bins,
                self.widths,
                np.sort(self.random.permutation(width)[:drawn]).astype(np.uint16),
                *self.loss.descent(self.scores[:trained]),
                self.loss.ridge,
                _LEAST_CURVATURE,
                self.features[tree],
                self.thresholds[tree],
                self.steps[tree],
                leaves,
            )
            self.steps[tree] *= _RATE
            self.scores += self.steps[tree].take(leaves)
        return self.scores[trained:]


def _ranks_by_rate(
    levels: NDArray[np.uint8], outcome: NDArray[np.floating], width: int
) -> NDArray[np.intp]:
    """A category's levels in order of their churn rates; all equal if they are many and alike.

    Among many levels that differ by chance alone, that order is noise which the trees would learn.
    """
    rate = (outcome.sum(dtype=np.float64) + 0.5) / (len(outcome) + 1)
    left, count = np.bincount(levels, outcome, width), np.bincount(levels, None, width)
    freedom = np.count_nonzero(count) - 1
    chi_square = (np.square(left - count * rate) / np.maximum(count, 1)).sum() / (rate * (1 - rate))
    if freedom >= _MANY_LEVELS and chi_square < freedom + 3 * np.sqrt(2 * freedom):
        return np.zeros(width, np.intp)
    return np.argsort(np.argsort((left + 20 * rate) / (count + 20), kind="stable"))
