"""The two questions that density peaks ask of distinct points, from coordinates or a matrix."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from kinfold.cluster.kernel import CORES, kernel
from kinfold.cluster.landmarks import Floats, Indices, keep_smallest

Neighbours = tuple[Indices, Floats]


class MetricSpace(Protocol):
    """Points, numbered from 0."""

    def distances(self, rows: Indices) -> Floats:
        """Shape (rows, all points)."""

    def nearest(self, rows: Indices, among: Indices, k: int) -> Neighbours:
        """For each row, its k nearest as positions in `among`, nearest first, and how far."""


@dataclass(frozen=True)
class Coordinates:
    """Euclidean points. No matrix of all pairs is ever formed."""

    points: Floats

    def distances(self, rows: Indices) -> Floats:
        return np.asarray(cdist(self.points[rows], self.points))

    def nearest(self, rows: Indices, among: Indices, k: int) -> Neighbours:
        tree = KDTree(self.points[among])
        distances, places = tree.query(self.points[rows], range(1, k + 1), workers=CORES)
        return places, distances


@dataclass(frozen=True)
class Matrix:
    """Some or all of the points of a matrix of distances."""

    matrix: Floats
    points: Indices

    def distances(self, rows: Indices) -> Floats:
        return self.matrix[np.ix_(self.points[rows], self.points)]

    def nearest(self, rows: Indices, among: Indices, k: int) -> Neighbours:
        return nearest_columns(self.matrix, self.points[rows], self.points[among], k)


def nearest_columns(matrix: Floats, rows: Indices, columns: Indices, k: int) -> Neighbours:
    """For each of `rows`, where in `columns` its k smallest cells are, and what they hold."""
    places, distances = np.empty((len(rows), k), np.intp), np.empty((len(rows), k))
    _nearest_columns(matrix, rows, columns, places, distances)
    return places, distances


@kernel
def _nearest_columns(
    matrix: Floats, rows: Indices, columns: Indices, places: Indices, distances: NDArray[np.float64]
) -> None:
    cells = np.empty(len(columns))
    for at in range(len(rows)):
        row = matrix[rows[at]]
        for column in range(len(columns)):
            cells[column] = row[np.uint64(columns[column])]
        keep_smallest(cells, places[at], distances[at])
