"""Whether a branch that is new to a series has replaced an old one, or stands beside it."""

import numpy as np
import polars as pl

from kinfold.cluster.landmarks import Hashes, Indices
from kinfold.tables.coded import Mask
from kinfold.tables.prepared import Lines

_STILL_SELLING = 0.25  # of the products' usual lines a day
_FAMILIAR = 0.5  # of a branch's lines


def judge_branches(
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
