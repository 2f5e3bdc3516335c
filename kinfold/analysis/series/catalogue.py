"""Mapping a later log to the series' hierarchy: a new branch may have replaced an old one."""

import numpy as np
import polars as pl

from kinfold.analysis.segments.log.catalogue import NOT_FOUND, CatalogueMap, blank_levels
from kinfold.cluster.landmarks import Hashes, Indices
from kinfold.cluster.purtree.trees import path_keys
from kinfold.tables.prepare.prepared import Lines, Purchases
from kinfold.tables.values.coded import Mask

_STILL_SELLING = 0.25  # of the products' usual lines a day
_FAMILIAR = 0.5  # of a branch's lines


def map_whole_log(catalogue: CatalogueMap, purchases: Purchases) -> Purchases:
    """A whole log shows which names replace others, and so where new products belong."""
    paths = purchases.paths
    assert paths is not None
    keys = path_keys(paths)
    nodes, products = catalogue.nodes.find(keys), catalogue.by_name(paths)
    is_known = nodes[:, -1] != NOT_FOUND
    if (has_moved := ~is_known & (products != NOT_FOUND)).any():
        branches = keys[np.arange(len(keys)), (nodes == NOT_FOUND).argmax(axis=1)]
        took_over, is_familiar = _judge_branches(purchases.lines, branches, products, is_known)
        newly_blank = blank_levels(paths) & ~catalogue.mapped_blanks[products]
        has_moved &= took_over | newly_blank.any(axis=1)
        is_renamed = has_moved & is_familiar
        nodes = catalogue.nodes_with(paths.filter(is_renamed), products[is_renamed]).find(keys)
    return catalogue.apply(purchases, nodes, np.where(has_moved, products, NOT_FOUND))


def _judge_branches(
    lines: Lines, branches: Hashes, products: Indices, is_known: Mask
) -> tuple[Mask, Mask]:
    """For each path, whether its branch took its known products over, and is made mostly of them.

    A path that is not known belongs to the branch of its first new node. `products` numbers the
    known products, wherever they are now; the others are negative.
    """
    assert lines.product is not None
    days = np.zeros(len(lines), np.int32) if lines.day is None else lines.day
    first, last = int(days.min()), int(days.max())
    is_concerned = ~is_known | np.isin(products, products[~is_known & (products >= 0)])
    counted = lines.is_purchase & is_concerned[lines.product]
    paths = pl.LazyFrame({"branch": branches, "product": products, "is_known": is_known})
    sales = pl.LazyFrame({"path": lines.product[counted], "day": days[counted]}).join(
        paths.with_row_index("path").cast({"path": pl.Int32}), on="path"
    )

    day, is_familiar = pl.col("day"), pl.col("product") >= 0
    new = sales.filter(~pl.col("is_known"))
    # From the middle of the branch's sales on, since tills and shops do not all switch at once.
    totals = new.group_by("branch").agg(
        lines=pl.len(), familiar=is_familiar.sum(), middle=day.filter(is_familiar).median().floor()
    )
    taken = new.filter(is_familiar).select("branch", "product").unique().join(totals, on="branch")
    old = sales.filter("is_known").select("product", "day").join(taken, on="product")
    remains = old.group_by("branch").agg(old=pl.len(), late=(day >= pl.col("middle")).sum())

    usual = (pl.col("old") + pl.col("familiar")) / (last - first + 1)
    lately = pl.col("late") / (last - pl.col("middle") + 1)
    judged = totals.join(remains, on="branch", how="left").select(
        "branch",
        took_over=lately < _STILL_SELLING * usual,
        is_familiar=pl.col("familiar") >= _FAMILIAR * pl.col("lines"),
    )
    per_path = paths.join(judged, on="branch", how="left", maintain_order="left").collect()
    # Null where nothing was bought under the old paths, or nothing under the new.
    return (
        per_path["took_over"].fill_null(True).to_numpy(),
        per_path["is_familiar"].fill_null(False).to_numpy(),
    )
