"""How many folds a fit has. Each fold's model learns from the rows of the others."""

import numpy as np
from numpy.typing import NDArray

MOST_FOLDS = 5


def plan_folds(most_rows: int, supply: float) -> tuple[int, int]:
    """The folds, and the rows to fit on, where the data holds `most_rows` `supply` times over.

    With rows to spare, fewer folds of more rows give each model as many to learn from as five
    folds of `most_rows` do, for as little as two fifths of the work.
    """
    folds = next((it for it in range(2, MOST_FOLDS) if rows_needed(it) <= supply), MOST_FOLDS)
    return folds, round(most_rows * rows_needed(folds))


def rows_needed(folds: int) -> float:
    """For each model to learn from as many, as a multiple of the rows that five folds need."""
    return (1 - 1 / MOST_FOLDS) / (1 - 1 / folds)


def fold_of(numbers: NDArray[np.integer], folds: int) -> NDArray[np.uint8]:
    return (numbers % folds).astype(np.uint8)
