"""Snn-PurTreeClust, as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, Self

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from kinfold.cluster.kernel import serial_blas
from kinfold.cluster.landmarks import Labels
from kinfold.cluster.purtree.distance import read_purchases
from kinfold.cluster.purtree.fitting import choose_landmarks, fit_clusters
from kinfold.cluster.purtree.index import weigh_levels


class SnnPurTreeClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters of customers who buy from the same parts of a product hierarchy.

    `fit` and `predict` take a pandas or polars frame with one row per purchase. Its first column
    is the customer; the others are the product's path, from the top level down.

    Parameters
    ----------
    n_clusters : int, default=8
    n_neighbors : int, default=28
        The size of each tree's neighbourhood, itself included.
    gamma : float, default=0.5
        The weight of each level relative to the one above, from 0 to `math.inf`.
    consolidate : bool, default=True
        Find many small groups and merge them into clusters of usable sizes. False runs the
        algorithm as published, which tends to put most real customers in one cluster.
    n_landmarks : int or None, default=1500
        How many distinct trees are clustered; they place the others. None takes them all, in
        memory that grows with the square of their number.
    random_state : int, RandomState or None, default=0
        Chooses the landmarks, and breaks ties.

    Attributes
    ----------
    customers_ : ndarray of shape (n_customers,)
        In order of first appearance.
    labels_ : ndarray of shape (n_customers,)
        0 is the largest cluster.
    n_levels_ : int
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_neighbors: int = 28,
        gamma: float = 0.5,
        consolidate: bool = True,
        n_landmarks: int | None = 1500,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.consolidate = consolidate
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster the customers in the purchases X."""
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=2)
        check_scalar(self.gamma, "gamma", Real, min_val=0)
        if self.n_landmarks is not None:
            check_scalar(self.n_landmarks, "n_landmarks", Integral, min_val=self.n_clusters)
        seed = int(check_random_state(self.random_state).randint(2**31))

        customers, forest = read_purchases(X)
        if len(customers) == len(X):
            raise ValueError(
                "No customer has more than one row, so the first column seems to hold row or "
                "order ids. Put the customer first, followed by the product's path."
            )
        level_weights = weigh_levels(self.gamma, forest.height)
        landmarks = choose_landmarks(forest, level_weights, self.n_landmarks, seed)
        if len(landmarks.rows) < self.n_clusters:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the {len(landmarks.rows)} distinct "
                f"purchase trees of these {len(forest)} customers."
            )
        with serial_blas():
            self._clusters, self.labels_ = fit_clusters(
                forest, landmarks, self.n_clusters, self.n_neighbors, self.consolidate
            )
        self.customers_ = customers
        self.n_levels_ = forest.height
        return self

    def predict(self, X: Any) -> Labels:
        """The cluster of each customer in the purchases X, in order of first appearance.

        A product that the fit has not seen still counts through the levels above it.
        """
        check_is_fitted(self)
        _, forest = read_purchases(X)
        if forest.height != self.n_levels_:
            raise ValueError(
                f"X has {forest.height} levels after its customer column, but the fitted "
                f"purchases had {self.n_levels_}."
            )
        return self._clusters.assign(forest)
