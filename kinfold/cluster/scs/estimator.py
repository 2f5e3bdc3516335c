"""SC-S: spectral clustering on a symmetry-favoured neighbour graph under the S-distance."""

from numbers import Integral
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from kinfold.cluster.kernel import serial_blas
from kinfold.cluster.landmarks import Floats, Labels, hash_rows
from kinfold.cluster.scs.centres import ward_partition
from kinfold.cluster.scs.cuts import neighbors_that_fit, spectral_graph
from kinfold.cluster.scs.placement import Placement, s_landmarks, surest_placement
from kinfold.cluster.scs.scaling import ScalingName, fit_scaling
from kinfold.errors import InvalidInput

_FLOATS = [np.float64, np.float32]


class SDistanceSpectralClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Spectral clustering under the S-distance, in time and memory linear in the rows.

    The result does not depend on the order of the rows, and equal rows get equal labels.

    Parameters
    ----------
    n_clusters : int, default=6
    n_neighbors : int, default=20
        Neighbours of each point in the graph. Very small inputs use fewer.
    consolidate : bool, default=True
        Where the paper's cut is arbitrary or lopsided, find many small groups and merge them
        by Ward's criterion. False always keeps the paper's cut.
    scaling : {"range", "paper"}, default="range"
        How columns are made positive: each mapped onto 0.5–1.5, or, as in the paper, shifted to
        a minimum of 0.001 unless positive already.
    n_landmarks : int or None, default=2000
        How many distinct rows are clustered; the others follow their nearest landmarks, or the
        nearest centre where that is surer. None clusters them all, in quadratic time.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    landmark_indices_ : ndarray of shape (n_landmarks,)
        The rows that were clustered.
    eigenvalues_ : ndarray
        The smallest eigenvalues of their graph's normalised Laplacian, rising.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        n_clusters: int = 6,
        *,
        n_neighbors: int = 20,
        consolidate: bool = True,
        scaling: ScalingName = "range",
        n_landmarks: int | None = 2000,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.consolidate = consolidate
        self.scaling = scaling
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Cluster the rows of `X`, a finite array of shape (n_samples, n_features)."""
        self._check_parameters()
        values = validate_data(self, X, dtype=_FLOATS)
        seed = int(check_random_state(self.random_state).randint(2**31))
        self._scaling = fit_scaling(values, self.scaling)
        to_points = self._scaling.apply

        rows, weights = s_landmarks(values, hash_rows(values, seed), to_points, self.n_landmarks)
        if len(rows) < self.n_clusters:
            raise InvalidInput(
                "too_many_clusters",
                f"n_clusters={self.n_clusters} needs as many distinct rows, but among "
                f"n_samples={len(values)} there are {len(rows)}. Ask for fewer clusters.",
            )
        points = to_points(values[rows])
        with serial_blas():
            labels, self.eigenvalues_ = self._cluster(points, weights, seed)
        self.landmark_indices_ = rows
        sampled = len(rows) == self.n_landmarks and weights.sum() > 2 * len(rows)
        if self.consolidate and sampled:
            self._placement = surest_placement(points, weights, labels)
        else:
            self._placement = Placement(points, labels)
        self.labels_ = self._placement.label(values, to_points)
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """The cluster of each row of `X`. A fitted row gets its label in `labels_`."""
        check_is_fitted(self)
        values = validate_data(self, X, dtype=_FLOATS, reset=False)
        return self._placement.label(values, self._scaling.apply)

    def _cluster(self, points: Floats, weights: Floats, seed: int) -> tuple[Labels, Floats]:
        count = self.n_clusters
        if len(points) == 1:
            return np.zeros(1, np.int32), np.zeros(1)
        n_neighbors = self.n_neighbors
        if self.consolidate:
            n_neighbors = neighbors_that_fit(n_neighbors, len(points), count)
        graph = spectral_graph(points, weights, n_neighbors, count + 1, seed)
        labels = graph.sound_cut(count) if self.consolidate else graph.cut(count)
        if labels is None:
            groups = graph.small_groups(count)
            # Between near points, the S-distance is the Euclidean one between their logarithms.
            partition = ward_partition(np.log(points), weights, groups)
            while len(partition) > count:
                partition.merge()
            partition.settle()
            labels = partition.labels[groups]
        return labels, graph.spectrum.values

    def _check_parameters(self) -> None:
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        check_scalar(self.consolidate, "consolidate", (bool, np.bool_))
        if self.n_landmarks is not None:
            check_scalar(self.n_landmarks, "n_landmarks", Integral, min_val=self.n_clusters)
        if self.scaling not in get_args(ScalingName):
            raise InvalidInput(
                "unknown_scaling", f"scaling must be 'range' or 'paper', not {self.scaling!r}."
            )
