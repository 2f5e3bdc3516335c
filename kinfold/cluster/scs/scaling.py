"""The S-distance needs strictly positive input: the ways to get it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kinfold.cluster.landmarks import Floats

ScalingName = Literal["range", "paper"]

_PAPER_MINIMUM = 0.001
# Within these bounds a product of four coordinates is an ordinary float64.
_BOUNDS = 1e-60, 1e60


@dataclass(frozen=True)
class Scaling:
    """The map `(x − origin) / unit + start`, for each column."""

    origin: Floats
    unit: Floats
    start: Floats
    floor: Floats  # for new rows far below the fitted ones

    def apply(self, values: NDArray[np.floating]) -> Floats:
        """Strictly positive float64 coordinates."""
        points = values - self.origin
        points /= self.unit
        points += self.start
        return np.clip(points, self.floor, _BOUNDS[1], out=points)


def fit_scaling(values: NDArray[np.floating], name: ScalingName) -> Scaling:
    """`"range"` maps each column onto 0.5–1.5; `"paper"` shifts it to 0.001 unless positive."""
    low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
    if name == "range":
        start = np.full_like(low, 0.5)
        return Scaling(low, np.where(high > low, high - low, 1), start, start / 100)
    # Dividing a column by a constant changes no S-distance, and keeps the products in range.
    shifted = low <= 0
    unit = np.where(shifted, high - low + _PAPER_MINIMUM, high)
    lowest = np.where(shifted, _PAPER_MINIMUM, low) / unit
    return Scaling(
        np.where(shifted, low, 0), unit, lowest * shifted, np.maximum(lowest / 100, _BOUNDS[0])
    )
