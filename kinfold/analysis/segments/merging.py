"""From the many small groups that either paper's algorithm finds to a few steady segments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.segments.choice import agreement, share_bounds
from kinfold.cluster.kernel import in_parallel
from kinfold.cluster.landmarks import Floats, Hashes, Indices, Labels, scramble, thin
from kinfold.cluster.scs.centres import (
    Centres,
    centres_of,
    nearest_centres,
    out_of_bounds,
    settle_centres,
    spread_out,
    variance_explainer,
    ward_partition,
)

_RESAMPLES = 2
_LARGEST_RESAMPLE = 4000
_STARTS = 12


@dataclass(frozen=True)
class WeightedPoints:
    """Distinct customers as weighted points."""

    points: Floats
    weights: Floats
    hashes: Hashes

    def draw(self, size: int | None, seed: int) -> tuple[Indices, WeightedPoints]:
        """The places of a random part, and the part, weighted to stand for the whole."""
        kept, weights = thin(scramble(self.hashes, seed), self.weights, size)
        return kept, WeightedPoints(self.points[kept], weights, self.hashes[kept])


# From the places of some of a sample's points, and those points, to a label for all of them.
Refit = Callable[[Indices, WeightedPoints], NDArray[np.integer]]


@dataclass(frozen=True)
class SmallGroups:
    """Landmarks in Euclidean space, and the small group of each."""

    points: Floats
    weights: Floats
    labels: Labels

    def merged(self, counts: range) -> dict[int, Centres]:
        """For each count, the groups merged by Ward's criterion and settled on the landmarks."""
        points, weights, total = self.points, self.weights, self.weights.sum()
        partition = ward_partition(points, weights, self.labels)
        found = {}
        for count in reversed(counts):
            bounds = share_bounds(count)
            smallest, largest = bounds[0] * total, bounds[1] * total
            while len(partition) > count:
                partition.merge(largest=largest)
            partition.settle(smallest, largest)
            centres = centres_of(points, weights, partition.labels[self.labels])
            found[count] = settle_centres(points, weights, centres, bounds)
        return found

    def starts(self, merged: Floats, seed: int) -> list[Floats]:
        """The `merged` centres, and others that grow from as many small groups far apart."""
        count, random = len(merged), np.random.default_rng(seed)
        centres = centres_of(self.points, self.weights, self.labels)
        sizes = np.bincount(self.labels, self.weights).astype(np.float64)
        picks = (centres[spread_out(centres, sizes, count, random)] for _ in range(_STARTS))
        settled = (
            settle_centres(self.points, self.weights, it, share_bounds(count)) for it in picks
        )
        return [merged, *(it.centres for it in settled if len(it.centres) == count)]


def best_centres(cloud: WeightedPoints, starts: list[Floats]) -> Floats:
    """Settle the start that suits these points best.

    Any one start ends in whichever local optimum lies nearest, and that changes with the seed.
    """
    points, weights = np.asfortranarray(cloud.points), cloud.weights
    bounds = share_bounds(len(starts[0]))
    explained = variance_explainer(points, weights)

    def merit(start: Floats) -> float:
        labels = nearest_centres(points, start)
        shares = np.bincount(labels, weights, len(start)) / weights.sum()
        return explained(labels) - out_of_bounds(shares, bounds)

    return settle_centres(points, weights, max(starts, key=merit), bounds).centres


def stability(sample: WeightedPoints, labels: Labels, refit: Refit, seed: int) -> float | None:
    """The mean adjusted Rand index with the segments that random halves of the sample give."""
    size = min(len(labels) // 2, _LARGEST_RESAMPLE)
    if size <= 2 * (labels.max() + 1):
        return None
    again = in_parallel(lambda draw: refit(*sample.draw(size, seed + 1 + draw)), range(_RESAMPLES))
    return float(np.mean([agreement(labels, it, sample.weights) for it in again]))
