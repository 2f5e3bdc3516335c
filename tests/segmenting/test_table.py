import json

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from kinfold.analysis.saved.format import TABLE_SEGMENTER
from kinfold.analysis.segments.choice import agreement
from kinfold.analysis.segments.params import TableParams
from kinfold.analysis.segments.table.tree import Tree
from kinfold.errors import InvalidInput
from tests.segmenting.customers import segment, subscribers

WAYS = {
    "rules": (True, {}),
    "centres": (False, {}),
    "literal": (True, {"consolidate": False, "n_landmarks": 500}),
}


@pytest.fixture(scope="module", params=WAYS)
def fitted(request):
    labelled, params = WAYS[request.param]
    frame = subscribers(2500, labelled=labelled)
    frame = frame.with_columns(pl.when(pl.col("age") % 9 > 0).then("monthly_fee"))
    frame = pl.concat([frame, frame.head(200)])
    return frame, params, segment(frame, 6, **params)


def test_gives_the_segments_asked_for_and_measures_them(fitted):
    run = fitted[2]
    quality, sample = run.segmentation.quality, run.segmentation.sample
    assert quality.sizes == sorted(np.bincount(run.labels), reverse=True)
    assert run.count == 6
    assert 0 < quality.dispersion_explained < 1
    assert 0.2 < quality.stability <= 1
    assert sample.distances.shape == (len(sample.rows),) * 2


def test_row_order_plays_no_part_and_equal_rows_are_together(fitted):
    frame, params, run = fitted
    order = np.random.default_rng(0).permutation(len(frame))
    assert (segment(frame[order], 6, **params).labels == run.labels[order]).all()
    assert (run.labels[:200] == run.labels[-200:]).all()


def test_a_saved_segmenter_repeats_the_labels_in_bulk_and_one_by_one(fitted):
    run = fitted[2]
    stored = json.dumps(TABLE_SEGMENTER.dump(run.segmenter, arrays := {}))
    segmenter = TABLE_SEGMENTER.load(json.loads(stored), arrays)
    assert (segmenter.assign(run.values) == run.labels).all()
    assert [segmenter.assign(row[None])[0] for row in run.values[:40]] == run.labels[:40].tolist()


def test_places_customers_with_blanks_extremes_and_unseen_categories(fitted):
    frame, _, run = fitted
    odd = frame.head(3).with_columns(
        plan=pl.Series(["Platinum", None, "Basic"]),
        tenure_months=pl.Series([None, -(10**9), 10**9]),
    )
    assert set(run.assign(odd)) <= set(range(6))


def test_erasing_a_landmark_forgets_its_values_and_moves_hardly_anyone(fitted):
    run = fitted[2]
    rows = run.segmenter.landmark_rows
    np.testing.assert_array_equal(run.segmenter.landmarks.values, run.values[rows])
    erased = run.segmenter.without(np.arange(len(rows)) == 100)
    np.testing.assert_array_equal(erased.landmarks.values, run.values[np.delete(rows, 100)])
    assert (erased.assign(run.values) == run.labels).mean() > 0.99


def test_the_risk_finds_churners_in_segments_that_a_shallow_tree_describes():
    frame, held_out = subscribers(4000), subscribers(4000, seed=1)

    def auc(run):
        rates = np.bincount(run.labels, frame["churn"]) / np.bincount(run.labels)
        return roc_auc_score(held_out["churn"], rates[run.assign(held_out)])

    steered = segment(frame, 6)
    assert auc(steered) > auc(segment(frame, 6, risk_weight=0)) + 0.005
    features = frame.drop("churn").to_dummies(pl.selectors.string()).to_numpy()
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(features, steered.labels)
    assert tree.score(features, steered.labels) > 0.85


@pytest.mark.parametrize("n_segments", [6, "auto"])
def test_a_risk_that_is_flat_for_most_leaves_no_giant_and_no_crumb(n_segments):
    random = np.random.default_rng(0)
    values = random.normal(size=(3000, 5))
    churn = random.random(3000) < np.where(values[:, 0] > 1.6, 0.9, 0.03)
    run = segment(pl.from_numpy(values).with_columns(churn=churn), n_segments)
    assert all(60 <= size <= 1500 for size in run.segmentation.quality.sizes)


@pytest.mark.parametrize("seed", range(6))
def test_the_leaves_of_a_small_table_make_segments_of_usable_sizes(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(400, 5))
    churn = random.random(400) < np.where(values[:, 0] > 1.2, 0.9, 0.03)
    sizes = segment(pl.from_numpy(values).with_columns(churn=churn), 8).segmentation.quality.sizes
    assert len(sizes) == 8
    assert all(12 <= size <= 200 for size in sizes)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("count", [3, 5, 8])
def test_auto_finds_planted_groups_and_the_risk_does_not_cut_them(count, labelled):
    values, truth = make_blobs(2400, 6, centers=count, random_state=count)
    frame = pl.from_numpy(values)
    if labelled:
        rates = np.array([0.6, 0.05, 0.05, 0.3, 0.1, 0.1, 0.5, 0.05])
        frame = frame.with_columns(churn=np.random.default_rng(0).random(2400) < rates[truth])
    run = segment(frame)
    candidates = run.segmentation.quality.candidates
    assert adjusted_rand_score(truth, run.labels) > 0.98
    assert [candidate.n_segments for candidate in candidates] == list(range(3, 11))
    assert [candidate.n_segments for candidate in candidates if candidate.chosen] == [count]
    assert {"eigengap", "stability"} <= candidates[0].scores.keys()


def test_rings_are_kept_whole():
    values, truth = make_circles(1500, factor=0.4, noise=0.04, random_state=0)
    assert adjusted_rand_score(truth, segment(pl.from_numpy(values), 2).labels) == 1


@pytest.mark.parametrize(("size", "n_segments"), [(2, "auto"), (7, "auto"), (6, 6), (40, 25)])
def test_tiny_tables_with_constant_and_empty_columns(size, n_segments):
    frame = subscribers(size, labelled=False).with_columns(
        one=1, blank=pl.lit(None, pl.Float64), word=pl.lit("same")
    )
    expected = min(size, 3) if n_segments == "auto" else n_segments
    assert set(segment(frame, n_segments).labels) == set(range(expected))


def test_more_segments_than_kinds_of_customer_is_refused():
    with pytest.raises(InvalidInput, match="Only 3 of the customers"):
        segment(pl.DataFrame({"plan": ["a", "b", "c"] * 50}), 4)


def test_a_tree_routes_numbers_categories_and_blanks():
    second = np.zeros((5, 5), bool)
    second[0, -1] = second[2, 2] = True
    tree = Tree(
        np.int32([0, -1, 1, -1, -1]),
        np.int32([[1, 2], [0, -1], [3, 4], [1, -1], [2, -1]]),
        np.float32([10, np.nan, np.nan, np.nan, np.nan]),
        second,
    )
    rows = np.float32([[10, 2], [11, 1], [11, 2], [np.nan, 2], [11, np.nan], [11, 99]])
    assert tree.leaves(rows).tolist() == [0, 1, 2, 2, 1, 1]


def test_agreement_is_the_adjusted_rand_index_of_the_repeated_rows():
    random = np.random.default_rng(0)
    first, weights = random.integers(4, size=200), random.integers(50, 150, 200)
    second = np.where(random.random(200) < 0.3, 0, first)
    expected = adjusted_rand_score(first.repeat(weights), second.repeat(weights))
    assert agreement(first, second, weights) == pytest.approx(expected, abs=1e-3)


def test_consolidate_false_means_the_papers_scaling_and_no_risk():
    params = TableParams.checked({"consolidate": False}).model_dump()
    assert (params["scaling"], params["risk_weight"]) == ("paper", 0)
    assert TableParams.checked(params).model_dump() == params


@pytest.mark.parametrize(
    "params", [{"gamma": 1}, {"n_neighbors": 10**6}, {"scaling": "log"}, {"consolidate": "no"}]
)
def test_bad_params_are_named(params):
    with pytest.raises(InvalidInput, match=f"params.{next(iter(params))}"):
        TableParams.checked(params)
