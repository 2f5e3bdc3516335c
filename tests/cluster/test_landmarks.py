import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kinfold import s_distance
from kinfold.cluster.landmarks import hash_rows, keep_smallest, sample_distinct, vote
from kinfold.cluster.scs.placement import Placement

small_integers = st.sampled_from([-0.0, 0.0, 1.0, 2.0, -1.0])


@given(arrays(st.sampled_from([np.float32, np.float64]), (30, 3), elements=small_integers))
def test_hashes_are_equal_exactly_where_rows_are(values):
    hashes = hash_rows(values, 0)
    assert ((hashes[:, None] == hashes) == (values[:, None] == values).all(axis=2)).all()
    assert (hash_rows(np.asfortranarray(values), 0) == hashes).all()


def test_the_sample_ignores_row_order_and_outlasts_turnover():
    random = np.random.default_rng(0)
    values = random.normal(size=(120_000, 3))

    def drawn(rows):
        return rows[sample_distinct(hash_rows(rows, 0), 500)[0], 0]

    first = drawn(values)
    assert (drawn(random.permutation(values)) == first).all()
    values[:6000] = random.normal(size=(6000, 3))
    assert np.isin(drawn(values), first).mean() > 0.9


def test_a_much_repeated_row_is_kept_with_its_weight():
    values = np.vstack([np.random.default_rng(0).normal(size=(20_000, 2)), np.ones((5000, 2))])
    rows, weights = sample_distinct(hash_rows(values, 0), 1000)
    assert len(rows) == 1000
    assert weights[rows >= 20_000].tolist() == [5000]
    assert weights.sum() == pytest.approx(25_000, rel=0.1)


@given(arrays(np.float64, 20, elements=st.sampled_from([0, 1, 2.5, 7, np.inf])), st.integers(1, 20))
def test_keep_smallest_is_a_stable_sort(scores, count):
    places, smallest = np.empty(count, np.intp), np.empty(count)
    keep_smallest(scores, places, smallest)
    assert (places == np.argsort(scores, kind="stable")[:count]).all()
    assert (smallest == scores[places]).all()


def test_near_landmarks_outvote_one_nearer_but_not_the_row_itself():
    labels = np.array([[1, 2, 2]] * 2, np.int32)
    assert vote(labels, np.array([[1, 1.1, 1.2], [0, 0.1, 0.1]])).tolist() == [2, 1]


def test_placement_through_cells_agrees_with_a_full_search():
    random = np.random.default_rng(0)
    points, queries = random.uniform(0.5, 1.5, (2, 1500, 3))
    labels = random.integers(4, size=1500, dtype=np.int32)
    placement = Placement(points, labels)
    distances = s_distance(queries, points)
    nearest = np.argsort(distances)[:, :5]
    expected = vote(labels[nearest], np.take_along_axis(distances, nearest, 1))
    assert (placement.label(queries, np.asarray) == expected).mean() > 0.99
    assert (placement.label(points, np.asarray) == labels).all()
