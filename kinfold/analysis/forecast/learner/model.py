"""A calibrated risk for every customer, from a model that never saw their outcome.

A hash of a row's values picks its fold, and the model fitted without that fold scores it. So equal
rows get equal risks, row order plays no part, and scoring a fitted customer repeats their risk.
A row that no fold has seen gets the mean of all of them, which ranks better than any one.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.features import Values
from kinfold.analysis.forecast.learner.binning import fit_edges, to_bins
from kinfold.analysis.forecast.learner.boosting import NO_EFFECTS, BoostedTrees, boost
from kinfold.analysis.forecast.learner.calibration import blend, fit_curve
from kinfold.analysis.forecast.learner.folds import fold_of, plan_folds
from kinfold.analysis.forecast.learner.logistic import fit_tables, sigmoid
from kinfold.analysis.forecast.learner.losses import LogLoss
from kinfold.argsort import rising_order
from kinfold.cluster.kernel import in_slices
from kinfold.cluster.landmarks import Floats, hash_rows
from kinfold.cluster.purtree.trees import find_keys

MOST_ROWS = 60_000
_CROWD = 20
_PEERS, _BANDS = 2_000, 20
_CHUNK = 50_000


@dataclass(frozen=True)
class Peers:
    """What each column does to the risks of ordinary customers, in each band of risk."""

    risks: Floats  # between the bands
    centre: NDArray[np.float32]  # (column,): over all the bands
    effects: NDArray[np.float32]  # (band, column): beyond the centre


@dataclass(frozen=True)
class RiskModel:
    """The fold models, with the weights of the blend multiplied in."""

    seed: int
    edges: Values  # (column, bin)
    intercepts: Floats  # (fold,)
    linear: NDArray[np.float32]  # (fold, column, bin)
    trees: BoostedTrees
    curve: Floats  # calibrates the log odds
    averages_folds: bool = False  # for rows whose outcome no fold can have seen
    peers: Peers | None = None
    # Sorted checksums of the fitted rows. Without them, every row is scored by its own fold.
    fitted: NDArray[np.uint32] | None = None
    gives_probabilities: ClassVar[bool] = True

    def predict(self, values: Values) -> Floats:
        """The chance that each row leaves."""
        risks = np.empty(len(values))

        def fill(start: int, stop: int) -> None:
            risks[start:stop] = self._score(values[start:stop], NO_EFFECTS)

        in_slices(fill, len(values), at_least=2_000, at_most=_CHUNK)
        return risks

    def explain(self, values: Values) -> tuple[Floats, NDArray[np.float32]]:
        """The risks, and what each column adds to each row's log odds."""
        risks, effects = np.empty(len(values)), np.empty(values.shape, np.float32)

        def fill(start: int, stop: int) -> None:
            risks[start:stop] = self._score(values[start:stop], effects[start:stop])

        in_slices(fill, len(values), at_least=2_000)
        return risks, effects

    def among(self, values: Values) -> RiskModel:
        """The same model, knowing these rows as peers. They are in no meaningful order."""
        risks, effects = self.explain(values[:_PEERS])
        bands = np.array_split(np.argsort(risks, kind="stable"), min(_BANDS, len(risks)))
        usual = np.stack([effects[rows].mean(axis=0) for rows in bands])
        edges, centre = risks[[rows[-1] for rows in bands[:-1]]], usual.mean(axis=0)
        return replace(self, peers=Peers(edges, centre, usual - centre))

    def _score(self, values: Values, effects: NDArray[np.float32]) -> Floats:
        bins = to_bins(values, self.edges)
        if self.averages_folds:
            return _chance(self._mean_log_odds(bins, effects), self.curve)
        hashes = hash_rows(values, self.seed)
        log_odds = self._log_odds(bins, fold_of(hashes, len(self.intercepts)), effects)
        if self.fitted is not None:
            places = find_keys(self.fitted, _checksums(hashes))
            if len(new := np.flatnonzero(places == len(self.fitted))):
                their_effects = effects[new] if len(effects) else effects
                log_odds[new] = self._mean_log_odds(bins[new], their_effects)
                if len(effects):
                    effects[new] = their_effects
        return _chance(log_odds, self.curve)

    def _mean_log_odds(self, bins: NDArray[np.uint8], effects: NDArray[np.float32]) -> Floats:
        log_odds, part = np.zeros(len(bins)), np.empty_like(effects)
        effects[:] = 0
        for fold in range(n_folds := len(self.intercepts)):
            log_odds += self._log_odds(bins, np.full(len(bins), fold, np.uint8), part) / n_folds
            effects += part / n_folds
        return log_odds

    def _log_odds(
        self, bins: NDArray[np.uint8], folds: NDArray[np.uint8], effects: NDArray[np.float32]
    ) -> Floats:
        log_odds = self.intercepts[folds]
        self.trees.add(bins, folds, self.linear, log_odds, effects)
        return log_odds


@dataclass(frozen=True)
class RiskFit:
    """A model, the rows that it was fitted on, and their held-out risks."""

    model: RiskModel
    rows: NDArray[np.intp]
    held_out: Floats


def fit_risk(
    values: Values,
    categorical: NDArray[np.bool_],
    outcome: Floats,
    seed: int,
    most_rows: int = MOST_ROWS,
    owners: NDArray[np.intp] | None = None,
) -> RiskFit:
    """Fit on the rows whose outcome (1 left, 0 stayed) is not NaN.

    Where a customer has several rows, `owners` numbers the customers, and each stays in one fold.
    Such a model is for later rows only, and gives them the mean of all its folds.
    """
    n_folds, most_rows = plan_folds(most_rows, _supply(outcome, most_rows))
    rows, hashes = training_rows(values, outcome, seed, most_rows)
    # Thinning the common class multiplies the odds by a known factor, which is taken out again.
    thinning = _log_odds(outcome[rows]) - _log_odds(outcome)
    sample, left = values[rows], outcome[rows]
    folds = (
        _training_folds(hashes, n_folds, seed) if owners is None else fold_of(owners[rows], n_folds)
    )
    edges = fit_edges(sample)
    bins = to_bins(sample, edges)

    repeats = 1 if owners is None else len(rows) / len(np.unique(owners[rows]))
    intercepts, tables = fit_tables(sample, bins, categorical, left, folds, n_folds, repeats)
    linear = intercepts[folds]
    for column in range(bins.shape[1]):
        linear += tables[folds, column, bins[:, column]]
    trees, starts, boosted = boost(bins, categorical, LogLoss(left), folds, n_folds, seed)

    design = np.column_stack([np.ones(len(rows)), linear, boosted])
    offset, linear_weight, tree_weight = weights = blend(design, left)
    curve = fit_curve(design @ weights, left)
    curve[1] -= thinning
    model = RiskModel(
        seed,
        edges,
        offset + linear_weight * intercepts + tree_weight * starts,
        (linear_weight * tables).astype(np.float32),
        replace(trees, steps=(tree_weight * trees.steps).astype(np.float32)),
        curve,
        averages_folds=owners is not None,
        # With rows to spare one fold is nearly as good as their mean, and quicker on millions.
        fitted=np.unique(_checksums(hashes)) if owners is None and len(rows) < most_rows else None,
    )
    return RiskFit(model, rows, _chance(design @ weights, curve))


def _chance(log_odds: Floats, curve: Floats) -> Floats:
    """To four places, which also hides last bits that depend on the size of the batch."""
    return np.round(sigmoid(np.interp(log_odds, *curve)), 4)


def _log_odds(outcome: Floats) -> float:
    return float(np.log((np.sum(outcome == 1) + 0.5) / (np.sum(outcome == 0) + 0.5)))


def _checksums(hashes: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """Too short to say anything of a customer. A chance match costs only the mean of the folds."""
    return (hashes >> np.uint64(32)).astype(np.uint32)


def training_rows(
    values: Values, outcome: Floats, seed: int, most: int
) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """At most `most` rows, a rare class whole, in an order that the file's order cannot change."""
    hashes = hash_rows(values, seed)
    rare, common = sorted((np.flatnonzero(outcome == side) for side in (0, 1)), key=len)
    rare_quota = min(len(rare), _rare_quota(len(rare), len(common), most))
    picked = []
    for members, quota in ((rare, rare_quota), (common, most - rare_quota)):
        members = members[rising_order(hashes[members])]
        if len(members) > quota:
            members = members[np.linspace(0, len(members) - 1, quota).astype(np.intp)]
        picked.append(members)
    rows = np.concatenate(picked)
    rows = rows[rising_order(hashes[rows])]
    return rows, hashes[rows]


def _rare_quota(rare: int, common: int, most: int) -> int:
    return max(round(rare / (rare + common) * most), most // 5)


def _supply(outcome: Floats, most: int) -> float:
    """How many times over the rows could fill the quotas of both classes."""
    rare, common = sorted(int(np.count_nonzero(outcome == side)) for side in (0, 1))
    return min(rare / _rare_quota(rare, common, most), (rare + common) / most)


def _training_folds(hashes: NDArray[np.uint64], n_folds: int, seed: int) -> NDArray[np.uint8]:
    """The hash's fold, except that a crowd of equal rows is dealt over all the folds.

    With a few coarse columns, holding out a whole crowd would hide a kind of customer from the
    model that scores it, while any one member's outcome counts for little.
    """
    _, sizes = np.unique(hashes, return_counts=True)
    dealt = np.random.default_rng(seed).integers(n_folds, size=len(hashes), dtype=np.uint8)
    return np.where(np.repeat(sizes >= _CROWD, sizes), dealt, fold_of(hashes, n_folds))
