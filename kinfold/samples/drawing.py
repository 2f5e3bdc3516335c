"""What the generators share."""

import numpy as np
import polars as pl


def numbered_ids(numbers: np.ndarray) -> pl.Series:
    return "C" + pl.Series(numbers + 1).cast(pl.String).str.zfill(8)


def draw(odds: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One choice per entry of `groups`, from that group's column of `odds`."""
    chance = rng.random(len(groups))
    choices = np.zeros(len(groups), np.uint32)
    for threshold in np.cumsum(odds / odds.sum(axis=0), axis=0)[:-1]:
        choices += chance > threshold[groups]
    return choices
