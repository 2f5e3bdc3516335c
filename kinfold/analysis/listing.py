"""The customer list as it is handed out: named, and safe to open in a spreadsheet."""

from typing import Any

import polars as pl

from kinfold.analysis.assignments import FIELDS, Use
from kinfold.analysis.results import Overview

SegmentFields = dict[str, dict[str, str]]  # by key, the fields that come with a segment

_ALL_NULL = dict.fromkeys(field.name for field in FIELDS)
# Where a spreadsheet may begin a cell: some locales split on semicolons or tabs, quoted or not.
_FORMULA_START = r"(^|[;\t\r\n])(\s*[=+\-@＝＋－＠])"


def segment_fields(overview: Overview) -> SegmentFields:
    return {it.key: {"segment_name": it.name, "verdict": it.verdict} for it in overview.segments}


def items(assignments: pl.DataFrame, segments: SegmentFields) -> list[dict[str, Any]]:
    """Rows with every field of `AssignmentView`."""
    return [_ALL_NULL | row | segments[row["segment"]] for row in assignments.to_dicts()]


def labelled(assignments: pl.DataFrame, overview: Overview) -> pl.DataFrame:
    """The columns of the CSV file, in their public order."""
    segments, columns = segment_fields(overview), []
    for field in FIELDS:
        column = pl.col(field.name) if field.name in assignments else pl.lit(None, field.dtype)
        if Use.OF_SEGMENT in field.uses:
            by_key = {key: fields[field.name] for key, fields in segments.items()}
            column = pl.col("segment").cast(pl.String).replace_strict(by_key)
        elif field.dtype == pl.List:
            column = column.list.join("; ")
        columns.append(column.alias(field.name))
    return assignments.select(columns)


def to_csv(listed: pl.DataFrame, *, raw: bool = False, header: bool = True) -> bytes:
    """Unless `raw`, an apostrophe goes before text that a spreadsheet would run."""
    if not raw:
        listed = listed.with_columns(pl.col(pl.String).str.replace_all(_FORMULA_START, "$1'$2"))
    return listed.write_csv(include_header=header, float_scientific=False).encode()
