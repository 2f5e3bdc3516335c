"""Shared-nearest-neighbour density peaks, as a scikit-learn estimator."""

from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.cluster.purtree.shared_neighbours import density_peaks
from kinfold.cluster.purtree.spaces import Coordinates, Matrix, MetricSpace

_LARGEST = 1e150


class SnnDensityPeaks(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters of any shape, grown from the peaks of a density of shared nearest neighbours.

    Nothing is random. Equal rows are one weighted point, and the order of the rows does not matter.

    Parameters
    ----------
    n_clusters : int, default=8
    n_neighbors : int, default=15
        The size of each point's neighbourhood, itself included.
    metric : {"euclidean", "precomputed"}, default="euclidean"
        With "precomputed", `fit` takes a square matrix of distances, and `predict` the distances
        from new points to the fitted ones.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    center_indices_ : ndarray of shape (n_clusters,)
        The row at each cluster's peak.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int = 15,
        metric: Literal["euclidean", "precomputed"] = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.metric = metric

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of X."""
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=2)
        if self.metric not in ("euclidean", "precomputed"):
            raise ValueError(f"metric must be 'euclidean' or 'precomputed', not {self.metric!r}.")
        values = self._validate(X, reset=True)

        space: MetricSpace
        if self.metric == "precomputed":
            rows, points = _distinct_in_matrix(values)
            space = Matrix(np.require(values, requirements=["C", "W"]), rows)
        else:
            _, rows, points = np.unique(values, axis=0, return_index=True, return_inverse=True)
            space = Coordinates(values[rows])
            self._tree = KDTree(space.points)
        if len(rows) < self.n_clusters:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the {len(rows)} distinct rows among "
                f"n_samples={len(values)}."
            )

        weights = np.bincount(points).astype(np.float64)
        labels, centres = density_peaks(space, weights, self.n_clusters, self.n_neighbors)
        self._rows = rows
        self.labels_ = labels[points]
        self.center_indices_ = rows[centres]
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """The cluster of the fitted point that is nearest to each row."""
        check_is_fitted(self)
        values = self._validate(X, reset=False)
        if self.metric == "precomputed":
            nearest = values[:, self._rows].argmin(axis=1)
        else:
            _, nearest = self._tree.query(values)
        return np.asarray(self.labels_[self._rows[nearest]])

    def _validate(self, X: ArrayLike, *, reset: bool) -> Floats:
        positive = self.metric == "precomputed"
        values: Floats = validate_data(
            self, X, reset=reset, dtype=np.float64, ensure_non_negative=positive
        )
        if max(values.max(), -values.min()) > _LARGEST:
            raise ValueError(f"Values beyond {_LARGEST:g} overflow when squared. Rescale X.")
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _distinct_in_matrix(matrix: Floats) -> tuple[Indices, Indices]:
    """One row for each set of points at distance 0, and which of these each row is."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"Precomputed distances must be square, not of shape {matrix.shape}.")
    if not np.allclose(matrix.diagonal(), 0, atol=1e-6 * matrix.max()):
        raise ValueError("Precomputed distances must be 0 on the diagonal; are they similarities?")
    _, groups = connected_components(csr_array(matrix == 0), directed=False)
    _, rows = np.unique(groups, return_index=True)
    # Ties between neighbours go to the earlier point, so the order must come from the distances.
    order = np.argsort([np.sort(matrix[row]).sum() for row in rows], kind="stable")
    return rows[order], np.argsort(order)[groups]
