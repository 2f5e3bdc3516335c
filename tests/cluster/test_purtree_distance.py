import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinfold import purtree_distance
from kinfold.cluster.purtree.trees import path_keys
from tests.cluster.plain_purtree import frame_of, shoppers, tree_distance

gammas = st.sampled_from([0, 0.2, 0.5, 1, 10, math.inf])
# Few names, so that trees overlap and every name recurs under other parents.
forests = st.integers(1, 4).flatmap(
    lambda height: st.lists(
        st.sets(st.tuples(*[st.sampled_from("abc")] * height), min_size=1, max_size=8),
        min_size=1,
        max_size=20,
    )
)


@pytest.mark.parametrize(("gamma", "expected"), [(0, 0.5), (0.5, 0.625), (math.inf, 0.875)])
def test_worked_example(gamma, expected):
    first = {("food", "fruit", "apple"), ("food", "fruit", "pear"), ("food", "dairy", "milk")}
    second = {("food", "fruit", "apple"), ("home", "soap", "bar")}
    distances = purtree_distance(frame_of([first, second]), gamma)
    np.testing.assert_allclose(distances, [[0, expected], [expected, 0]])


def test_the_authors_matrix_but_for_their_one_extra_product(public_data):
    log = pd.read_csv(public_data / "logs" / "superstore_795.csv", encoding="mac_roman")
    columns = ["Customer Name", "Product Category", "Product Sub-Category", "Product Name"]
    theirs = np.loadtxt(public_data / "reference" / "purtree_level3_795.csv.gz", delimiter=",")
    differing = np.argwhere(np.abs(purtree_distance(log[columns], math.inf) - theirs) > 1e-12)
    assert len(differing) == 22
    assert (differing == 49).any(axis=1).all()


@given(forests, gammas)
def test_equals_the_plain_formula(trees, gamma):
    expected = [[tree_distance(first, second, gamma) for second in trees] for first in trees]
    np.testing.assert_allclose(purtree_distance(frame_of(trees), gamma), expected, atol=1e-12)


def test_equals_the_plain_formula_when_the_work_is_split_and_nodes_are_rare():
    purchases, _ = shoppers([60] * 20)
    trees = [set(lines.drop("customer").rows()) for lines in purchases.partition_by("customer")]
    distances = purtree_distance(purchases)
    for row, column in np.random.default_rng(0).integers(len(trees), size=(2000, 2)):
        assert distances[row, column] == pytest.approx(
            tree_distance(trees[row], trees[column], 0.5)
        )


@given(forests, gammas)
def test_is_a_metric(trees, gamma):
    distances = purtree_distance(frame_of(trees), gamma)
    assert (distances == distances.T).all()
    assert (distances.diagonal() == 0).all()
    assert (distances <= 1).all()
    assert (distances[:, None, :] <= distances[:, :, None] + distances + 1e-12).all()


@given(forests, st.randoms())
def test_order_and_repeats_of_rows_change_no_bit(trees, random):
    purchases = frame_of(trees)
    shuffled = pl.concat([purchases] * 2).sample(
        fraction=1, shuffle=True, seed=random.randrange(99)
    )
    order = shuffled[:, 0].unique(maintain_order=True).to_numpy()
    assert (purtree_distance(shuffled) == purtree_distance(purchases)[np.ix_(order, order)]).all()


def test_a_name_under_two_parents_is_two_nodes():
    assert purtree_distance(frame_of([{("food", "other")}, {("home", "other")}]))[0, 1] == 1


def test_names_do_not_run_into_each_other():
    assert purtree_distance(frame_of([{("ab", "c")}, {("a", "bc")}]), math.inf)[0, 1] == 1


def test_one_level_gives_the_jaccard_distance():
    trees = [{("a",), ("b",), ("c",)}, {("c",), ("d",)}]
    assert purtree_distance(frame_of(trees))[0, 1] == pytest.approx(0.75)


@pytest.mark.parametrize(
    "purchases",
    [
        pl.DataFrame({"c": [1, 2, 3], "top": ["x"] * 3, "mid": [None, "", "m"], "p": [7] * 3}),
        pl.DataFrame({"c": [1, 2, 3], "top": ["x"] * 3, "mid": [None, np.nan, 1.0], "p": [7] * 3}),
        pd.DataFrame({"c": [1, 2, 3], "top": ["x"] * 3, "mid": [None, "", "m"], "p": [7] * 3}),
        pd.DataFrame([[1, "x", None, 7], [2, "x", np.nan, "7"], [3, "x", 1, 7]], dtype=object),
        pd.DataFrame([[1, "x", None, 7], [2, "x", None, 7], [3, "x", "m", 7]], dtype="category"),
    ],
)
def test_blank_levels_form_a_branch_of_their_own(purchases):
    assert purtree_distance(purchases)[0].tolist() == pytest.approx([0, 0, 3 / 7])


@pytest.mark.parametrize("copies", [1, 2000])
def test_node_keys_stay_as_saved_models_hold_them(copies):
    keys = path_keys(pl.DataFrame({"top": ["food"] * copies, "product": ["café"] * copies}))
    assert keys.tolist() == [[17807080472627485758, 406156225964526565]] * copies


@pytest.mark.parametrize(
    ("purchases", "gamma", "message"),
    [
        (np.zeros((3, 2)), 0.5, "pandas or polars"),
        (pl.DataFrame({"customer": [1]}), 0.5, "product's path"),
        (pl.DataFrame({"customer": [], "product": []}), 0.5, "at least one row"),
        (pd.DataFrame({"customer": [1, None], "product": [1, 2]}), 0.5, "no customer"),
        (
            pl.DataFrame({"customer": [1, np.nan], "product": [1, 2]}, strict=False),
            0.5,
            "no customer",
        ),
        (pl.DataFrame({"customer": [1], "product": [1]}), -1, "gamma"),
        (pl.DataFrame({"customer": [1], "product": [1]}), math.nan, "gamma"),
    ],
)
def test_bad_input_is_named(purchases, gamma, message):
    with pytest.raises((TypeError, ValueError), match=message):
        purtree_distance(purchases, gamma)
