import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from kinfold import s_distance
from kinfold.cluster.scs.affinity import affinity_graph, neighbors_of
from kinfold.cluster.scs.centres import centres_of, nearest_centres, settle_centres
from kinfold.cluster.scs.embedding import low_spectrum
from kinfold.cluster.scs.scaling import fit_scaling
from tests.cluster.plain_spectral import plain_affinity, plain_eigenpairs


@pytest.mark.parametrize("seed", range(3))
def test_affinity_follows_the_paper(seed):
    points = np.random.default_rng(seed).lognormal(size=(80, 4))
    graph = affinity_graph(*neighbors_of(points, 7))
    np.testing.assert_allclose(graph.toarray(), plain_affinity(points, 7), atol=1e-9)


@pytest.mark.parametrize(("size", "spread"), [(100, 2.0), (600, 0.3), (600, 2.5)])
def test_spectrum_matches_a_dense_solver_even_on_a_disconnected_graph(size, spread):
    points = make_blobs(size, 6, centers=5, cluster_std=spread, random_state=0)[0] + 30
    values, vectors = plain_eigenpairs(points, 10)
    spectrum = low_spectrum(affinity_graph(*neighbors_of(points, 10)), 8, seed=0)
    np.testing.assert_allclose(spectrum.values, values[:8], rtol=0.02, atol=1e-4)
    assert subspace_angles(spectrum.vectors[:, :5], vectors[:, :5]).max() < 0.02


def test_paper_scaling_shifts_only_the_columns_that_need_it():
    values = np.array([[-2.0, 3, 0], [0, 5, 0], [7, 90, 0]])
    shifted = values + np.array([2.001, 0, 0.001])
    scaled = fit_scaling(values, "paper").apply(values)
    np.testing.assert_allclose(s_distance(scaled), s_distance(shifted))


def test_range_scaling_keeps_rows_far_outside_the_range_positive():
    scaling = fit_scaling(np.array([[-2.0, 4], [6, 4]]), "range")
    assert scaling.apply(np.array([[-2.0, 4], [6, 4]])).tolist() == [[0.5, 0.5], [1.5, 0.5]]
    assert (scaling.apply(np.array([[-1e9, -1e9]])) > 0).all()


def test_centres_are_weighted_means():
    random = np.random.default_rng(0)
    points, weights, labels = random.normal(size=(50, 3)), random.random(50), np.arange(50) % 4
    expected = [np.average(points[labels == k], 0, weights[labels == k]) for k in range(4)]
    np.testing.assert_allclose(centres_of(points, weights, labels), expected)


@pytest.mark.parametrize("width", [1, 4, 7])
def test_each_point_gets_its_nearest_centre(width):
    random = np.random.default_rng(width)
    points, centres = random.normal(size=(300, width)), random.normal(size=(5, width))
    assert np.array_equal(nearest_centres(points, centres), cdist(points, centres).argmin(axis=1))


def test_centres_settle_where_k_means_does():
    points = make_blobs(400, 5, centers=4, cluster_std=3, random_state=0)[0]
    weights = np.random.default_rng(0).uniform(1, 3, 400)
    expected = KMeans(4, init=points[:4], tol=0).fit(points, sample_weight=weights)
    settled = settle_centres(points, weights, points[:4])
    assert np.array_equal(settled.labels, expected.labels_)
    np.testing.assert_allclose(settled.centres, expected.cluster_centers_)


def test_a_centre_without_points_is_given_some():
    points = np.array([[0.0], [1], [10], [11]])
    settled = settle_centres(points, np.ones(4), np.array([[5.0], [500]]))
    assert sorted(settled.centres[:, 0]) == [0.5, 10.5]
