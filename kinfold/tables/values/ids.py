"""When two ids are one customer's. Files, series, look-ups, erasure and syncs all go by this."""

import polars as pl

EMAIL = r"[^@\s]{1,64}@[^@\s]{3,255}"
_WHOLE_NUMBER = "^-?[0-9]+$"
_SPREADSHEET_NUMBER = "^(-?[0-9]+)[.,]0$"


def id_keys(ids: pl.Series) -> pl.Series:
    """One file's ids as they are compared.

    An e-mail's case and Unicode form do not count, nor does a `.0` that every number has.
    """
    keys = _folded(ids)
    if keys.str.contains(_SPREADSHEET_NUMBER).any() and not keys.str.contains(_WHOLE_NUMBER).any():
        return keys.str.replace(_SPREADSHEET_NUMBER, "$1")
    return keys


BY_KEY = pl.col("customer_id").map_batches(id_keys, pl.String).alias("key")


def possible_keys(customer_id: str) -> list[str]:
    """The keys to look one id up by, in this order: a file may have both `7.0` and `7`."""
    alone = pl.Series([customer_id])
    return list(dict.fromkeys([_folded(alone).item(), id_keys(alone).item()]))


def is_customer(ids: pl.Series, customer_id: str) -> pl.Series:
    """Which of one file's ids are this customer's."""
    keys = id_keys(ids)
    found = [keys.eq_missing(key) for key in possible_keys(customer_id)]
    return next((theirs for theirs in found if theirs.any()), found[0])


def _folded(ids: pl.Series) -> pl.Series:
    if not ids.str.contains("@", literal=True).any():
        return ids
    is_address = ids.str.contains(f"^{EMAIL}$").fill_null(False)
    return ids.str.normalize("NFKC").str.to_lowercase().zip_with(is_address, ids)
