"""What both segmenters share in choosing, checking and numbering segments."""

import math

import numpy as np
from numpy.typing import NDArray

from kinfold.cluster.landmarks import Floats, Labels
from kinfold.errors import InvalidInput

FEWEST_SEGMENTS = 3  # two score well on most indices, and tell a team nothing
MOST_SEGMENTS = 10
USUAL_SEGMENTS = 6  # where customers form a continuum, and no number is the true one
_CUSTOMERS_PER_SEGMENT = 10


def candidate_counts(n_segments: int | str, distinct: int, customers: int = 0) -> range:
    """The numbers of segments to consider, given how many customers can be told apart.

    Six kinds of customer can make six segments, if there are `customers` enough of each.
    """
    needed = n_segments if isinstance(n_segments, int) else 2
    if distinct < needed:
        raise InvalidInput(
            "too_many_segments",
            f"Only {distinct:,} of the customers can be told apart, which is too few for {needed} "
            "segments. Ask for fewer segments, or send more customers or more detail about them.",
        )
    if isinstance(n_segments, int):
        return range(n_segments, n_segments + 1)
    fewest = min(FEWEST_SEGMENTS, distinct)
    customers = max(customers, distinct)
    most = max(customers // _CUSTOMERS_PER_SEGMENT, min(customers // 2, 5), fewest)
    return range(fewest, min(most, distinct, MOST_SEGMENTS) + 1)


def share_bounds(n_segments: int) -> tuple[float, float]:
    """The shares of customers to keep a segment between; a little inside 2% and 50%."""
    return min(0.03, 0.25 / n_segments), max(0.47, min(2.4 / n_segments, 0.95))


def agreement(first: Labels, second: NDArray[np.integer], weights: Floats) -> float:
    """The adjusted Rand index of two labellings of weighted rows: 1 if equal, 0 by chance."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), weights / weights.sum())
    together, in_first, in_second = (
        float(np.square(shares).sum()) for shares in (table, table.sum(axis=1), table.sum(axis=0))
    )
    chance, most = in_first * in_second, (in_first + in_second) / 2
    return 1.0 if math.isclose(most, chance) else (together - chance) / (most - chance)
