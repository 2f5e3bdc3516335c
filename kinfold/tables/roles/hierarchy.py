"""Which columns name a product and the levels above it, in a log or in a product file."""

import re
from collections.abc import Sequence

import polars as pl

from kinfold.errors import InvalidInput
from kinfold.tables.roles import names
from kinfold.tables.schema import Column
from kinfold.tables.table import Table, find_column, match_name
from kinfold.tables.values.cells import text


def _named(columns: Sequence[Column], patterns: tuple[str, ...]) -> list[Column]:
    ranked = [
        (rank, column.name, column)
        for column in columns
        if column.distinct
        and column.type not in ("date", "boolean")
        and (rank := names.rank(column.name, patterns)) is not None
    ]
    return [column for *_, column in sorted(ranked, key=lambda entry: entry[:2])]


def product_columns(
    columns: Sequence[Column], is_catalogue: bool
) -> tuple[list[Column], Column | None]:
    """The levels from the top down, and the column that names the product."""
    if is_catalogue:
        keys = _named(columns, (names.PRODUCT[0], *names.OWN_KEY, *names.LABEL, "name|title"))
        levels = _named(columns, (*names.CATEGORY, "type|group|class"))
        most = max((column.distinct for column in keys), default=0)
        return top_down(levels), next((c for c in keys if c.distinct >= 0.8 * most), None)
    keys = _named(columns, names.PRODUCT) or _named(columns, names.DESCRIPTION)
    # Shops leave the SKU blank on many products, and then only the name tells them apart.
    most = max((column.distinct for column in keys), default=0)
    telling = [column for column in keys if column.distinct >= 0.8 * most]
    tolerated = min((column.missing for column in telling), default=0) + max(2, most / 20)
    product = next((column for column in telling if column.missing <= tolerated), None)
    return top_down(_named(columns, names.CATEGORY)), product


def top_down(levels: Sequence[Column]) -> list[Column]:
    def depth(column: Column) -> tuple[int, int, str]:
        rank = names.rank(column.name, names.CATEGORY)
        return len(names.CATEGORY) if rank is None else rank, column.distinct, column.name

    # Beside `aisle`, `aisle_id` is the same level again.
    stems = [re.sub(" (name|desc)$", "", names.words(column.name)) for column in levels]
    twins = {f"{stem} id" for stem in stems}
    return sorted((c for c in levels if names.words(c.name) not in twins), key=depth)


def inferred_hierarchy(table: Table, products: Table | None) -> list[str] | None:
    columns = table.profile.columns
    own = [column.name for column in top_down([c for c in columns if c.role == "category"])]
    leaf = table.profile.having("product")
    if products is None:
        return own + leaf or None
    levels, key = product_columns(products.profile.columns, is_catalogue=True)
    in_log = key and match_name(key.name, [column.name for column in columns])
    if in_log and names.says(in_log, names.PRODUCT):
        leaf = [in_log]
    if not leaf:
        raise InvalidInput(
            "no_product_column",
            "No column joins the log to the product file. Set columns.hierarchy, and end it with "
            "the product column that both files have.",
        )
    return ([level.name for level in levels] or own) + leaf


def checked_hierarchy(hierarchy: list[str], table: Table, products: Table | None) -> list[str]:
    """The names as the files spell them. Levels may be in either file; the last is in the log."""
    listed = products.profile.columns if products else []
    levels = [
        match_name(name, [column.name for column in listed])
        or find_column([*table.profile.columns, *listed], name).name
        for name in hierarchy[:-1]
    ]
    levels.append(table.column(hierarchy[-1]).name)
    if len(set(levels)) < len(levels):
        raise InvalidInput("repeated_column", "columns.hierarchy names a column twice.")
    if (
        products
        and not catalogue_keys(products, levels[-1]).is_in(_distinct(table, levels[-1])).any()
    ):
        raise InvalidInput(
            "no_product_matches",
            f"No value of {levels[-1]!r} in the log is in the product file. Check that the two "
            "belong together, or end columns.hierarchy with the column that joins them.",
            column=levels[-1],
        )
    return levels


def _distinct(table: Table, name: str) -> pl.Series:
    return text(table.cells(name).unique()).implode()


def catalogue_keys(products: Table, leaf: str) -> pl.Series:
    """The column of the product file that the log's `leaf` joins."""
    columns = products.profile.columns
    key = product_columns(columns, is_catalogue=True)[1]
    name = match_name(leaf, [column.name for column in columns]) or (key.name if key else leaf)
    return text(products.cells(name))


def label_column(columns: Sequence[Column], leaf: str) -> str | None:
    """The column with readable names, if the products themselves are codes."""
    worded = [it for it in _named(columns, names.LABEL) if it.name != leaf and it.type != "number"]
    labels = sorted((it.name for it in worded), key=lambda it: "description" in names.words(it))
    return labels[0] if labels and names.says(leaf, (names.PRODUCT[0], *names.OWN_KEY)) else None
