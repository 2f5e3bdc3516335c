"""Keep clusters at sizes that a team can use: no crumbs, and no cluster of nearly everyone."""

import math

import numpy as np

from kinfold.cluster.landmarks import Floats

_ROUNDS = 40


def size_limits(n_clusters: int, total: float) -> tuple[int, int]:
    """The fewest and the most customers for one cluster: 2% and just under half, at eight."""
    return math.ceil(total * min(0.02, 0.16 / n_clusters)), math.floor(total * 3.9 / n_clusters)


def size_penalties(costs: Floats, smallest: int, largest: int) -> Floats:
    """What to add to each cluster's costs so that choosing the cheapest keeps sizes in bounds.

    A penalty moves the customers who care least, and holds for later customers too. Equal customers
    move together, so the bounds may be out of reach: the nearest attempt is then returned.
    """
    n_clusters = costs.shape[1]
    penalties = np.zeros(n_clusters)
    best, least_fault = penalties.copy(), (np.inf, np.inf)
    for _ in range(_ROUNDS):
        priced = costs + penalties
        sizes = np.bincount(priced.argmin(axis=1), minlength=n_clusters)
        wanted = np.clip(sizes, smallest, largest)
        misses = np.abs(wanted - sizes)
        if (fault := ((sizes == 0).sum(), misses.sum())) < least_fault:
            best, least_fault = penalties.copy(), fault
        if not misses.any():
            break
        worst = misses.argmax()
        own = priced[:, worst].copy()
        priced[:, worst] = np.inf
        step = _penalty_for(own - priced.min(axis=1), wanted[worst], wanted[worst] > sizes[worst])
        if step == 0:
            break
        penalties[worst] += step
    return best


def _penalty_for(regrets: Floats, size: int, growing: bool) -> float:
    """The penalty that keeps `size` customers, halfway between two regrets so that none ties."""
    regrets = np.sort(regrets)
    edge = np.searchsorted(regrets, regrets[size - growing], "right" if growing else "left")
    return float(-(regrets[edge - 1] + regrets[edge]) / 2) if 0 < edge < len(regrets) else 0.0
