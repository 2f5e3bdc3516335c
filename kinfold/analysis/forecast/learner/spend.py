"""What a customer will spend, as a multiple of what their own habits project."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.analysis.forecast.learner.binning import fit_edges, to_bins
from kinfold.analysis.forecast.learner.boosting import BoostedTrees, boost
from kinfold.analysis.forecast.learner.kernels import BINS
from kinfold.analysis.forecast.learner.losses import TweedieLoss
from kinfold.analysis.forecast.learner.model import FOLDS
from kinfold.cluster.kernel import in_slices
from kinfold.cluster.landmarks import Floats


@dataclass(frozen=True)
class SpendModel:
    """The mean of five folds' trees, which give the log of the multiple."""

    projection: int  # its column
    least: float  # that anybody is projected to spend, so that a multiple can lift it
    edges: Values
    start: float
    trees: BoostedTrees
    carry_over: float = 1.0  # what the same customers spend in a horizon, over the one before

    def predict(self, values: Values) -> Floats:
        """NaN where nothing is projected."""
        scores = np.zeros(len(values))
        no_terms = np.zeros((FOLDS, values.shape[1], BINS), np.float32)

        def fill(start: int, stop: int) -> None:
            bins = to_bins(values[start:stop], self.edges)
            for fold in range(FOLDS):
                folds = np.full(len(bins), fold, np.uint8)
                self.trees.add(bins, folds, no_terms, scores[start:stop])

        in_slices(fill, len(values), at_least=2_000)
        projected = np.maximum(values[:, self.projection], self.least, dtype=np.float64)
        return np.asarray(projected * np.exp(self.start + scores / FOLDS))


def fit_spend(
    values: Values, projection: int, spent: Floats, owners: NDArray[np.intp], seed: int
) -> SpendModel:
    """`owners` numbers the customers, so that each stays in one fold."""
    spent = spent.clip(min=0)
    least = float(np.median(spent[spent > 0])) / 50
    projected = np.maximum(values[:, projection], least, dtype=np.float64)
    # With these weights, the loss of the multiples is that of the amounts.
    loss = TweedieLoss(spent / projected, np.sqrt(projected) / np.sqrt(projected).mean())
    edges, no_categories = fit_edges(values), np.zeros(values.shape[1], bool)
    folds = (owners % FOLDS).astype(np.uint8)
    trees, starts, _ = boost(to_bins(values, edges), no_categories, loss, folds, FOLDS, seed)
    return SpendModel(projection, least, edges, float(starts.mean()), trees)
