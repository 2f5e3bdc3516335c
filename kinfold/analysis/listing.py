"""The customer list as it is handed out: named, and safe to open in a spreadsheet."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import polars as pl

from kinfold.analysis.assignments import FIELDS, Use
from kinfold.analysis.carried import CARRIED
from kinfold.analysis.ordering import rows_in
from kinfold.analysis.results import Overview

SegmentFields = dict[str, dict[str, str]]  # by key, the fields that come with a segment

BETWEEN_ITEMS = "; "
_ALL_NULL = dict.fromkeys(field.name for field in FIELDS)
# Where a spreadsheet may begin a cell: some locales split on semicolons or tabs, quoted or not.
_CELL_STARTS = ("^", r"[;\t\r\n]")
_FORMULA = r"\s*[=+\-@＝＋－＠]"
_OWN_WORDS = ("segment", "verdict", "status", "previous_segment", "lifecycle")  # no user's text
# What a spreadsheet would read as a number, and show without its zeros or its last digits.
_SPOILT_NUMBER = r"^(0[0-9]+|[0-9]{12,}|[0-9]+[eE][0-9]+)$"
_FOR_A_CALL = ("value_at_risk", "churn_risk", "reasons", "lifecycle", "last_seen", "next_date")


def segment_fields(overview: Overview) -> SegmentFields:
    return {it.key: {"segment_name": it.name, "verdict": it.verdict} for it in overview.segments}


def items(assignments: pl.DataFrame, segments: SegmentFields) -> list[dict[str, Any]]:
    """Rows with every field of `AssignmentView`."""
    return [_ALL_NULL | row | segments[row["segment"]] for row in assignments.to_dicts()]


def labelled(assignments: pl.DataFrame, overview: Overview) -> pl.DataFrame:
    """The columns of the CSV file, in their public order."""
    segments, columns = segment_fields(overview), []
    places = assignments["segment"].cast(pl.String).cast(pl.Enum([*segments])).to_physical()
    for field in FIELDS:
        column = pl.col(field.name) if field.name in assignments else pl.lit(None, field.dtype)
        if Use.OF_SEGMENT in field.uses:
            said = pl.Series([fields[field.name] for fields in segments.values()], dtype=pl.String)
            column = pl.lit(said[places])
        elif field.dtype == pl.List and assignments.schema.get(field.name) != pl.String:
            column = column.cast(field.dtype).list.join(BETWEEN_ITEMS)
        columns.append(column.alias(field.name))
    return assignments.select(columns)


def call_list(
    ranked: pl.DataFrame, overview: Overview, carry: Sequence[str], first_rank: int = 1
) -> pl.DataFrame:
    """The call list's columns, for assignments that are in its order already."""
    fields = labelled(ranked, overview).with_row_index("rank", first_rank)
    columns = {name: fields[name] for name in ("rank", "customer_id")}
    for number, name in enumerate(carry):
        while name in fields or name in columns:
            name += " (file)"
        columns[name] = ranked[CARRIED].list.get(number).replace("", None)
    return pl.DataFrame(columns | {name: fields[name] for name in (*_FOR_A_CALL, *fields.columns)})


def whole_call_list(
    assignments: pl.DataFrame, overview: Overview, carry: Sequence[str]
) -> pl.DataFrame:
    """From all of a result's assignments, `with_carried`."""
    return call_list(assignments[rows_in("call_list", assignments)], overview, carry)


def to_csv(listed: pl.DataFrame, *, raw: bool = False, header: bool = True) -> bytes:
    """Unless `raw`, an apostrophe goes before text that a spreadsheet would run."""
    return _written(listed if raw else _escaped(listed), header=header)


def to_spreadsheet(listed: pl.DataFrame, *, raw: bool = False, header: bool = True) -> bytes:
    """`to_csv` for a double click: ids and phone numbers keep their digits, and names accents."""
    if raw:
        return _written(listed, header=header)
    # A carried column's name is the user's text too.
    names = pl.DataFrame([listed.columns], orient="row")
    # Without the mark, Excel reads UTF-8 in the machine's own code page.
    start = BOM_UTF8 + _written(_escaped(names), header=False) if header else b""
    texts = pl.col(pl.String).str.replace(_SPOILT_NUMBER, "'$1")
    numbered = pl.DataFrame({str(number): column for number, column in enumerate(listed)})
    return start + _written(_escaped(numbered).with_columns(texts), header=False)


def _escaped(listed: pl.DataFrame) -> pl.DataFrame:
    # Looking for each kind of start apart takes a quarter of the time of replacing.
    texts = pl.col(pl.String).exclude(_OWN_WORDS)
    pattern = f"({'|'.join(_CELL_STARTS)})({_FORMULA})"
    first, later = (texts.str.contains(start + _FORMULA).any() for start in _CELL_STARTS)
    risky = [it.name for it in listed.select(first | later) if it.item()]
    return listed.with_columns(pl.col(name).str.replace_all(pattern, "$1'$2") for name in risky)


def _written(listed: pl.DataFrame, *, header: bool) -> bytes:
    file = BytesIO()
    listed.write_csv(file, include_header=header)
    return file.getvalue()
