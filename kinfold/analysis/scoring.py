"""Segments, risks and reasons for customers who were not in the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from kinfold.analysis.assignments import assignment_frame
from kinfold.analysis.model import Model
from kinfold.analysis.series.drift import drift_notices, find_drift
from kinfold.notices import Notice
from kinfold.tables.prepare.matched import OtherTable
from kinfold.tables.prepare.records import Record
from kinfold.tables.table import Table


@dataclass(frozen=True)
class Scores:
    """Like a result's assignments, with a list of `reasons` for each customer."""

    assignments: pl.DataFrame
    warnings: list[Notice]


def score_records(model: Model, records: Sequence[Record], as_of: date | None = None) -> Scores:
    """Each record is like a row of the fitted table: a customer, or a purchase line."""
    return _score(model, model.reader.from_records(records), [], as_of)


def score_table(model: Model, table: Table, as_of: date | None = None) -> Scores:
    """Score a whole dataset."""
    return _score(model, model.reader.from_table(table), table.profile.warnings, as_of)


def check_table(model: Model, table: Table) -> None:
    """Refuse a dataset that lacks a column, without reading it."""
    OtherTable(table, model.columns).require(model.reader.needed)


def _score(model: Model, rows: Any, imported: list[Notice], as_of: date | None) -> Scores:
    scored = model.scorer.score(rows, model.options, as_of)
    drift = drift_notices(find_drift(model.histograms, scored.watched))
    assignments = assignment_frame(scored.ids, scored.labels, model.keys, scored.columns)
    return Scores(assignments, imported + scored.notices + drift)
