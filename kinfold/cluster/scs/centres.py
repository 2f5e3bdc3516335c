"""Groups of weighted points in Euclidean space, by their centres."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.cluster.partition import Partition

_MAX_STEPS = 30
_SETTLED = 0.002  # the share of points that may still be moving


@dataclass(frozen=True)
class Centres:
    """Centres, none without points, and the nearest one to each point."""

    centres: Floats
    labels: Labels


def centres_of(points: Floats, weights: Floats, labels: NDArray[np.integer]) -> Floats:
    """The weighted mean of each label's points; the origin for a label without any."""
    sizes = np.bincount(labels, weights)
    sums = np.zeros((len(sizes), points.shape[1]))
    _add_up(np.ascontiguousarray(points), weights, labels.astype(np.int32, copy=False), sums)
    return sums / np.maximum(sizes, 1e-300)[:, None]


@kernel
def _add_up(points: Floats, weights: Floats, labels: Labels, sums: Floats) -> None:
    for row in range(len(points)):
        _add_point(points, row, weights[row], sums, labels[row])


@kernel
def _add_point(points: Floats, row: int, weight: float, sums: Floats, label: int) -> None:
    for axis in range(points.shape[1]):
        sums[np.uint64(label), axis] += weight * points[np.uint64(row), axis]


def centre_costs(points: Floats, centres: Floats) -> Floats:
    """Shape (points, centres): squared distances, less each point's own squared length."""
    costs = points @ (-2 * centres.T)
    costs += np.square(centres).sum(axis=1)
    return costs


def nearest_centres(points: Floats, centres: Floats) -> Labels:
    """Quickest for points in Fortran order."""
    return _nearest(np.ascontiguousarray(points.T), np.ascontiguousarray(centres))


@kernel
def _nearest(by_axis: Floats, centres: Floats) -> Labels:
    """With so few centres, this is quicker than a product of matrices."""
    width, size = by_axis.shape
    labels, least, costs = np.zeros(size, np.int32), np.full(size, np.inf), np.empty(size)
    for label, centre in enumerate(centres):
        costs[:] = np.square(centre).sum() / 2
        for axis in range(0, width - 3, 4):
            a, b, c, d = centre[axis], centre[axis + 1], centre[axis + 2], centre[axis + 3]
            for row in range(size):
                front = a * by_axis[axis, row] + b * by_axis[axis + 1, row]
                costs[row] -= front + (c * by_axis[axis + 2, row] + d * by_axis[axis + 3, row])
        for axis in range(width - width % 4, width):
            a = centre[axis]
            for row in range(size):
                costs[row] -= a * by_axis[axis, row]
        for row in range(size):
            cost, lowest, held = costs[row], least[row], labels[row]
            labels[row], least[row] = np.int32(label) if cost < lowest else held, min(cost, lowest)
    return labels


def settle_centres(
    points: Floats, weights: Floats, centres: Floats, bounds: tuple[float, float] = (0, 1)
) -> Centres:
    """Lloyd's steps from `centres`, stopping before one that takes a share further out of bounds.

    scikit-learn's KMeans has no such bounds, and takes longer to start than these problems do.
    """
    by_row, by_axis = np.ascontiguousarray(points), np.ascontiguousarray(points.T)
    for _ in range(_MAX_STEPS):
        labels = nearest_centres(by_axis.T, centres)
        if (sizes := np.bincount(labels, weights, len(centres))).all():
            start = np.ascontiguousarray(centres), labels, (float(bounds[0]), float(bounds[1]))
            return Centres(*_step_on(by_row, by_axis, weights, *start))
        centres = _reseeded(points, centres, int(sizes.argmin()))
    # There are fewer distinct points than centres.
    used, places = np.unique(nearest_centres(points, centres), return_inverse=True)
    return Centres(centres[used], places.astype(np.int32))


@kernel
def _step_on(
    points: Floats,
    by_axis: Floats,
    weights: Floats,
    centres: Floats,
    labels: Labels,
    bounds: tuple[float, float],
) -> tuple[Floats, Labels]:
    """From centres that all have points, and each point's nearest."""
    sums, sizes = np.zeros(centres.shape), _sizes(labels, weights, len(centres))
    _add_up(points, weights, labels, sums)
    fault = out_of_bounds(sizes / sizes.sum(), bounds)
    for _ in range(_MAX_STEPS - 1):
        means = sums / sizes.reshape(-1, 1)
        nearest, moved = _nearest(by_axis, means), 0
        sizes = _sizes(nearest, weights, len(centres))
        excess = out_of_bounds(sizes / sizes.sum(), bounds)
        if excess > fault or not sizes.all():
            break
        for row in range(len(points)):
            if nearest[row] != labels[row]:
                _add_point(points, row, weights[row], sums, nearest[row])
                _add_point(points, row, -weights[row], sums, labels[row])
                moved += 1
        centres, labels, fault = means, nearest, excess
        if moved / len(points) <= _SETTLED:
            break
    return centres, labels


@kernel
def _sizes(labels: Labels, weights: Floats, count: int) -> Floats:
    sizes = np.zeros(count)
    for row in range(len(labels)):
        sizes[labels[row]] += weights[row]
    return sizes


def spread_out(points: Floats, weights: Floats, count: int, random: np.random.Generator) -> Indices:
    """k-means++: points drawn in proportion to their squared distance from those drawn before."""
    chosen, lengths = np.empty(count, np.intp), np.square(points).sum(axis=1)
    gaps = np.ones(len(points))
    for slot in range(count):
        odds = np.cumsum(weights * np.maximum(gaps, 1e-12))
        chosen[slot] = np.searchsorted(odds, random.random() * odds[-1])
        to_last = lengths + lengths[chosen[slot]] - 2 * (points @ points[chosen[slot]])
        gaps = np.minimum(gaps, to_last) if slot else to_last
    return chosen


def variance_explained(points: Floats, weights: Floats, labels: Labels) -> float:
    """The share of the points' variance that lies between the groups."""
    return variance_explainer(points, weights)(labels)


def variance_explainer(points: Floats, weights: Floats) -> Callable[[Labels], float]:
    """`variance_explained`, for several labellings of the same points."""
    centred = np.subtract(points, weights @ points / weights.sum(), order="C")
    total = max(weights @ np.einsum("ij,ij->i", centred, centred), 1e-300)

    def share(labels: Labels) -> float:
        offsets = np.square(centres_of(centred, weights, labels)).sum(axis=1)
        return float(np.bincount(labels, weights) @ offsets / total)

    return share


@kernel
def out_of_bounds(shares: Floats, bounds: tuple[float, float]) -> float:
    """By how much, in all, the shares fall outside the smallest and the largest allowed."""
    excess = 0.0
    for share in shares:
        excess += max(bounds[0] - share, share - bounds[1], 0.0)
    return excess


def _reseeded(points: Floats, centres: Floats, empty: int) -> Floats:
    moved, costs = centres.copy(), centre_costs(points, centres)
    moved[empty] = points[(costs.min(axis=1) + np.square(points).sum(axis=1)).argmax()]
    return moved


def ward_partition(points: Floats, weights: Floats, groups: Labels) -> Partition:
    """Each group alone, ready to be merged. On squared distances, W is Ward's criterion."""
    centres = centres_of(points, weights, groups)
    alone = np.arange(len(centres), dtype=np.int32)
    sizes = np.bincount(groups, weights).astype(np.float64)
    return Partition(cdist(centres, centres, "sqeuclidean"), sizes, alone)
