"""The tree behind a table's rules."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.tree import DecisionTreeRegressor

from kinfold.analysis.segments.table.splitting import grow_tree

NUMBER, CATEGORY = np.array([False]), np.array([True])


def tree_of(column, kind, target, leaves=2):
    values, targets = np.float32(column)[:, None], np.float64(target)[:, None]
    return grow_tree(values, [0], kind, targets, np.ones(len(values)), leaves)


def sides(tree, *column):
    leaves = tree.leaves(np.float32(column)[:, None])
    return (leaves != leaves[0]).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_it_parts_rows_as_scikit_learn_does(seed):
    random = np.random.default_rng(seed)
    values = random.integers([30, 1, 9, 4], size=(2000, 4)).astype(np.float32)
    targets = np.sin(values @ random.normal(size=(4, 3)) / 6) + random.normal(size=(2000, 3)) / 9
    values[random.random(2000) < 0.1, 2] = np.nan
    weights = random.uniform(1, 5, 2000)
    tree = grow_tree(values, [0, 1, 2, 3], np.array([0, 0, 0, 1], bool), targets, weights, 16)
    design = np.column_stack([values[:, :3], values[:, 3:] == np.arange(4)])
    peer = DecisionTreeRegressor(max_leaf_nodes=16, min_samples_leaf=3, random_state=0)
    expected = peer.fit(design, targets, sample_weight=weights).apply(design)
    assert adjusted_rand_score(tree.leaves(values), expected) == 1


def test_numbers_that_barely_differ_are_told_apart():
    low, high = np.float32(1), np.nextafter(np.float32(1), np.float32(2))
    assert sides(tree_of([low, high] * 5, NUMBER, [0, 1] * 5), low, high) == [False, True]


@pytest.mark.parametrize("kind", [NUMBER, CATEGORY])
def test_missing_values_can_be_set_apart(kind):
    tree = tree_of([1, 2, np.nan] * 5, kind, [0, 0, 1] * 5)
    assert sides(tree, 1, 2, 3, np.nan) == [False, False, False, True]


@pytest.mark.parametrize("usual", [1, 2])
def test_a_later_missing_number_goes_with_the_majority(usual):
    column = [1, 2, usual] * 5
    assert sides(tree_of(column, NUMBER, column), usual, np.nan) == [False, False]


def test_what_gains_nothing_is_not_split():
    column = np.arange(40) % 8
    tree = tree_of(column, NUMBER, 0.1 * (column > 3), leaves=8)
    assert len(np.unique(tree.leaves(np.float32(column)[:, None]))) == 2
