"""A model keeps the hierarchy that it began with, however the catalogue is reorganised later.

Trees are compared by the names on their paths, so a renamed department would move all its buyers.
Each later path is therefore *filed* under the earlier names before anything is measured.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from kinfold.analysis.segmenting.log_branches import judge_branches
from kinfold.cluster.landmarks import Hashes, Indices
from kinfold.cluster.trees import find_keys, name_keys, path_keys
from kinfold.notices import Notice
from kinfold.tables import names
from kinfold.tables.coded import Mask
from kinfold.tables.prepared import Purchases
from kinfold.tables.products import UNKNOWN

_NONE = -1


class _Index:
    """Each key's first row."""

    def __init__(self, entries: pl.DataFrame) -> None:
        self._keys, firsts = np.unique(entries["key"].to_numpy(), return_index=True)
        self._rows = np.append(entries["row"].to_numpy()[firsts].astype(np.intp), _NONE)

    def find(self, keys: Hashes) -> Indices:
        return self._rows[find_keys(self._keys, keys)]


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
        moved = np.full(len(nodes), _NONE)
        if (is_new := nodes[:, -1] == _NONE).any():
            if names.says(paths.columns[-1], names.CATEGORY):
                is_new &= nodes[:, -2] == _NONE  # a known department may gain its own "Other"
            moved[is_new] = self._by_name(paths)[is_new]
        return self._file(purchases, nodes, moved)

    def for_series(self, purchases: Purchases) -> Purchases:
        """A whole log also shows which names replace others, and so where new products belong."""
        paths = purchases.paths
        assert paths is not None
        keys = path_keys(paths)
        nodes, products = self._nodes.find(keys), self._by_name(paths)
        is_known = nodes[:, -1] != _NONE
        if (has_moved := ~is_known & (products != _NONE)).any():
            branches = keys[np.arange(len(keys)), (nodes == _NONE).argmax(axis=1)]
            took_over, is_familiar = judge_branches(purchases.lines, branches, products, is_known)
            has_moved &= took_over | (_blanks(paths) & ~self._filed_blanks[products]).any(axis=1)
            is_renamed = has_moved & is_familiar
            nodes = self._nodes_with(paths.filter(is_renamed), products[is_renamed]).find(keys)
        return self._file(purchases, nodes, np.where(has_moved, products, _NONE))

    def _file(self, purchases: Purchases, nodes: Indices, moved: Indices) -> Purchases:
        """Both hold fitted rows: that of each `moved` product, and one under each known node."""
        paths = purchases.paths
        assert paths is not None
        if self.filed is self._paths and (moved == _NONE).all():
            return purchases
        levels, rows = list[pl.Series](), moved
        for level, own in reversed(list(enumerate(paths))):
            rows = np.where(rows == _NONE, nodes[:, level], rows)
            earlier = self.filed.to_series(level)[rows]
            levels.insert(0, earlier.zip_with(pl.Series(rows != _NONE), own).alias(own.name))
        filed = pl.DataFrame(levels)
        notices = _moved_products(paths, filed, moved != _NONE)
        return replace(purchases, paths=filed, notices=purchases.notices + notices)

    def _by_name(self, paths: pl.DataFrame) -> Indices:
        """Each product's fitted row, unless its path now fills in a level that was blank."""
        rows = self._products.find(name_keys(paths.to_series(-1)))
        if (blank := self._filed_blanks[rows]).any():
            rows[(blank & ~_blanks(paths)).any(axis=1)] = _NONE
        return rows

    @cached_property
    def _filed_keys(self) -> Hashes:
        return path_keys(self.filed)

    @cached_property
    def _filed_blanks(self) -> Mask:
        return _blanks(self.filed)

    @cached_property
    def _nodes(self) -> _Index:
        return self._nodes_with(self._paths.clear(), np.empty(0, np.intp))

    def _nodes_with(self, renamed: pl.DataFrame, its_rows: Indices) -> _Index:
        """A node stands for the place where most of its products are. A blank category has none."""
        paths = pl.DataFrame([pl.concat(it) for it in zip(self._paths, renamed, strict=True)])
        rows = np.concatenate([np.arange(self._paths.height), its_rows])
        named = ~_blanks(paths)
        named[:, -1] = True
        keys, places = path_keys(paths)[named], self._filed_keys[rows][named]
        nodes = pl.DataFrame({"key": keys, "place": places, "row": rows[named.nonzero()[0]]})
        votes = nodes.group_by("key", "place").agg(pl.min("row"), pl.len())
        return _Index(votes.sort("len", "place", descending=True))

    @cached_property
    def _products(self) -> _Index:
        """Those whose name has one place, not counting the lines that left a level blank."""
        blanks = self._filed_blanks
        keys, places = name_keys(self.filed.to_series(-1)), self._filed_keys[:, -1]
        products = pl.DataFrame({"key": keys, "place": places, "blanks": blanks.sum(axis=1)})
        products = (
            products.with_row_index("row").filter(~blanks[:, -1]).unique("place", keep="first")
        )
        fullest = products.filter(pl.col("blanks") == pl.min("blanks").over("key"))
        return _Index(fullest.filter(pl.col("key").is_unique()))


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


def _blanks(paths: pl.DataFrame) -> Mask:
    return np.column_stack([(level == UNKNOWN).to_numpy() for level in paths])
