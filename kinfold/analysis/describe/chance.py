"""Whether customers' lines differ from lines dealt out at random. Nothing here knows of segments.

The arguments give, per customer, the number of lines of a product and that of all lines. `luck` is
how often random lines may pass.
"""

from statistics import NormalDist

import numpy as np
from scipy.special import gammaln

from kinfold.cluster.landmarks import Floats, Indices

_SAMENESS = np.array([[1.0], [10], [100], [1000]])  # of customers' tastes, as counts of lines


def is_bought_again(lines: Floats, sizes: Indices, luck: float) -> bool:
    """By the likelihood of tastes that differ (beta-binomial) over that of one taste for all.

    Under chance such a ratio exceeds 1 / luck at most that often, however few the customers.
    """
    share = lines.sum() / sizes.sum()
    if not 0 < share < 1:
        return False
    own = lines.astype(np.intp)
    ratios = _log_rise(share * _SAMENESS, own) + _log_rise((1 - share) * _SAMENESS, sizes - own)
    ratios -= _log_rise(_SAMENESS, sizes)
    ratios -= own.sum() * np.log(share) + (sizes - own).sum() * np.log1p(-share)
    return bool(ratios.max() > np.log(len(_SAMENESS) / luck))


def _log_rise(starts: Floats, counts: Indices) -> Floats:
    """For each start s, the sum over the counts n of log s(s + 1)…(s + n − 1)."""
    customers = np.bincount(counts)
    found = np.flatnonzero(customers)
    return np.asarray((gammaln(starts + found) - gammaln(starts)) @ customers[found])


def are_bought_together(first: Floats, second: Floats, sizes: Indices, luck: float) -> bool:
    """Whether one customer has a line of each of two products more often than by chance."""
    p, q = first.sum() / sizes.sum(), second.sum() / sizes.sum()
    # Sums over the pairs of two different lines, which average 0 under chance.
    pairs = (first - sizes * p) * (second - sizes * q) + first * q + second * p - sizes * p * q
    by_chance = sizes * (sizes - 1.0) * p * (1 - p) * q * (1 - q)
    weights = 1 / np.maximum(sizes, 1)
    # For a rare product, only the observed spread allows for one lucky customer.
    variance = max(np.square(weights * pairs).sum(), np.square(weights) @ by_chance)
    return bool(weights @ pairs > -NormalDist().inv_cdf(luck) * np.sqrt(variance))
