import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from benchmarks import paper_purtree
from kinfold import purtree_distance
from kinfold.analysis.segments.params import MAX_LANDMARKS, LogParams
from kinfold.cluster.purtree.trees import path_keys
from kinfold.cluster.quality import dispersion_explained, silhouette, within_dispersion
from kinfold.errors import InvalidInput
from tests.cluster.plain_purtree import frame_of, shoppers
from tests.segmenting.logs import log_of, place, segment

FORMS = [{"trees": "spend"}, {"trees": "sets"}, {"consolidate": False}]


@pytest.fixture(scope="module", params=["sets", "spend"])
def trees(request):
    return request.param


@pytest.fixture(scope="module")
def mixed(trees):
    purchases, _ = shoppers([200] * 4, loyalty=0.6)
    return purchases, segment(purchases, 5, trees=trees, n_landmarks=200)[0]


@pytest.mark.parametrize("sizes", [[300] * 3, [400, 200, 150, 100, 80], [120] * 8])
def test_auto_finds_the_planted_number_and_shows_why(sizes, trees):
    purchases, groups = shoppers(sizes, loyalty=0.98)
    result, _ = segment(purchases, trees=trees)
    candidates = result.quality.candidates
    assert [candidate.n_segments for candidate in candidates] == list(range(3, 11))
    assert [candidate.n_segments for candidate in candidates if candidate.chosen] == [len(sizes)]
    assert candidates[len(sizes) - 3].scores["gap" if trees == "sets" else "silhouette"] > 0.1
    assert adjusted_rand_score(groups, result.labels) > 0.9
    assert result.quality.stability > 0.85


def test_random_buying_has_no_gap_and_unsteady_segments():
    quality = segment(shoppers([100] * 12, loyalty=0)[0])[0].quality
    assert max(candidate.scores["gap"] for candidate in quality.candidates) < 0.02
    assert quality.stability < 0.6


def test_auto_separates_customers_who_buy_one_thing_each(trees):
    plans = np.arange(600) % 6
    result, _ = segment(
        frame_of([{(f"plan {plan}",)} for plan in plans]), trees=trees, n_landmarks=100
    )
    assert len(result.quality.sizes) == 6
    assert len(set(zip(plans, result.labels, strict=True))) == 6


@pytest.mark.parametrize(("size", "tolerance"), [(100, 1e-9), (400, 0.03)])
def test_quality_is_that_of_the_full_matrix(size, tolerance):
    purchases, _ = shoppers([size] * 4, loyalty=0.7)
    result, _ = segment(purchases, 4, n_landmarks=200)
    matrix, labels, quality = purtree_distance(purchases), result.labels, result.quality
    assert quality.sizes == sorted(np.bincount(labels), reverse=True)
    assert [quality.log_w, quality.dispersion_explained, quality.silhouette] == pytest.approx(
        [
            np.log(within_dispersion(matrix, labels)),
            dispersion_explained(matrix, labels),
            silhouette(matrix, labels),
        ],
        rel=tolerance,
    )
    rows = result.sample.rows
    np.testing.assert_allclose(result.sample.distances, matrix[np.ix_(rows, rows)], atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_the_order_of_lines_changes_nothing(form):
    purchases, _ = shoppers([200] * 4, loyalty=0.6)
    shuffled = purchases.sample(fraction=1, shuffle=True, seed=0)
    first, labels = segment(purchases, n_landmarks=200, **form)
    second, shuffled_labels = segment(shuffled, n_landmarks=200, **form)
    assert labels == shuffled_labels
    assert first.quality == second.quality


def test_assign_repeats_the_fit_alone_or_together_and_from_many_threads(mixed):
    purchases, result = mixed
    logs = [log_of(purchases.filter(customer=number)) for number in range(60)]
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate(list(pool.map(lambda log: place(result.segmenter, log)[0], logs)))
    labels, notices = place(result.segmenter, log_of(purchases))
    assert (alone == result.labels[:60]).all()
    assert (labels == result.labels).all()
    assert notices == []


def test_refunds_are_no_purchases_yet_everyone_gets_a_segment(mixed, trees):
    purchases, plain = mixed
    refunds = purchases.head(60).with_columns(customer=790 + pl.int_range(60) % 13)
    log = log_of(purchases, refunds)
    result, _ = segment(log, 5, trees=trees, n_landmarks=200)
    assert len(result.labels) == 803
    assert len(set(result.labels[800:])) == 1
    assert adjusted_rand_score(plain.labels, result.labels[:800]) == 1
    labels, notices = place(result.segmenter, log)
    assert (labels == result.labels).all()
    assert [(notice.code, notice.count) for notice in notices] == [("no_purchases", 3)]
    assert place(result.segmenter, log_of(purchases.clear(), refunds))[0][0] == labels[-1]


def test_unseen_products_are_counted(mixed):
    purchases, result = mixed
    novel = purchases.head(2).with_columns(product=pl.Series([900, 901]))
    _, notices = place(result.segmenter, log_of(pl.concat([purchases.head(9), novel])))
    assert [(notice.code, notice.count) for notice in notices] == [("unseen_products", 2)]


def test_erasure_leaves_nothing_of_the_tree_and_little_changed(mixed, trees):
    purchases, _ = mixed
    own = purchases.with_columns(product=pl.col("customer") + 1000).unique("customer", keep="first")
    log = log_of(pl.concat([purchases, own]))
    result, _ = segment(log, 5, trees=trees, n_landmarks=400)
    row = result.segmenter.landmark_rows[0]
    key = path_keys(own.filter(customer=row).drop("customer"))[0, -1]
    erased = result.segmenter.without(result.segmenter.landmark_rows == row)
    assert key in getattr(result.segmenter, "clusters", result.segmenter).landmarks.paths
    assert key not in getattr(erased, "clusters", erased).landmarks.paths
    assert trees == "sets" or key not in erased.tastes.nodes
    assert row not in erased.landmark_rows
    assert (place(erased, log)[0] == result.labels).mean() > 0.97


def test_a_segmenter_answers_until_its_last_landmark_is_erased():
    purchases, _ = shoppers([200] * 4, loyalty=0.6)
    result, _ = segment(purchases, 5, n_landmarks=200)
    labels = result.segmenter.clusters.labels
    assert 0 not in place(result.segmenter.without(labels == 0), log_of(purchases))[0]
    assert len(place(result.segmenter.without(labels >= 0), log_of(purchases))[0]) == 800


baskets = st.sets(st.tuples(st.sampled_from("abc"), st.sampled_from(["x", "y", None])), min_size=1)


@given(
    st.lists(st.tuples(baskets, st.sampled_from([1, 1, 2, 80])), min_size=1, max_size=12),
    st.sampled_from(["auto", 2, 3, 6]),
    st.sampled_from([0, 0.5, "inf"]),
    st.sampled_from(FORMS),
)
def test_any_small_log_gives_full_segments_or_a_refusal(kinds, n_segments, gamma, form):
    trees = [tree for tree, copies in kinds for _ in range(copies)]
    rows = [(customer, *path) for customer, tree in enumerate(trees) for path in tree]
    log = log_of(pl.DataFrame(rows, orient="row", infer_schema_length=None))
    distinct = len({frozenset(path[: 2 if gamma else 1] for path in tree) for tree in trees})
    if distinct < (2 if n_segments == "auto" else n_segments):
        with pytest.raises(InvalidInput, match="told apart"):
            segment(log, n_segments, gamma=gamma, **form)
        return
    first, _ = segment(log, n_segments, gamma=gamma, **form)
    again, _ = segment(log, n_segments, first, gamma=gamma, **form)
    for result in first, again:
        assert min(result.quality.sizes) > 0
        assert n_segments in ("auto", len(result.quality.sizes))
        assert (place(result.segmenter, log)[0] == result.labels).all()
        json.dumps(result.quality.model_dump(), allow_nan=False)


def test_a_log_of_refunds_alone_is_refused(mixed, trees):
    purchases, _ = mixed
    with pytest.raises(InvalidInput, match="no purchase"):
        segment(log_of(purchases.clear(), purchases), trees=trees)


def test_the_exact_computation_is_refused_where_it_would_exhaust_memory():
    with pytest.raises(InvalidInput, match="n_landmarks"):
        segment(shoppers([MAX_LANDMARKS, 1])[0], n_landmarks=None)


@pytest.mark.parametrize(
    "params",
    [{"gamma": -1}, {"gamma": "nan"}, {"n_landmarks": 10**6}, {"n_neighbors": 1}, {"scaling": "x"}],
)
def test_bad_params_are_named(params):
    with pytest.raises(InvalidInput, match=f"params.{next(iter(params))}"):
        LogParams.checked(params)


def test_checking_params_loads_no_heavy_library():
    script = (
        "import sys; from kinfold.analysis.segments.params import LogParams;"
        "LogParams.checked({'gamma': 1});"
        "sys.exit('numba' in sys.modules or 'sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_eight_segments_are_tighter_than_any_peers(public_data):
    lines = paper_purtree.LOGS["Superstore"](public_data / "logs")
    distances = purtree_distance(lines)
    result, _ = segment(pl.DataFrame(lines.to_dict("list")), 8)
    peers = [
        run(8)
        for method, run in paper_purtree.methods(lines, distances).items()
        if "default" not in method
    ]
    best = max(dispersion_explained(distances, labels) for runs in peers for labels in runs)
    assert dispersion_explained(distances, result.labels) >= best
    assert min(result.quality.sizes) / len(distances) >= 0.02
    assert max(result.quality.sizes) / len(distances) <= 0.5
