"""What a customer will spend, as a multiple of what their own habits project."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.analysis.forecast.learner.binning import fit_edges, to_bins
from kinfold.analysis.forecast.learner.boosting import BoostedTrees, boost
from kinfold.analysis.forecast.learner.folds import fold_of, plan_folds
from kinfold.analysis.forecast.learner.kernels import BINS
from kinfold.analysis.forecast.learner.losses import TweedieLoss
from kinfold.cluster.kernel import in_slices
from kinfold.cluster.landmarks import Floats

_TREES = 0.75  # their share of a forecast. Alone, they take one season's lessons into the next


class Projection(Protocol):
    """A frozen dataclass."""

    def __call__(self, values: Values, /) -> Floats:
        """Above 0."""

    def corrected(self, values: Values, expected: Floats, /) -> Floats:
        """`expected`, corrected by what only a customer's own past shows."""


@dataclass(frozen=True)
class SpendModel:
    """The mean of the folds' trees, which give the log of the multiple."""

    projection: Projection
    edges: Values
    start: float
    trees: BoostedTrees
    carry_over: float = 1.0  # what the same customers spend in a horizon, over the one before

    def predict(self, values: Values) -> Floats:
        """NaN where nothing is projected."""
        scores, projected = np.zeros(len(values)), self.projection(values)
        columns = _beside(values, projected)
        n_folds = len(self.trees.steps)
        no_terms = np.zeros((n_folds, columns.shape[1], BINS), np.float32)

        def fill(start: int, stop: int) -> None:
            bins = to_bins(columns[start:stop], self.edges)
            for fold in range(n_folds):
                folds = np.full(len(bins), fold, np.uint8)
                self.trees.add(bins, folds, no_terms, scores[start:stop])

        in_slices(fill, len(values), at_least=2_000)
        learnt = np.exp(scores / n_folds)
        # Those whom the trees have written off must not be lifted back towards their old spend.
        multiples = np.exp(self.start) * np.minimum(_TREES * learnt + 1 - _TREES, learnt / _TREES)
        return self.projection.corrected(values, projected * multiples)


def fit_spend(
    values: Values,
    projection: Projection,
    spent: Floats,
    owners: NDArray[np.intp],
    most_rows: int,
    seed: int,
) -> SpendModel:
    """`owners` numbers the customers, so that each stays in one fold."""
    n_folds, most_rows = plan_folds(most_rows, len(values) / most_rows)
    rows = np.linspace(0, len(values) - 1, min(most_rows, len(values))).round().astype(np.intp)
    values, spent = values[rows], spent[rows].clip(min=0)
    projected = projection(values)
    values = _beside(values, projected)
    # With these weights, the loss of the multiples is that of the amounts.
    loss = TweedieLoss(spent / projected, np.sqrt(projected) / np.sqrt(projected).mean())
    edges, no_categories = fit_edges(values), np.zeros(values.shape[1], bool)
    folds = fold_of(owners[rows], n_folds)
    trees, starts, _ = boost(to_bins(values, edges), no_categories, loss, folds, n_folds, seed)
    return SpendModel(projection, edges, float(starts.mean()), trees)


def _beside(values: Values, projected: Floats) -> Values:
    return np.column_stack([values, projected.astype(np.float32)])
