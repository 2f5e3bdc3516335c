"""A later file's cells, written the way a stored table writes the same column."""

import polars as pl

from kinfold.tables.schema import Column
from kinfold.tables.values.cells import text
from kinfold.tables.values.dates import COUNTS
from kinfold.tables.values.ids import id_keys
from kinfold.tables.values.typed import typed

ID_ROLES = ("customer_id", "guest_id", "order_id", "product")
_WHOLE_NUMBER = "^-?[0-9]+"


def clock(cells: pl.Series) -> pl.Series:
    """The hour and minute in each cell of a column of dates, where one is written."""
    return text(cells).str.extract("([0-9]{1,2}:[0-9]{2})").str.zfill(5)


def rewritten(cells: pl.Series, own: Column, stored: Column, example: pl.Series) -> pl.Series:
    """`example` holds some of the stored cells. What needs no change is returned as it is."""
    if stored.role in ID_ROLES:
        return _ids(cells, example)
    if own.type != stored.type or own.needs:
        return cells
    if own.type == "number" and own.decimal != stored.decimal:
        return text(cells).str.replace_many([".", ","], [",", "."])
    if own.type == "date" and own.date_format != stored.date_format:
        return _dates(cells, own, stored.date_format or "ymd").fill_null(text(cells))
    return cells


def _ids(cells: pl.Series, example: pl.Series) -> pl.Series:
    """A `.0` is set aside only where every number of a column has it, so all must or none."""

    def ending(ids: pl.Series) -> str:
        numbers = ids.filter(ids.str.contains(f"{_WHOLE_NUMBER}([.,]0)?$"))
        return numbers[0][-2:] if len(numbers) and id_keys(numbers)[0] != numbers[0] else ""

    ids = text(cells)
    own, wanted = ending(ids), ending(text(example))
    if own == wanted:
        return cells
    return ids.str.replace(f"({_WHOLE_NUMBER}){'[.,]0' if own else ''}$", f"${{1}}{wanted}")


def _dates(cells: pl.Series, own: Column, date_format: str) -> pl.Series:
    days = typed(cells, own)
    if date_format in COUNTS:
        epoch, per_day, _ = COUNTS[date_format]
        return text((days.cast(pl.Int64) + epoch) * per_day)
    if "%" in date_format:
        return days.cast(pl.Datetime).dt.strftime(date_format)
    # This form is read rightly under any order of day and month.
    return days.cast(pl.String) + (" " + clock(cells)).fill_null("")
