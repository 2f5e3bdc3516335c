"""What the segments of a log buy: conditions on categories, and the top of the category tree."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import BaseModel

from kinfold.analysis.describe.conditions import Condition, Sample
from kinfold.analysis.describe.wording import coded_words, product_words
from kinfold.cluster.landmarks import Floats, Indices
from kinfold.cluster.purtree.trees import path_keys
from kinfold.tables.prepare.prepared import Purchases

_CANDIDATES = 8  # per segment and level
_CODE = re.compile(r"\S*\d{3}\S*")
_OVER_BOUGHT = 1.15
_BRANCHES = (10, 4)


class Branch(BaseModel):
    """A category's share of the average customer's lines: overall, and in each segment by key."""

    name: str
    overall: float
    shares: dict[str, float]
    children: list["Branch"]


@dataclass(frozen=True)
class _Level:
    node_of: Indices  # per product
    examples: Indices  # per node, a product below it
    shares: Floats  # (segment, node)
    overall: Floats


class Baskets:
    """The sampled customers' lines, counted at every level of the hierarchy."""

    def __init__(self, purchases: Purchases, paths: pl.DataFrame, sample: Sample) -> None:
        self.paths, self.labels, self.sample = paths, purchases.labels, sample
        place = np.full(len(purchases.ids), -1, np.int32)
        place[sample.rows] = np.arange(len(sample.rows))
        lines = purchases.lines
        assert lines.product is not None
        buyers = place[lines.customer]
        kept = lines.is_purchase & (buyers >= 0)
        self.buyers = buyers[kept].astype(np.intp)
        self.products = lines.product[kept].astype(np.intp)

        # Each customer counts once, however many lines they have.
        each = sample.weights / np.maximum(np.bincount(self.buyers, minlength=len(sample.rows)), 1)
        sizes = np.bincount(sample.labels, sample.weights)
        cells = (sample.labels.astype(np.intp) * paths.height)[self.buyers] + self.products
        bought = np.bincount(cells, each[self.buyers], len(sizes) * paths.height)
        self.levels = []
        for keys in path_keys(paths).T:
            _, examples, node_of = np.unique(keys, return_index=True, return_inverse=True)
            totals = np.array([np.bincount(node_of, row) for row in bought.reshape(len(sizes), -1)])
            shares, overall = totals / sizes[:, None], totals.sum(axis=0) / sizes.sum()
            self.levels.append(_Level(node_of, examples, shares.round(9), overall.round(9)))

    def conditions(self) -> list[Condition]:
        """Buying what some segment over-buys, and never buying from a large category."""
        conditions = []
        for depth, level in enumerate(self.levels):
            excess = (level.shares - level.overall) / np.sqrt(level.overall + 1e-3)
            favourites = np.argsort(-excess, axis=1, kind="stable")[:, :_CANDIDATES]
            nodes = np.unique(favourites)
            slots = np.full(len(level.overall), len(nodes))
            slots[nodes] = np.arange(len(nodes))
            holds = np.zeros((len(nodes) + 1, len(self.sample.rows)), bool)
            holds[slots[level.node_of][self.products], self.buyers] = True
            for node, bought in zip(nodes, holds, strict=False):
                topic, name = self._describe(depth, node)
                # A bare code means little to a reader where there is a category to name instead.
                if name is None or (depth and _CODE.fullmatch(name)):
                    continue
                column = self.paths.columns[depth]
                if name.isdecimal():
                    name = coded_words(column, name)
                over = level.shares[:, node] >= _OVER_BOUGHT * level.overall[node]
                words = f"buys {name}", f"bought {name}"
                conditions.append(
                    Condition(column, topic, *words, bought, only_for=over, leads=True)
                )
                if depth == 0 and bought.mean() >= 0.3:
                    words = f"no {name}", f"never bought {name}"
                    conditions.append(Condition(column, topic, *words, ~bought))
        return conditions

    def tree(self, keys: tuple[str, ...], depth: int = 0, parent: int = 0) -> list[Branch]:
        """The largest categories of the top two levels."""
        if depth == min(len(_BRANCHES), len(self.levels)):
            return []
        level = self.levels[depth]
        nodes = np.flatnonzero(level.overall)
        if depth:
            nodes = nodes[self.levels[depth - 1].node_of[level.examples[nodes]] == parent]
        return [
            Branch(
                name=self._describe(depth, node)[1] or "Unknown",
                overall=round(level.overall[node], 4),
                shares=dict(zip(keys, level.shares[:, node].round(4), strict=True)),
                children=self.tree(keys, depth + 1, node),
            )
            for node in nodes[np.argsort(-level.overall[nodes], kind="stable")[: _BRANCHES[depth]]]
        ]

    def _describe(self, depth: int, node: int) -> tuple[tuple[str, ...], str | None]:
        """The node's path, and its name unless that is not known."""
        product = int(self.levels[depth].examples[node])
        path = self.paths.row(product)[: depth + 1]
        name = path[-1]
        if depth == len(self.levels) - 1 and self.labels is not None:
            name = self.labels[product] or name
        known = name and name.casefold().strip("()") != "unknown"
        return ("", *map(str, path)), product_words(name) if known else None
