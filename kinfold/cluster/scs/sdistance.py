"""The S-distance, d²(p, q) = Σ ln((p + q) / 2√(pq)), and nearest neighbours under it.

Both kernels multiply the terms and take one logarithm per pair at most, so that their inner loops
vectorise. They work in float64: close neighbours differ in digits that float32 does not have.
"""

import numpy as np
from numpy.typing import ArrayLike

from kinfold.cluster.kernel import in_slices, kernel
from kinfold.cluster.landmarks import Floats, Indices, keep_smallest
from kinfold.errors import InvalidInput

_GROUP = 4  # dimensions multiplied in one pass over the landmarks
_TERMS_PER_THREAD = 20_000_000


def s_distance(X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
    """The S-distances between the rows of `X` (n, d) and those of `Y` (m, d), or of `X` itself.

    Every value must be finite and strictly positive. Returns an (n, m) matrix.
    """
    left = _positive_matrix(X)
    right = left if Y is None else _positive_matrix(Y)
    if left.shape[1] != right.shape[1]:
        raise InvalidInput(
            "shape_mismatch",
            f"X has {left.shape[1]} columns and Y has {right.shape[1]}. Give both the same ones.",
        )
    roots, columns = np.sqrt(left), np.sqrt(right.T, order="C")
    distances = np.empty((len(left), len(right)))
    in_slices(
        lambda start, stop: _fill_distances(roots[start:stop], columns, distances[start:stop]),
        len(left),
        _rows_per_thread(right),
    )
    return distances


def _positive_matrix(values: ArrayLike) -> Floats:
    matrix = np.ascontiguousarray(values, np.float64)
    if matrix.ndim != 2:
        raise InvalidInput("not_a_matrix", "Give a two-dimensional array, with one point per row.")
    if not (np.isfinite(matrix) & (matrix > 0)).all():
        raise InvalidInput(
            "not_positive",
            "The S-distance needs finite, strictly positive values. Shift the columns above zero.",
        )
    return matrix


def _rows_per_thread(others: Floats) -> int:
    return _TERMS_PER_THREAD // max(others.size, 1) + 1


@kernel
def _fill_distances(roots: Floats, columns: Floats, distances: Floats) -> None:
    """Each term is 1 + (√p − √q)² / 2√(pq). Carrying the product less one keeps small d exact."""
    inverses = np.empty_like(columns)
    for axis in range(columns.shape[0]):
        for other in range(columns.shape[1]):
            inverses[axis, other] = 1 / columns[axis, other]
    for row in range(roots.shape[0]):
        excess = distances[row]
        for other in range(len(excess)):
            excess[other] = 0
        for axis in range(roots.shape[1]):
            root = roots[row, axis]
            inverse = 1 / root
            for other in range(len(excess)):
                gap = root - columns[axis, other]
                term = 0.5 * ((gap * inverse) * (gap * inverses[axis, other]))
                excess[other] += term + term * excess[other]
        for other in range(len(excess)):
            square = np.log1p(excess[other])
            if not square < np.inf:  # the product overflowed
                square = 0.0
                for axis in range(roots.shape[1]):
                    spread = abs(np.log(roots[row, axis]) - np.log(columns[axis, other]))
                    square += spread + np.log(0.5 + 0.5 * np.exp(-2 * spread))
            excess[other] = np.sqrt(square)


class NeighborSearch:
    """Exact nearest neighbours among fixed, strictly positive points, in memory linear in them."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        padding = -points.shape[1] % _GROUP
        self._columns = np.vstack([points.T, np.full((padding, len(points)), 0.5)]).copy(order="C")
        grouped = self._columns.reshape(-1, _GROUP, len(points))
        with np.errstate(all="ignore"):
            self._norms = 1 / np.sqrt(2 * grouped).prod(axis=1)

    def nearest(self, queries: Floats, count: int) -> tuple[Indices, Floats]:
        """The places of each query's `count` nearest points and their distances, nearest first."""
        count = min(count, len(self._points))
        padded = np.full((len(queries), len(self._columns)), 0.5)
        padded[:, : queries.shape[1]] = queries
        places = np.empty((len(queries), count), np.intp)
        products = np.empty((len(queries), count))
        in_slices(
            lambda start, stop: _fill_nearest(
                padded[start:stop],
                self._columns,
                self._norms,
                places[start:stop],
                products[start:stop],
            ),
            len(queries),
            _rows_per_thread(self._points),
        )
        distances = np.sqrt(np.log(np.maximum(products, 1)))
        # Rows of very many dimensions or magnitudes overflow the product.
        for row in np.flatnonzero(~np.isfinite(distances[:, -1])):
            exact = s_distance(queries[row : row + 1], self._points)[0]
            keep_smallest(exact, places[row], distances[row])
        return places, distances


@kernel
def _fill_nearest(
    queries: Floats, columns: Floats, norms: Floats, places: Indices, products: Floats
) -> None:
    """exp(d²) = Π (p + q) / √(2p) / √(2q), with the divisors of four dimensions applied at once.

    Two queries share each pass over the points, whose reading takes most of the time.
    """
    firsts, seconds = np.empty(columns.shape[1]), np.empty(columns.shape[1])
    for first in range(0, len(queries), 2):
        second = min(first + 1, len(queries) - 1)
        firsts[:], seconds[:] = 1, 1
        for group in range(len(norms)):
            axis = _GROUP * group
            a, b, c, d = queries[first, axis : axis + _GROUP]
            e, f, g, h = queries[second, axis : axis + _GROUP]
            own, next_own = 0.25 / np.sqrt((a * b) * (c * d)), 0.25 / np.sqrt((e * f) * (g * h))
            for other in range(len(firsts)):
                w, x = columns[axis, other], columns[axis + 1, other]
                y, z, norm = columns[axis + 2, other], columns[axis + 3, other], norms[group, other]
                firsts[other] *= ((a + w) * (b + x)) * ((c + y) * (d + z)) * (own * norm)
                seconds[other] *= ((e + w) * (f + x)) * ((g + y) * (h + z)) * (next_own * norm)
        keep_smallest(firsts, places[first], products[first])
        keep_smallest(seconds, places[second], products[second])
