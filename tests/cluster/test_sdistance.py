import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kinfold import s_distance
from kinfold.cluster.scs.sdistance import NeighborSearch
from kinfold.errors import InvalidInput

shapes = st.tuples(st.integers(1, 12), st.integers(1, 9))
points = arrays(np.float64, shapes, elements=st.floats(1e-6, 1e6))


def plain_squares(left, right):
    p, q = left[:, None], right[None]
    return (np.log((p + q) / 2) - (np.log(p) + np.log(q)) / 2).sum(axis=2)


def test_worked_example():
    assert s_distance([[1, 2]], [[4, 8]])[0, 0] == pytest.approx(0.668047, abs=1e-6)


@given(points)
def test_matches_the_plain_formula(X):
    np.testing.assert_allclose(s_distance(X) ** 2, plain_squares(X, X), atol=1e-12)


@given(points)
def test_is_a_metric(X):
    distances = s_distance(X)
    assert (distances == distances.T).all()
    assert (distances.diagonal() == 0).all()
    assert (distances[:, None] <= distances[:, :, None] + distances[None] + 1e-9).all()


@given(points, st.floats(1e-3, 1e3))
def test_rescaling_a_column_changes_nothing(X, factor):
    rescaled = X.copy()
    rescaled[:, 0] *= factor
    np.testing.assert_allclose(s_distance(rescaled), s_distance(X), atol=1e-9)


def test_tiny_distances_keep_their_digits():
    assert s_distance([[1.0]], [[1 + 1e-9]])[0, 0] == pytest.approx(1e-9 / 8**0.5, rel=1e-5)


@pytest.mark.parametrize(("width", "spread"), [(3, 150), (3000, 3)])
def test_wide_rows_and_extreme_magnitudes_do_not_overflow(width, spread):
    X = np.exp(np.random.default_rng(0).normal(0, spread, (9, width)))
    squares = plain_squares(X, X)
    np.testing.assert_allclose(s_distance(X) ** 2, squares, rtol=1e-9, atol=1e-9)
    assert (NeighborSearch(X).nearest(X, 4)[0] == np.argsort(squares)[:, :4]).all()


@given(points, st.integers(1, 15))
def test_search_finds_the_nearest(X, count):
    queries = X[::-1] * 1.1
    places, distances = NeighborSearch(X).nearest(queries, count)
    squares = plain_squares(queries, X)
    np.testing.assert_allclose(distances**2, np.sort(squares)[:, :count], atol=1e-12)
    np.testing.assert_allclose(distances**2, np.take_along_axis(squares, places, 1), atol=1e-12)


def test_threads_give_the_same_answers():
    X = np.random.default_rng(0).uniform(0.5, 1.5, (1500, 24))
    distances = s_distance(X)
    assert (distances[-5:] == s_distance(X[-5:], X)).all()
    assert (NeighborSearch(X).nearest(X, 3)[0] == np.argsort(distances)[:, :3]).all()


@pytest.mark.parametrize(
    ("X", "Y", "code"),
    [
        ([[1, 0]], None, "not_positive"),
        ([[1, 2]], [[1, -2]], "not_positive"),
        ([[1, np.nan]], None, "not_positive"),
        ([[1, np.inf]], None, "not_positive"),
        ([1, 2], None, "not_a_matrix"),
        ([[1, 2]], [[1]], "shape_mismatch"),
    ],
)
def test_refuses(X, Y, code):
    with pytest.raises(InvalidInput) as caught:
        s_distance(X, Y)
    assert caught.value.code == code
