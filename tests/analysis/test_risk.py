from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from kinfold.analysis.forecast.learner.binning import fit_edges, to_bins
from kinfold.analysis.forecast.learner.folds import MOST_FOLDS
from kinfold.analysis.forecast.learner.kernels import DEPTH
from kinfold.analysis.forecast.learner.logistic import sigmoid
from kinfold.analysis.forecast.learner.model import fit_risk
from kinfold.analysis.forecast.ranking import Ranked
from kinfold.cluster.landmarks import hash_rows

CATEGORICAL = np.array([False, False, False, True, False])


def population(n, base=-1.0, seed=0):
    """An interaction, a slope, a category out of order, an informative blank, and pure noise."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, 5)).astype(np.float32)
    values[:, 3] = rng.integers(1, 7, n)
    blank = rng.random(n) < 0.1
    log_odds = base + 2 * (values[:, 0] * values[:, 1] > 0) - 1 + np.where(blank, 1.5, values[:, 2])
    log_odds += values[:, 3] % 2 - 0.5
    values[blank, 2] = np.nan
    chance = sigmoid(log_odds.astype(float))
    return values, (rng.random(n) < chance).astype(float), chance


@pytest.fixture(scope="module")
def fitted():
    values, outcome, chance = population(6000)
    return values, outcome, chance, fit_risk(values, CATEGORICAL, outcome, seed=0)


@pytest.mark.slow
def test_risks_come_closer_to_the_true_chances_than_default_boosting(fitted):
    values, outcome, chance, fit = fitted
    risks = fit.model.predict(values)
    assert roc_auc_score(outcome, risks) > roc_auc_score(outcome, chance) - 0.025
    peer = HistGradientBoostingClassifier().fit(values[:4800], outcome[:4800])
    peer_risks = peer.predict_proba(values[4800:])[:, 1]
    assert np.abs(risks - chance)[4800:].mean() < np.abs(peer_risks - chance[4800:]).mean()


def test_a_fitted_customer_is_scored_by_the_model_that_held_them_out(fitted):
    values, _, _, fit = fitted
    assert fit.model.predict(values)[fit.rows] == pytest.approx(fit.held_out, abs=1.1e-4)


def test_the_kernel_agrees_with_a_plain_walk_down_the_trees(fitted):
    values, _, _, fit = fitted
    model, forest, rows = fit.model, fit.model.trees, values[:40]
    expected = []
    for bins, fold in zip(to_bins(rows, model.edges), hash_rows(rows, 0) % MOST_FOLDS, strict=True):
        total = model.intercepts[fold] + model.linear[fold, range(5), bins].sum()
        ranked = forest.ranks[fold, range(5), bins]
        for tree in range(forest.steps.shape[1]):
            node = 1
            for _ in range(DEPTH):
                at = fold, tree, node
                node = 2 * node + int(ranked[forest.features[at]] > forest.thresholds[at])
            total += forest.steps[fold, tree, node]
        expected.append(sigmoid(np.interp(total, *model.curve)))
    assert model.predict(rows) == pytest.approx(expected, abs=1e-4)


def test_effects_follow_the_columns_that_matter(fitted):
    values, _, _, fit = fitted
    risks, effects = fit.model.explain(values)
    assert np.array_equal(risks, fit.model.predict(values))
    strength = np.abs(effects).mean(axis=0)
    assert strength[4] < strength[:4].min() / 2
    assert effects[values[:, 2] > 1, 2].mean() > 0.5 > -0.5 > effects[values[:, 2] < -1, 2].mean()


def test_random_outcomes_cannot_be_ranked():
    values, outcome, _ = population(3000)
    outcome = np.random.default_rng(1).permutation(outcome)
    risks = fit_risk(values, CATEGORICAL, outcome, seed=0).model.predict(values)
    assert roc_auc_score(outcome, risks) < 0.53


def test_row_order_and_batch_size_change_no_risk(fitted):
    values, outcome, _, fit = fitted
    order = np.random.default_rng(0).permutation(len(values))
    again = fit_risk(values[order], CATEGORICAL, outcome[order], seed=0).model
    risks = fit.model.predict(values)
    assert np.array_equal(again.predict(values), risks)
    assert [again.predict(row[None])[0] for row in values[:30]] == risks[:30].tolist()


@pytest.mark.parametrize(("rows", "folds"), [(3000, 5), (4400, 4), (5000, 3), (20_000, 2)])
def test_rows_to_spare_mean_fewer_folds_that_learn_from_as_many(rows, folds):
    values, outcome, _ = population(rows)
    fit = fit_risk(values, CATEGORICAL, outcome, seed=0, most_rows=4000)
    assert len(fit.model.intercepts) == folds
    assert len(fit.rows) * (folds - 1) / folds == pytest.approx(0.8 * min(rows, 4000), abs=1)
    assert fit.model.predict(values[fit.rows]) == pytest.approx(fit.held_out, abs=2e-4)


def test_few_leavers_keep_five_folds_however_many_stay():
    values, outcome, _ = population(30_000, base=-6.0)
    assert outcome.sum() < 4000 / 5
    fit = fit_risk(values, CATEGORICAL, outcome, seed=0, most_rows=4000)
    assert len(fit.model.intercepts) == MOST_FOLDS
    assert outcome[fit.rows].sum() == outcome.sum()


def test_a_rare_outcome_stays_calibrated_when_the_rows_are_capped():
    values, outcome, _ = population(60_000, base=-5.0)
    fit = fit_risk(values, CATEGORICAL, outcome, seed=0, most_rows=5000)
    assert (len(fit.rows), len(fit.model.intercepts)) == (6000, 3)
    assert outcome[fit.rows].mean() > 5 * outcome.mean()
    assert fit.model.predict(values).mean() == pytest.approx(outcome.mean(), rel=0.1)


def test_a_few_kinds_of_customer_each_get_their_own_rate():
    rng = np.random.default_rng(0)
    kinds, rates = rng.integers(3, size=3000), np.array([0.5, 0.05, 0.25])
    outcome = (rng.random(3000) < rates[kinds]).astype(float)
    model = fit_risk(kinds[:, None].astype(np.float32), np.array([True]), outcome, seed=0).model
    assert model.predict(np.float32([[0], [1], [2]])) == pytest.approx(rates, abs=0.04)


@given(st.lists(st.floats(width=32, allow_infinity=False), min_size=1, max_size=200))
def test_bins_keep_order_and_tell_few_values_apart(numbers):
    values = np.sort(np.float32(numbers))[:, None]
    bins, blank = to_bins(values, fit_edges(values))[:, 0].astype(int), np.isnan(values[:, 0])
    assert np.array_equal(bins == 0, blank)
    assert (np.diff(bins[~blank]) >= 0).all()
    if (distinct := len(np.unique(values[~blank]))) < 60:
        assert len(np.unique(bins[~blank])) == distinct


@given(st.integers(0, 1000), st.integers(1, 30))
def test_auc_matches_scikit_learn_with_ties(seed, levels):
    rng = np.random.default_rng(seed)
    scores, outcome = rng.integers(levels, size=50) / 30, np.r_[0, 1, rng.integers(2, size=48)]
    assert Ranked(scores, outcome).ranking().auc == pytest.approx(roc_auc_score(outcome, scores))


def test_lift_and_calibration_match_their_plain_definitions(fitted):
    _, outcome, chance, _ = fitted
    scores = chance / 2 + np.arange(len(chance)) * 1e-12
    tenths = np.argsort(scores).reshape(10, -1)
    quality = Ranked(scores, outcome).as_risks()
    assert quality.top_decile_lift == pytest.approx(outcome[tenths[-1]].mean() / outcome.mean())
    errors = np.abs((scores - outcome)[tenths].mean(axis=1))
    assert quality.calibration_error == pytest.approx(errors.mean())


def test_a_new_customer_gets_the_mean_of_the_folds_which_is_nearer_the_truth(fitted):
    model, (values, _, chance) = fitted[3].model, population(4000, seed=1)
    risks, by_one_fold = model.predict(values), replace(model, fitted=None).predict(values)
    assert (risks == replace(model, averages_folds=True).predict(values)).all()
    assert np.square(risks - chance).mean() < 0.95 * np.square(by_one_fold - chance).mean()
    mixed = np.vstack([fitted[0][:50], values[:50]])
    np.testing.assert_array_equal(model.explain(mixed)[1][50:], model.explain(values[:50])[1])


def test_trees_ignore_many_levels_that_differ_by_chance_but_not_those_that_matter():
    rng = np.random.default_rng(0)
    values = rng.integers(1, 40, (3000, 2)).astype(np.float32)
    outcome = (rng.random(3000) < 0.1 + 0.3 * (values[:, 1] % 2)).astype(float)
    ranks = fit_risk(values, np.ones(2, bool), outcome, 0).model.trees.ranks[:, :, :39]
    assert not ranks[:, 0].any() and ranks[:, 1].any(axis=1).all()
