"""How the columns of a series' next table differ from those that it had."""

import polars as pl

from kinfold.analysis.features import Encoder, slot
from kinfold.analysis.options import Options
from kinfold.analysis.studies.table_scorer import TableScorer
from kinfold.notices import Notice
from kinfold.tables.cells import each, parse_boolean

_MOSTLY = 0.95


def flag_as_before(column: pl.Series, previous: Encoder) -> pl.Series:
    """One cell such as `unknown` turns yes and no into categories; its absence turns them back."""
    earlier = next((one for one in previous.features if one.name == column.name), None)
    if earlier and earlier.kind == "boolean" and column.dtype == pl.Enum:
        answers = each(column.alias("flag"), parse_boolean, pl.Boolean)
        if answers.count() >= _MOSTLY * column.count():
            return answers.alias(column.name)
    if earlier and earlier.kind == "category" and column.dtype == pl.Boolean:
        levels = {parse_boolean(level): level for level in earlier.levels}
        if levels.keys() >= {False, True}:
            words = [levels[False], levels[True]]
            return pl.Series(column.name, words, pl.Enum(words))[column.cast(pl.UInt32)]
    return column


def lost_columns(previous: TableScorer, encoder: Encoder, options: Options) -> list[Notice]:
    """Those that the segments rest on, unless they were left out on purpose."""
    usable = {slot(one.name, one.kind) for one in encoder.features}
    lost = [
        name
        for name, kind in previous.segmenter.features
        if slot(name, kind) not in usable and name not in options.columns.exclude
    ]
    if not lost:
        return []
    detail = (
        f"This series' segments rest on {', '.join(map(repr, lost))}, which this file lacks, or "
        "has blank, constant or of another type. Customers may have moved for that reason alone. "
        "If it is a slip, delete this job and send the mended file, to go on from the job before."
    )
    return [Notice(code="columns_lost", detail=detail, columns=lost)]
