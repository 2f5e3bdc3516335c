"""Density peaks by shared nearest neighbours (Liu, Wang and Yu), on distinct weighted points.

Γ(i) is the k points nearest to i, itself included, and SNN(i, j) = Γ(i) ∩ Γ(j).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinfold.cluster.kernel import kernel
from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.cluster.purtree.spaces import MetricSpace

# The paper widens neighbourhoods without limit; stopping here keeps memory linear.
WIDEST = 256
_BATCH = 32
_UNASSIGNED = -1


@dataclass(frozen=True)
class Neighbourhoods:
    """What each point knows of its k nearest. The matrices have shape (points, k)."""

    neighbours: Indices
    distances: Floats
    shared: NDArray[np.int32]  # |SNN| with each neighbour
    density: Floats  # ρ


def density_peaks(
    space: MetricSpace, weights: Floats, n_clusters: int, n_neighbors: int
) -> tuple[Labels, Indices]:
    """Each point's cluster, and each cluster's centre."""
    near = neighbourhoods(space, weights, n_neighbors)
    centres = find_centres(space, near, n_clusters)
    labels = np.full(len(weights), _UNASSIGNED, np.int32)
    labels[centres] = np.arange(n_clusters)
    _spread(near.neighbours, near.shared, centres, labels)
    _assign_the_rest(space, near.neighbours, labels, n_clusters)
    return labels, centres


def neighbourhoods(space: MetricSpace, weights: Floats, n_neighbors: int) -> Neighbourhoods:
    """Find each point's neighbours, and from them its density."""
    points = np.arange(len(weights))
    neighbours, distances = space.nearest(points, points, min(n_neighbors, len(points)))
    shared, similarity = np.zeros(neighbours.shape, np.int32), np.zeros(neighbours.shape)
    _compare_neighbours(neighbours, distances, shared, similarity)
    # Only neighbours can be similar, so these are the k largest. Copies count as further points.
    others = weights[neighbours] / weights.min() - (neighbours == points[:, None])
    return Neighbourhoods(neighbours, distances, shared, (similarity * others).sum(axis=1))


def find_centres(space: MetricSpace, near: Neighbourhoods, count: int) -> Indices:
    """The points with the largest ρ·δ, largest first.

    δ needs a pass over all points, but any denser point nearby bounds it from above. So it is
    computed for the points with the highest bounds only, until no other can win.
    """
    density, reach = near.density, near.distances.sum(axis=1)
    ranks = np.argsort(np.argsort(-density, kind="stable"))
    points = np.arange(len(ranks))

    def scores(rows: Indices, others: Indices, distances: Floats) -> Floats:
        separations = distances * (reach[rows, None] + reach[others])
        delta = np.where(ranks[others] < ranks[rows, None], separations, np.inf).min(axis=1)
        return np.asarray(np.where(density[rows] > 0, delta, 0) * density[rows])

    # The densest point has the largest ρ and is given the largest δ: its infinite score is right.
    bounds = scores(points, near.neighbours, near.distances)
    width = near.neighbours.shape[1]
    while width < len(points) and len(summits := np.flatnonzero(np.isinf(bounds))) > _BATCH:
        width = min(4 * width, len(points))
        bounds[summits] = scores(summits, *space.nearest(summits, points, width))
    queue = np.lexsort((ranks, -bounds))
    best, best_scores = queue[:0], bounds[:0]
    for start in range(0, len(queue), _BATCH):
        rows = queue[start : start + _BATCH]
        if len(best) == count and best_scores[-1] >= bounds[rows[0]]:
            break
        best = np.concatenate([best, rows])
        best_scores = np.concatenate([best_scores, scores(rows, points, space.distances(rows))])
        kept = np.lexsort((ranks[best], -best_scores))[:count]
        best, best_scores = best[kept], best_scores[kept]
    return best


def _assign_the_rest(
    space: MetricSpace, neighbours: Indices, labels: Labels, n_clusters: int
) -> None:
    """Let points follow their neighbours' majority, with more neighbours when none is assigned."""
    points, k = np.arange(len(labels)), neighbours.shape[1]
    widest = min(max(k, WIDEST), len(points))
    waiting = points
    while (left := labels[waiting] == _UNASSIGNED).any():
        waiting, neighbours = waiting[left], neighbours[left]
        reached = (labels[neighbours] != _UNASSIGNED).any(axis=0)
        if reached.any():
            k = max(k, int(reached.argmax()) + 1)
            cells = neighbours[:, :k].ravel()
            starts = np.concatenate([[0], np.bincount(cells, minlength=len(points)).cumsum()])
            votes = np.zeros((len(waiting), n_clusters), np.int32)
            _follow_majority(waiting, starts, np.argsort(cells) // k, votes, labels)
        elif neighbours.shape[1] < widest:
            neighbours, _ = space.nearest(waiting, points, min(2 * neighbours.shape[1], widest))
        else:
            assigned = np.flatnonzero(labels != _UNASSIGNED)
            places, distances = space.nearest(waiting, assigned, 1)
            closest = distances.argmin()
            labels[waiting[closest]] = labels[assigned[places[closest, 0]]]
            k = widest


@kernel
def _compare_neighbours(
    neighbours: Indices, distances: Floats, shared: NDArray[np.int32], similarity: Floats
) -> None:
    """sim(i, j) = |SNN|² / Σ (d_ip + d_jp) over p in SNN, if SNN holds both i and j."""
    size, k = neighbours.shape
    from_point = np.full(size, -1.0)
    for point in range(size):
        for slot in range(k):
            from_point[neighbours[point, slot]] = distances[point, slot]
        for slot in range(k):
            other = neighbours[point, slot]
            count, length, mutual = 0, 0.0, False
            for theirs in range(k):
                third = np.uint64(neighbours[other, theirs])
                common = from_point[third] >= 0
                count += common
                length += (from_point[third] + distances[other, theirs]) * common
                mutual |= neighbours[other, theirs] == point
            shared[point, slot] = count
            if mutual and length > 0:
                similarity[point, slot] = count * count / length
        for slot in range(k):
            from_point[neighbours[point, slot]] = -1.0


@kernel
def _spread(
    neighbours: Indices, shared: NDArray[np.int32], centres: Indices, labels: Labels
) -> None:
    """Breadth first from the centres, to the neighbours that share half of their neighbours."""
    k = neighbours.shape[1]
    queue = np.empty(len(labels), np.intp)
    head, tail = 0, len(centres)
    for at in range(tail):
        queue[at] = centres[at]
    while head < tail:
        point = queue[head]
        head += 1
        for slot in range(k):
            other = neighbours[point, slot]
            if labels[other] == _UNASSIGNED and 2 * shared[point, slot] >= k:
                labels[other] = labels[point]
                queue[tail] = other
                tail += 1


@kernel
def _follow_majority(
    waiting: Indices, starts: Indices, followers: Indices, votes: NDArray[np.int32], labels: Labels
) -> None:
    """Assign all who hold the highest count of neighbours in one cluster, and count again.

    `followers[starts[p] : starts[p + 1]]` are the rows of `waiting` that have p as a neighbour.
    """
    counts = np.zeros(len(waiting), np.int32)
    choices = np.zeros(len(waiting), np.int32)
    fresh = np.empty(len(labels), np.intp)
    n_fresh = 0
    for point in range(len(labels)):
        if labels[point] != _UNASSIGNED:
            fresh[n_fresh] = point
            n_fresh += 1
    while n_fresh:
        for at in range(n_fresh):
            label = labels[fresh[at]]
            for entry in range(starts[fresh[at]], starts[fresh[at] + 1]):
                row = followers[entry]
                votes[row, label] += 1
                lead = votes[row, label] - counts[row]
                if counts[row] >= 0 and (lead > 0 or (lead == 0 and label < choices[row])):
                    counts[row], choices[row] = votes[row, label], label
        highest, n_fresh = 1, 0
        for row in range(len(waiting)):
            highest = max(highest, counts[row])
        for row in range(len(waiting)):
            if counts[row] == highest:
                labels[waiting[row]], counts[row] = choices[row], -1
                fresh[n_fresh] = waiting[row]
                n_fresh += 1
