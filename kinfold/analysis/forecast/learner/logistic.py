"""Ridge logistic regression on binned columns, returned as one look-up table per column."""

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.analysis.forecast.learner.kernels import BINS
from kinfold.cluster.landmarks import Floats

_RIDGE = 4.0
_MOST_TERMS = 200
_MOST_CELLS = 1_000_000


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def log_loss(log_odds: Floats, outcome: Floats) -> float:
    """Summed over the rows."""
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return float((softplus - outcome * log_odds).sum())


def newton(design: Floats, outcome: Floats, ridge: Floats, start: Floats) -> Floats:
    """The weights of greatest penalised likelihood."""
    weights, log_odds = start, design @ start
    loss = log_loss(log_odds, outcome) + ridge @ weights**2 / 2
    for _ in range(25):
        chance = sigmoid(log_odds)
        slope = (outcome - chance) @ design - ridge * weights
        scaled = design * np.sqrt(chance * (1 - chance))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(ridge), slope)
        if step @ slope < 0.5:  # within a standard error, where one full step all but converges
            return np.asarray(weights + step)
        for _ in range(10):
            log_odds = design @ (weights + step)
            reached = log_loss(log_odds, outcome) + ridge @ (weights + step) ** 2 / 2
            if reached < loss:
                break
            step /= 2
        weights, loss = weights + step, reached
    return weights


def fit_tables(
    values: Values,
    bins: NDArray[np.uint8],
    categorical: NDArray[np.bool_],
    outcome: Floats,
    folds: NDArray[np.uint8],
    n_folds: int,
    repeats: float = 1,
) -> tuple[Floats, Floats]:
    """Per fold, fitted on the others: the intercept, and the term of each bin of each column.

    Rows that show the same customers `repeats` times each hold less evidence than their number.
    """
    bases = [
        _basis(
            values[:, column], bins[:, column], categorical[column], _MOST_TERMS // bins.shape[1]
        )
        for column in range(bins.shape[1])
    ]
    terms = 1 + sum(basis.shape[1] for basis in bases)
    rows = slice(0, None, 1 + len(bins) // max(_MOST_CELLS // terms, 20_000))
    blocks = [basis[bins[rows, column]] for column, basis in enumerate(bases)]
    design = np.hstack([np.ones((len(blocks[0]), 1)), *blocks])
    ridge = np.r_[1e-2, np.full(terms - 1, _RIDGE * repeats)]
    splits = np.cumsum([1] + [basis.shape[1] for basis in bases[:-1]])

    intercepts, tables = np.empty(n_folds), np.empty((n_folds, len(bases), BINS))
    weights = np.zeros(terms)
    for fold in range(n_folds):
        others = folds[rows] != fold
        weights = newton(design[others], outcome[rows][others], ridge, weights)
        intercepts[fold] = weights[0]
        for column, part in enumerate(np.split(weights, splits)[1:]):
            tables[fold, column] = bases[column] @ part
    return intercepts, tables


def _basis(values: Values, bins: NDArray[np.uint8], categorical: bool, share: int) -> Floats:
    """The centred terms of one column, bin by bin: its levels, or its value, rank and blank."""
    counts = np.bincount(bins, minlength=BINS)
    weights = counts / len(bins)
    if categorical:
        common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), 4 * share + 1)]
        basis = np.eye(BINS)[:, common[:1] if np.count_nonzero(counts) <= 2 else common]
        return np.asarray(basis - weights @ basis)
    known = np.where(np.arange(BINS) > 0, weights, 0) / max(weights[1:].sum(), 1e-12)
    means = np.bincount(bins, np.nan_to_num(values), BINS) / np.maximum(counts, 1)
    means /= max(np.abs(means).max(), 1e-300)
    shapes = [means, np.cumsum(known) - known / 2] if np.count_nonzero(known) > 2 else [means]
    terms = []
    for shape in shapes:
        centred = np.where(known > 0, shape - known @ shape, 0)
        terms.append(centred / max(np.sqrt(known @ centred**2), 1e-12))
    if counts[0]:
        terms.append(np.eye(BINS)[0] - weights[0])
    return np.column_stack(terms)
