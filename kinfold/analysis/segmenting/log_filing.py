"""A model keeps the hierarchy that it began with, however the catalogue is reorganised later.

Trees are compared by the names on their paths, so a renamed department would move all its buyers.
Each later path is therefore *filed* under the earlier names before anything is measured.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from kinfold.cluster.landmarks import Floats, Hashes, Indices
from kinfold.cluster.trees import path_keys
from kinfold.notices import Notice
from kinfold.tables import names
from kinfold.tables.coded import Mask
from kinfold.tables.log_source import NO_DAY
from kinfold.tables.prepared import Lines, Purchases
from kinfold.tables.products import UNKNOWN

_NONE = -1


class _Index:
    """Each key's first row."""

    def __init__(self, entries: pl.DataFrame) -> None:
        keys, firsts = np.unique(entries["key"].to_numpy(), return_index=True)
        self._keys = np.append(keys, np.uint64(2**64 - 1))
        self._rows = np.append(entries["row"].to_numpy()[firsts].astype(np.intp), _NONE)

    def find(self, keys: Hashes) -> Indices:
        places = self._keys.searchsorted(keys)
        return np.where(self._keys[places] == keys, self._rows[places], _NONE)


class Filing:
    """The `paths` that a fit saw, and row by row where it `filed` them, if not as they were."""

    def __init__(self, paths: pl.DataFrame, filed: pl.DataFrame | None) -> None:
        self._paths = paths
        self.filed = paths if filed is None else filed

    def for_scoring(self, purchases: Purchases) -> Purchases:
        """Each path is filed by itself, so that a customer's segment does not depend on a batch."""
        paths = purchases.paths
        assert paths is not None
        nodes = self._nodes.find(path_keys(paths))
        is_new = nodes[:, -1] == _NONE
        if is_new.any() and names.says(paths.columns[-1], names.CATEGORY):
            is_new &= nodes[:, -2] == _NONE  # a known department may gain its own "Other"
        moved = np.where(is_new, self._by_name(paths) if is_new.any() else _NONE, _NONE)
        return self._file(purchases, nodes, moved)

    def for_series(self, purchases: Purchases) -> Purchases:
        """A whole log also shows which names replace others, and so where new products belong."""
        paths, bought = purchases.paths, purchases.lines.product
        assert paths is not None and bought is not None
        keys = path_keys(paths)
        nodes, products = self._nodes.find(keys), self._by_name(paths)
        is_known = nodes[:, -1] != _NONE
        if not (elsewhere := ~is_known & (products != _NONE)).any():
            return self._file(purchases, nodes, np.full(len(nodes), _NONE))

        first_new = keys[np.arange(len(keys)), (nodes == _NONE).argmax(axis=1)]
        branches = np.unique(first_new, return_inverse=True)[1]

        def in_branch(counts: Indices) -> Floats:
            return np.asarray(np.bincount(branches, counts)[branches], np.float64)

        lines = np.bincount(bought, minlength=len(nodes))
        familiar = in_branch(lines * elsewhere)
        # A branch that sells the same products alongside the old one, such as a channel, is new.
        alongside = in_branch(_outlasted(purchases.lines, products, is_known) * elsewhere)
        moved = elsewhere & ((2 * alongside < familiar) | _blanks(paths).any(axis=1))
        # A new department that took over a few old products is no renamed one.
        renamed = moved & (2 * familiar >= in_branch(lines))
        sources = np.concatenate([np.arange(self._paths.height), products[renamed]])
        learnt = _index_nodes(_stacked(self._paths, paths.filter(renamed)), self.filed[sources])
        nodes = np.append(sources, _NONE)[learnt.find(keys)]
        return self._file(purchases, nodes, np.where(moved, products, _NONE))

    def _file(self, purchases: Purchases, nodes: Indices, moved: Indices) -> Purchases:
        """A `moved` product goes where its fitted row did, and any other by its known `nodes`."""
        paths = purchases.paths
        assert paths is not None
        if self.filed is self._paths and (moved == _NONE).all():
            return purchases
        levels, sources = list[pl.Series](), moved
        for level, own in reversed(list(enumerate(paths))):
            sources = np.where(sources == _NONE, nodes[:, level], sources)
            earlier = self.filed.to_series(level).alias("level").gather(sources)
            levels.insert(0, earlier.zip_with(pl.Series(sources != _NONE), own).alias(own.name))
        filed = pl.DataFrame(levels)
        notices = _moved_products(paths, filed, moved != _NONE)
        return replace(purchases, paths=filed, notices=purchases.notices + notices)

    def _by_name(self, paths: pl.DataFrame) -> Indices:
        """Each product's fitted row, unless its path now fills in a level that was blank."""
        rows = self._products.find(_name_keys(paths))
        if (blank := self._filed_blanks[rows]).any():
            rows[(blank & ~_blanks(paths)).any(axis=1)] = _NONE
        return rows

    @cached_property
    def _filed_blanks(self) -> Mask:
        return _blanks(self.filed)

    @cached_property
    def _nodes(self) -> _Index:
        return _index_nodes(self._paths, self.filed)

    @cached_property
    def _products(self) -> _Index:
        """Those whose name has one place."""
        keys, places = _name_keys(self.filed), path_keys(self.filed)[:, -1]
        products = pl.DataFrame({"key": keys, "place": places}).with_row_index("row")
        products = products.filter(~self._filed_blanks[:, -1]).unique("place", keep="first")
        return _Index(products.filter(pl.col("key").is_unique()))


def _index_nodes(paths: pl.DataFrame, filed: pl.DataFrame) -> _Index:
    """A node stands for the place where most of its products are. A blank stands for none."""
    named = ~_blanks(paths)
    keys, places = path_keys(paths)[named], path_keys(filed)[named]
    nodes = pl.DataFrame({"key": keys, "place": places, "row": np.nonzero(named)[0]})
    votes = nodes.group_by("key", "place").agg(pl.min("row"), pl.len())
    return _Index(votes.sort("len", "place", descending=True))


def _outlasted(lines: Lines, products: Indices, is_known: Mask) -> Indices:
    """Per path, its lines that may be followed by one of the same product under a known path."""
    assert lines.product is not None
    days = np.zeros(len(lines), np.int32) if lines.day is None else lines.day
    of_path = np.full(len(products), NO_DAY, np.int32)
    np.maximum.at(of_path, lines.product, days)
    of_product = np.full(products.max() + 2, NO_DAY, np.int32)
    np.maximum.at(of_product, products[is_known], of_path[is_known] + (lines.day is None))
    outlasted = days < of_product[products][lines.product]
    return np.bincount(lines.product[outlasted], minlength=len(products))


def _moved_products(paths: pl.DataFrame, filed: pl.DataFrame, moved: Mask) -> list[Notice]:
    if moved.any():
        moved = moved & (path_keys(paths)[:, -1] != path_keys(filed)[:, -1])
    if not (count := int(moved.sum())):
        return []
    now, then = (" > ".join(it.row(int(moved.argmax()))[:-1]) for it in (paths, filed))
    detail = (
        f"{count:,} products are under other categories than before, such as {now!r} for "
        f"{then!r}. They count where they were, so that their buyers keep their segments. To "
        "segment by the new hierarchy, start a new series."
    )
    return [Notice(code="moved_products", detail=detail, count=count)]


def _name_keys(paths: pl.DataFrame) -> Hashes:
    return path_keys(paths.to_series(-1).to_frame())[:, 0]


def _blanks(paths: pl.DataFrame) -> Mask:
    return np.column_stack([(level == UNKNOWN).to_numpy() for level in paths])


def _stacked(top: pl.DataFrame, bottom: pl.DataFrame) -> pl.DataFrame:
    return top.vstack(bottom.rename(dict(zip(bottom.columns, top.columns, strict=True))))
