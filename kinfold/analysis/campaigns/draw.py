"""Choosing a control group that resembles the rest in risk and value."""

from math import ceil

import numpy as np
from numpy.typing import NDArray


def hold_out(
    risk: NDArray[np.float64], value: NDArray[np.float64], count: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Marks exactly `count` customers. Everyone has the same chance, whatever their figures.

    Customers are lined up so that neighbours are alike, and each few neighbours give one.
    """
    size = len(risk)
    places, luck = np.arange(size), rng.random(size)
    # Risks are bounded, so bands will do. Values are skewed, and need matching closely.
    band = np.empty(size, np.int64)
    band[np.lexsort((luck, risk))] = places * round(size ** (1 / 3)) // size
    line = np.lexsort((luck, np.where(band % 2, value, -value), band))
    neighbours = places // ceil(size / min(count, size - count))
    line = line[np.lexsort((rng.random(size), neighbours))]
    is_control = np.zeros(size, bool)
    is_control[line[(np.arange(count) * size + rng.integers(size)) // count]] = True
    return is_control
