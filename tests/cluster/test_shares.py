"""Purchase trees as points, against the plain formula."""

import numpy as np
import polars as pl

from kinfold.cluster.purtree.shares import ShareSpace
from kinfold.cluster.purtree.trees import grow, path_keys


def test_a_coordinate_is_the_root_of_a_nodes_weighted_share_of_spend():
    random, levels = np.random.default_rng(0), np.array([0.7, 0.3])
    keys = path_keys(pl.DataFrame({"top": np.arange(12) % 3, "product": np.arange(12)}))
    customers, products = random.integers(20, size=150), random.integers(12, size=150)
    amounts = random.integers(1, 99, 150).astype(float)
    nodes = np.unique(keys)[::2]
    axes = np.eye(len(nodes), dtype=np.float32)
    space = ShareSpace(levels, nodes, axes, np.zeros(len(nodes)), np.ones(len(nodes)))

    weights = levels @ (keys[products, :, None] == nodes)  # (line, node)
    spent = (customers == np.arange(21)[:, None]) * amounts  # the last customer has no line
    expected = np.sqrt(spent @ weights / spent.sum(axis=1, keepdims=True).clip(min=1))
    found = space.points(grow(keys, customers, products, 21, amounts))
    np.testing.assert_allclose(found, expected, rtol=1e-6)
