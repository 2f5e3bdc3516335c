"""The risk model's kernels, against plain versions of what they compute."""

import numpy as np
import pytest

from kinfold.analysis.forecast import labels, reasons
from kinfold.analysis.forecast.learner.binning import fit_edges, to_bins
from kinfold.analysis.forecast.learner.folds import MOST_FOLDS
from kinfold.analysis.forecast.learner.growing import bundled, grow_tree, units_of
from kinfold.analysis.forecast.learner.kernels import DEPTH, NO_SPLIT
from kinfold.analysis.forecast.learner.model import fit_risk
from kinfold.analysis.forecast.reasons import in_words
from kinfold.analysis.timelines.subscriptions.calendar import after_cycles
from kinfold.tables.values.billing import MONTH


def test_a_bin_is_the_number_of_edges_at_or_below_the_value():
    random = np.random.default_rng(0)
    values = (random.normal(size=(450, 4)) * [0.1, 1, 3, 1000]).round().astype(np.float32)
    values[::7, 1:] = np.nan
    edges = fit_edges(values)
    assert np.array_equal(to_bins(values, edges), (edges <= values[:, :, None]).sum(axis=2))


def test_each_split_is_the_best_and_each_step_is_its_rows():
    random, widths = np.random.default_rng(0), np.array([2, 64, 3, 5, 4, 3, 30, 7])
    bins = random.integers(widths[:, None], size=(8, 3000), dtype=np.uint8)
    slopes = (random.normal(size=3000) + bins[0] - bins[3] * bins[4] / 4).astype(np.float32)
    curvatures = random.uniform(0.1, 1, 3000).astype(np.float32)
    columns = np.array([0, 1, 3, 4, 6, 7], np.uint16)
    features, thresholds = np.zeros(1 << DEPTH, np.uint16), np.zeros(1 << DEPTH, np.uint8)
    steps, scores = np.zeros(2 << DEPTH, np.float32), np.zeros(3000, np.float32)
    descent = slopes, curvatures, units_of(slopes, curvatures)
    tree = features, thresholds, steps
    grow_tree(bundled(bins, widths), columns, *descent, 8.0, 0.2, np.float32(1), *tree, scores)

    def gain(*sides):
        return sum(slopes[it].sum() ** 2 / (curvatures[it].sum() + 8) for it in sides)

    def check(node, rows):
        step = slopes[rows].sum() / (curvatures[rows].sum() + 8)
        assert steps[node] == pytest.approx(step, abs=1e-4)
        if node >= 1 << DEPTH or thresholds[node] == NO_SPLIT:
            assert scores[rows] == pytest.approx(step, abs=1e-4)
            return

        def sides(column, threshold):
            return rows[bins[column, rows] <= threshold], rows[bins[column, rows] > threshold]

        splits = (sides(it, cut) for it in columns for cut in range(widths[it]))
        best = max(gain(*it) for it in splits if min(curvatures[side].sum() for side in it) >= 0.2)
        left, right = sides(features[node], thresholds[node])
        assert gain(left, right) == pytest.approx(best, rel=1e-3)
        check(2 * node, left)
        check(2 * node + 1, right)

    check(1, np.arange(3000))
    assert (thresholds[32:] != NO_SPLIT).any()


@pytest.mark.parametrize("rows", [3, 1500])
def test_a_column_is_credited_with_the_splits_on_it(rows):
    random = np.random.default_rng(0)
    values = random.normal(size=(1500, 35)).astype(np.float32)
    left = (values[:, 1] * values[:, 34] + values[:, 20] > 0).astype(float)
    model = fit_risk(values, np.zeros(35, bool), left, 0).model
    trees, bins, fold = model.trees, to_bins(values[:rows], model.edges), MOST_FOLDS - 1
    scores, effects = np.zeros(rows), np.empty((rows, 35), np.float32)
    trees.add(bins, np.full(rows, fold, np.uint8), model.linear, scores, effects)

    wanted, every = model.linear[fold, np.arange(35), bins], np.arange(rows)
    for feature, threshold, step in zip(
        trees.features[fold], trees.thresholds[fold], trees.steps[fold], strict=True
    ):
        nodes = np.ones(rows, int)
        for _ in range(DEPTH):
            parents, nodes = nodes, 2 * nodes + (bins[every, feature[nodes]] > threshold[nodes])
            wanted[every, feature[parents]] += step[nodes] - step[parents]
    assert effects == pytest.approx(wanted, abs=1e-4)
    assert scores == pytest.approx(wanted.sum(axis=1) + trees.steps[fold, :, 1].sum(), abs=1e-3)


def test_customers_keep_their_own_reasons_however_many_each_has():
    values, counts = np.arange(3000, dtype=np.float32).reshape(-1, 3) % 2000, np.arange(1000) % 4
    codes = np.where(np.arange(3) < counts[:, None], 3 << 32 | values.view("u4").astype(int), -1)
    assert in_words(codes, lambda column, value: f"{column}: {value}").to_list() == [
        [f"1: {value} (raises risk)" for value in row[:count]]
        for row, count in zip(values, counts, strict=True)
    ]


def test_reasons_are_the_same_when_worded_in_parts(monkeypatch):
    values = np.random.default_rng(0).normal(size=(250, 4)).astype(np.float32)
    model = fit_risk(values, np.zeros(4, bool), (values[:, 0] > 0).astype(float), 0).model
    whole = reasons.explain(model, values)
    monkeypatch.setattr(reasons, "_WORDED_ROWS", 100)
    risks, said = reasons.risks_and_reasons(model, values, np.arange(4), "{}: {}".format)
    assert risks.tolist() == whole.risks.tolist()
    assert said.equals(in_words(whole.codes, "{}: {}".format))


@pytest.mark.parametrize(("leavers", "judged"), [(250_000, 200_000), (5_000, 1_000_000)])
def test_a_large_table_is_judged_on_a_sample_unless_few_left(leavers, judged):
    outcome = (np.arange(1_000_000) < leavers).astype(float)
    rows = labels._judged_rows(outcome, 0)
    assert (len(np.unique(rows)), outcome[rows].mean()) == (judged, outcome.mean())


def test_many_days_move_by_the_calendar_as_single_ones_do():
    days = np.arange(-40, 800).repeat(2)
    alone = [after_cycles(days[at : at + 1], MONTH)[0] for at in range(len(days))]
    assert after_cycles(days, MONTH).tolist() == alone
