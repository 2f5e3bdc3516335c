"""When two ids are one customer's. Files, series, look-ups, erasure and syncs all go by this."""

from collections.abc import Iterable

import polars as pl

EMAIL = r"[^@\s]{1,64}@[^@\s]{3,255}"
_WHOLE_NUMBER = "^-?[0-9]+$"
_SPREADSHEET_NUMBER = "^(-?[0-9]+)[.,]0$"


def id_keys(ids: pl.Series) -> pl.Series:
    """One file's ids as they are compared.

    An e-mail's case and Unicode form do not count, nor does a `.0` that every number has.
    """
    keys = _folded(ids)
    # A pattern takes ten times as long as a look at the ends.
    if not (keys.str.ends_with(".0") | keys.str.ends_with(",0")).any():
        return keys
    if keys.str.contains(_SPREADSHEET_NUMBER).any() and not keys.str.contains(_WHOLE_NUMBER).any():
        return keys.str.replace(_SPREADSHEET_NUMBER, "$1")
    return keys


BY_KEY = pl.col("customer_id").map_batches(id_keys, pl.String).alias("key")


def key_choices(customer_ids: Iterable[str]) -> tuple[pl.Series, pl.Series]:
    """Each id's key, and the one to try where a file lacks that: it may have both `7.0` and `7`."""
    firsts = _folded(pl.Series(list(customer_ids), dtype=pl.String))
    return firsts, firsts.str.replace(_SPREADSHEET_NUMBER, "$1")


def possible_keys(*customer_ids: str) -> list[str]:
    """All of their `key_choices`, the first choices first."""
    return pl.concat(key_choices(customer_ids)).unique(maintain_order=True).to_list()


def are_customers(ids: pl.Series, customer_ids: Iterable[str]) -> pl.Series:
    """Which of one file's ids are these customers'."""
    keys, (firsts, seconds) = id_keys(ids), key_choices(customer_ids)
    if not firsts.equals(seconds):
        held = keys.filter(keys.is_in(firsts.implode()))
        firsts = firsts.zip_with(firsts.is_in(held.implode()), seconds)
    return keys.is_in(firsts.implode()).fill_null(False)


def _folded(ids: pl.Series) -> pl.Series:
    if not ids.str.contains("@", literal=True).any():
        return ids
    is_address = ids.str.contains(f"^{EMAIL}$").fill_null(False)
    return ids.str.normalize("NFKC").str.to_lowercase().zip_with(is_address, ids)
