import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale
from sklearn.utils.estimator_checks import check_estimator

from kinfold import SnnDensityPeaks
from kinfold.cluster.purtree.shared_neighbours import WIDEST, neighbourhoods
from kinfold.cluster.purtree.spaces import Coordinates
from tests.cluster import plain_purtree


def shape_set_score(public_data, name, n_neighbors):
    table = np.loadtxt(public_data / "reference" / f"{name}.tsv")
    model = SnnDensityPeaks(len(set(table[:, 2])), n_neighbors=n_neighbors)
    return adjusted_rand_score(table[:, 2], model.fit_predict(minmax_scale(table[:, :2])))


def fit(points, metric, n_clusters=4, n_neighbors=8):
    given = cdist(points, points) if metric == "precomputed" else points
    return SnnDensityPeaks(n_clusters, n_neighbors=n_neighbors, metric=metric).fit(given)


either_metric = pytest.mark.parametrize("metric", ["euclidean", "precomputed"])


@pytest.mark.parametrize(
    ("name", "n_neighbors", "published"),
    [("Aggregation", 15, 0.9594), ("Flame", 5, 0.9502), ("Pathbased", 9, 0.9294), ("Spiral", 5, 1)],
)
def test_the_authors_scores(public_data, name, n_neighbors, published):
    assert round(shape_set_score(public_data, name, n_neighbors), 4) == published


def test_at_least_the_authors_score_on_s2(public_data):
    assert shape_set_score(public_data, "S2", 35) >= 0.9264


@either_metric
@pytest.mark.parametrize("seed", range(12))
def test_equals_the_plain_algorithm(metric, seed):
    # More blobs than clusters leave islands, which need wider neighbourhoods.
    points, _ = make_blobs(90, centers=2 + seed % 6, cluster_std=0.3 + seed / 6, random_state=seed)
    n_clusters, k = 2 + seed % 4, 5 + seed
    labels, centres, density = plain_purtree.density_peaks(cdist(points, points), n_clusters, k)
    model = fit(points, metric, n_clusters, k)
    np.testing.assert_allclose(neighbourhoods(Coordinates(points), np.ones(90), k).density, density)
    assert model.center_indices_.tolist() == centres
    assert model.labels_.tolist() == labels.tolist()


@either_metric
@pytest.mark.parametrize("seed", range(4))
def test_equal_rows_get_equal_labels_in_any_order(metric, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(scale=5, size=(300, 2)).round()  # full of ties and repeats
    order = rng.permutation(len(points))
    labels = fit(points, metric).labels_
    assert (fit(points[order], metric).labels_ == labels[order]).all()
    assert len(np.unique(np.c_[points, labels], axis=0)) == len(np.unique(points, axis=0))


def test_the_centres_are_the_same_among_many_local_peaks():
    points = np.random.default_rng(0).uniform(size=(500, 2))
    _, centres, _ = plain_purtree.density_peaks(cdist(points, points), 40, 5)
    assert fit(points, "euclidean", 40, 5).center_indices_.tolist() == centres


def test_many_equal_rows_make_a_peak():
    points = np.random.default_rng(0).uniform(size=(100, 2))
    crowded = np.vstack([points, points[[7] * 200]])
    assert fit(crowded, "euclidean").center_indices_[0] == 7


@either_metric
def test_predict_repeats_the_fit_and_places_new_points(metric):
    points, blobs = make_blobs(300, centers=np.eye(4) * 12, random_state=0)
    model = fit(points[:200], metric, n_neighbors=15)
    predicted = model.predict(cdist(points, points[:200]) if metric == "precomputed" else points)
    assert (predicted[:200] == model.labels_).all()
    assert adjusted_rand_score(blobs, predicted) == 1


def test_a_large_island_without_a_centre_joins_the_nearest_cluster():
    centres = [[0, 0], [100, 0], [1000, 0]]
    points, blobs = make_blobs([2 * WIDEST] * 3, centers=centres, random_state=0)
    assert adjusted_rand_score(blobs == 2, fit(points, "euclidean", 2, 20).labels_) == 1


def test_memory_is_far_below_a_matrix_of_all_pairs():
    points, _ = make_blobs(10_000, centers=15, random_state=0)
    fit(points[:100], "euclidean")
    tracemalloc.start()
    fit(points, "euclidean", 15, 20)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(points) ** 2 * 8 / 20


@either_metric
@pytest.mark.parametrize("size", [1, 2, 3])
def test_as_many_clusters_as_points(metric, size):
    assert sorted(fit(np.eye(size), metric, size).labels_) == list(range(size))


@pytest.mark.parametrize(
    ("params", "given", "message"),
    [
        ({}, np.ones((20, 2)), "1 distinct rows"),
        ({}, np.eye(9) * 1e200, "overflow"),
        ({"metric": "cosine"}, np.eye(9), "metric"),
        ({"n_neighbors": 1}, np.eye(9), "n_neighbors"),
        ({"metric": "precomputed"}, np.ones((9, 2)), "square"),
        ({"metric": "precomputed"}, np.eye(9), "similarities"),
        ({"metric": "precomputed"}, np.eye(9) - 1, "Negative"),
    ],
)
def test_bad_input_is_named(params, given, message):
    with pytest.raises(ValueError, match=message):
        SnnDensityPeaks(**params).fit(given)


@pytest.mark.parametrize(
    ("metric", "exceptions"),
    [
        ("euclidean", set()),
        ("precomputed", {"check_clustering"}),  # it passes coordinates, whatever the metric
    ],
)
def test_scikit_learn_checks(metric, exceptions, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # one check skips itself without it
    results = check_estimator(SnnDensityPeaks(3, metric=metric), on_fail=None)
    assert len(results) > 30
    assert {check["check_name"] for check in results if check["status"] != "passed"} == exceptions
