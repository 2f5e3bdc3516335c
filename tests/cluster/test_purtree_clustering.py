import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from kinfold import SnnDensityPeaks, SnnPurTreeClustering, purtree_distance
from tests.cluster.plain_purtree import frame_of, shoppers

every_mode = pytest.mark.parametrize(
    "params",
    [
        {"n_landmarks": None},
        {"n_landmarks": 150},
        {"n_landmarks": None, "consolidate": False},
        {"n_landmarks": 150, "consolidate": False},
    ],
)


@every_mode
def test_planted_groups_are_found_and_new_customers_placed(params):
    purchases, groups = shoppers([200, 150, 100], loyalty=1)
    model = SnnPurTreeClustering(3, **params).fit(purchases)
    later, later_groups = shoppers([30, 30, 30], seed=1, loyalty=1)
    assert (model.labels_ == groups).all()
    assert (model.predict(later) == later_groups).all()


@every_mode
@pytest.mark.parametrize("gamma", [0, 0.5, math.inf])
def test_labels_depend_on_the_trees_alone(params, gamma):
    purchases, _ = shoppers([80] * 4, loyalty=0.6)
    twins = purchases.filter(pl.col("customer") < 50).with_columns(pl.col("customer") + 320)
    purchases = pl.concat([purchases, twins])
    model = SnnPurTreeClustering(5, gamma=gamma, **params).fit(purchases)
    assert set(model.labels_) == set(range(5))
    assert (model.labels_[:50] == model.labels_[320:]).all()
    assert (model.predict(purchases) == model.labels_).all()
    assert model.predict(purchases.filter(customer=9)) == model.labels_[9]

    shuffled = clone(model).fit(purchases.sample(fraction=1, shuffle=True, seed=1))
    assert (shuffled.labels_ == model.labels_[shuffled.customers_]).all()


def test_the_literal_algorithm_is_density_peaks_on_purtree_distances():
    rng = np.random.default_rng(0)
    # Large baskets leave no ties between neighbours, which the two may break differently.
    purchases = pl.DataFrame(rng.integers([100, 3, 6, 9], size=(9000, 4)))
    peaks = SnnDensityPeaks(4, n_neighbors=10, metric="precomputed")
    model = SnnPurTreeClustering(4, n_neighbors=10, consolidate=False)
    expected = peaks.fit_predict(purtree_distance(purchases))
    assert adjusted_rand_score(expected, model.fit_predict(purchases)) == 1


def test_sizes_stay_usable_when_most_customers_are_alike():
    purchases, _ = shoppers([1500, 100, 100, 100, 100, 60, 25, 15], loyalty=1)
    sizes = np.bincount(SnnPurTreeClustering(8, n_landmarks=500).fit_predict(purchases))
    assert len(sizes) == 8
    assert 0.02 * 2000 <= sizes.min() <= sizes.max() <= 0.5 * 2000


def test_unseen_products_count_through_their_categories():
    purchases, groups = shoppers([90, 60, 30], loyalty=1)
    model = SnnPurTreeClustering(3).fit(purchases)
    assert (model.predict(purchases.with_columns(pl.col("product") + 1000)) == groups).all()
    assert model.predict(frame_of([{("never", "seen", "before")}]))[0] in range(3)


def test_pandas_and_polars_agree_and_keep_the_order_of_appearance():
    purchases, _ = shoppers([40, 40], loyalty=0.7)
    purchases = purchases.reverse().with_columns(pl.format("c{}", "customer").alias("customer"))
    frame = pd.DataFrame(purchases.to_dict(as_series=False), index=np.arange(len(purchases))[::-1])
    model = SnnPurTreeClustering(4).fit(frame)
    assert model.customers_.tolist() == [f"c{number}" for number in reversed(range(80))]
    assert (model.labels_ == SnnPurTreeClustering(4).fit_predict(purchases)).all()
    assert (pickle.loads(pickle.dumps(model)).predict(purchases) == model.labels_).all()


def test_a_product_read_as_a_float_is_the_same_product():
    purchases = pd.DataFrame({"customer": [1, 2, 3, 3], "product": [7, 8, 9, 9]})
    model = SnnPurTreeClustering(3).fit(purchases)
    later = pd.DataFrame({"customer": [1, 2, 3, 4], "product": [7, 8, 9, None]})
    assert (model.predict(later)[:3] == model.labels_).all()


@pytest.mark.parametrize("consolidate", [True, False])
@pytest.mark.parametrize("size", [1, 2, 5])
def test_as_many_clusters_as_customers(consolidate, size):
    purchases = frame_of([{("shared",), (f"own {number}",)} for number in range(size)])
    labels = SnnPurTreeClustering(size, consolidate=consolidate).fit_predict(purchases)
    assert sorted(labels) == list(range(size))


def test_no_matrix_of_all_customers_is_formed():
    purchases, _ = shoppers([2500] * 4)
    SnnPurTreeClustering(4).fit(purchases.head(500))
    tracemalloc.start()
    SnnPurTreeClustering(4).fit(purchases)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000 * 1500 * 8 / 2


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_clusters": 3}, "2 distinct purchase trees of these 3 customers"),
        ({"n_clusters": 2, "gamma": 0}, "1 distinct purchase trees"),
        ({"n_clusters": 2, "n_landmarks": 1}, "n_landmarks"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"gamma": -1}, "gamma"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        SnnPurTreeClustering(**params).fit(
            frame_of([{("x", "a")}, {("x", "a")}, {("x", "b"), ("x", "c")}])
        )


def test_a_frame_that_begins_with_row_ids_is_refused():
    purchases, _ = shoppers([10, 10])
    with pytest.raises(ValueError, match="No customer has more than one row"):
        SnnPurTreeClustering(2).fit(purchases.with_row_index())


def test_predict_needs_a_fit_with_the_same_levels():
    purchases, _ = shoppers([10, 10])
    with pytest.raises(NotFittedError):
        SnnPurTreeClustering(2).predict(purchases)
    with pytest.raises(ValueError, match="2 levels"):
        SnnPurTreeClustering(2).fit(purchases).predict(purchases.drop("category"))
