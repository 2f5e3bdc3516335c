from itertools import combinations, product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kinfold.cluster.partition import Partition
from kinfold.cluster.quality import within_dispersion
from kinfold.cluster.size_limits import size_penalties

seeds = pytest.mark.parametrize("seed", range(4))


def random_partition(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(50, 3))
    return Partition(cdist(points, points), rng.integers(1, 5, 50) * 1.0, rng.integers(5, size=50))


def plain_w(partition, labels):
    return within_dispersion(partition.matrix, labels, partition.weights)


@seeds
def test_no_single_move_lowers_w_after_settling(seed):
    partition = random_partition(seed)
    partition.settle()
    assert partition.dispersion == pytest.approx(plain_w(partition, partition.labels))
    for point, group in product(range(50), range(5)):
        moved = partition.labels.copy()
        moved[point] = group
        assert plain_w(partition, moved) >= partition.dispersion - 1e-8


@seeds
def test_settling_keeps_sizes_in_bounds(seed):
    partition = random_partition(seed)
    smallest, largest = partition.sizes.min(), partition.sizes.max()
    partition.settle(smallest, largest)
    assert smallest <= partition.sizes.min() <= partition.sizes.max() <= largest


@seeds
def test_the_merger_is_the_cheapest(seed):
    partition = random_partition(seed)
    cheapest = min(
        plain_w(partition, np.where(partition.labels == gone, kept, partition.labels))
        for gone, kept in combinations(range(5), 2)
    )
    partition.merge()
    assert partition.dispersion == pytest.approx(cheapest)
    assert plain_w(partition, partition.labels) == pytest.approx(cheapest)


def test_reshuffling_escapes_where_single_moves_cannot():
    blobs = np.arange(60) // 20
    places = np.array([0.0, 100, 110])[blobs, None] + np.random.default_rng(0).normal(size=(60, 1))
    stuck = Partition(cdist(places, places), np.ones(60), np.r_[np.arange(20) % 2, [2] * 40])
    stuck.settle()
    assert sorted(stuck.sizes)[-1] == 40
    freed = stuck.reshuffled()
    assert freed.sizes.tolist() == [20, 20, 20]
    assert freed.dispersion == pytest.approx(plain_w(freed, blobs))


@pytest.mark.parametrize(
    ("bounds", "sizes"),
    [({}, [1, 5, 20]), ({"smallest": 2}, [6, 10, 10]), ({"largest": 15}, [1, 10, 15])],
)
def test_bounds_decide_which_groups_merge(bounds, sizes):
    places = np.array([[0.0], [1], [10], [100]])
    partition = Partition(cdist(places, places), np.array([10.0, 10, 5, 1]), np.arange(4))
    partition.merge(**bounds)
    assert sorted(partition.sizes) == sizes


@seeds
def test_penalties_bring_sizes_within_bounds(seed):
    costs = np.random.default_rng(seed).normal(size=(1000, 6)) + np.array([-3, 0, 0, 0, 1, 4])
    sizes = np.bincount((costs + size_penalties(costs, 30, 400)).argmin(axis=1), minlength=6)
    assert 30 <= sizes.min() <= sizes.max() <= 400


def test_no_penalty_where_equal_customers_put_the_bounds_out_of_reach():
    costs = (1 - np.eye(3)).repeat([60, 39, 1], axis=0)
    assert not size_penalties(costs, 2, 100).any()
