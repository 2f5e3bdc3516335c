"""Ridge logistic regression on binned columns, returned as one look-up table per column."""

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.analysis.forecast.learner.folds import rows_needed
from kinfold.analysis.forecast.learner.kernels import BINS
from kinfold.cluster.landmarks import Floats, Indices

_RIDGE = 4.0
_MOST_TERMS = 200
_MOST_COLUMNS = 100
_MOST_CELLS = 1_000_000


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def log_loss(log_odds: Floats, outcome: Floats) -> float:
    """Summed over the rows."""
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return float((softplus - outcome * log_odds).sum())


def newton(design: NDArray[np.floating], outcome: Floats, ridge: Floats, start: Floats) -> Floats:
    """The weights of greatest penalised likelihood. Products keep the precision of `design`."""

    def scores(weights: Floats) -> Floats:
        return np.asarray(design @ weights.astype(design.dtype), np.float64)

    weights, log_odds = start, scores(start)
    loss = log_loss(log_odds, outcome) + ridge @ weights**2 / 2
    for _ in range(25):
        chance = sigmoid(log_odds)
        slope = (outcome - chance).astype(design.dtype) @ design - ridge * weights
        scaled = design * np.sqrt(chance * (1 - chance), dtype=design.dtype)[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(ridge), slope)
        if step @ slope < 0.5:  # within a standard error, where one full step all but converges
            return np.asarray(weights + step)
        for _ in range(10):
            log_odds = scores(weights + step)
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
    share = _MOST_TERMS // min(bins.shape[1], _MOST_COLUMNS)
    by_column = np.ascontiguousarray(bins.T)
    bases = [_basis(*it, share) for it in zip(values.T, by_column, categorical, strict=True)]
    widths = np.array([basis.shape[1] for basis in bases])
    terms = 1 + np.sort(widths)[-_MOST_COLUMNS:].sum()
    most = max(_MOST_CELLS // terms, 20_000) * rows_needed(n_folds)
    rows = slice(0, None, 1 + int(len(bins) / most))
    by_column, outcome, folds = by_column[:, rows], outcome[rows], folds[rows]

    intercepts, tables = np.empty(n_folds), np.zeros((n_folds, len(bases), BINS))
    ends = np.cumsum(widths) + 1
    weights = np.zeros(ends[-1])  # each fold starts from those before it
    for fold in range(n_folds):
        others = np.flatnonzero(folds != fold)
        own, left = by_column.take(others, axis=1), outcome[others]
        columns = _most_telling(bases, own, left)
        places = [np.arange(ends[at] - widths[at], ends[at]) for at in columns]
        used = np.concatenate([[0], *places])
        blocks = [bases[at].T.astype(np.float32).take(own[at], axis=1) for at in columns]
        design = np.vstack([np.ones(len(left), np.float32), *blocks]).T
        ridge = np.r_[1e-2, np.full(len(used) - 1, _RIDGE * repeats)]
        weights[used] = newton(design, left, ridge, weights[used])
        intercepts[fold] = weights[0]
        for column, part in zip(columns, places, strict=True):
            tables[fold, column] = bases[column] @ weights[part]
    return intercepts, tables


def _most_telling(bases: list[Floats], by_column: NDArray[np.uint8], outcome: Floats) -> Indices:
    """The columns with the terms that go most with the outcome. Fitting is cubic in the terms."""
    if len(bases) <= _MOST_COLUMNS:
        return np.arange(len(bases))
    surplus = outcome - outcome.mean()

    def evidence(basis: Floats, bins: NDArray[np.uint8]) -> float:
        spread = np.bincount(bins, None, BINS) @ basis**2
        return float(((np.bincount(bins, surplus, BINS) @ basis) ** 2 / (spread + 1e-9)).max())

    found = [-evidence(*it) for it in zip(bases, by_column, strict=True)]
    return np.sort(np.argsort(found, kind="stable")[:_MOST_COLUMNS])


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
