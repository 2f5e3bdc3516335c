"""Segments, risks and reasons for customers who were not in the fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from kinfold.analysis.assignments import assignment_frame
from kinfold.analysis.model import Model
from kinfold.analysis.related.later import Later, LaterRows, missing_table, related_records
from kinfold.analysis.related.sources import Source
from kinfold.analysis.series.drift import drift_notices, find_drift
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.inputs import Inputs
from kinfold.tables.prepare.matched import OtherTable
from kinfold.tables.prepare.records import Record, Records
from kinfold.tables.related.link import Link
from kinfold.tables.related.pairing import pair_up
from kinfold.tables.table import Table, match_name


@dataclass(frozen=True)
class Scores:
    """Like a result's assignments, with a list of `reasons` for each customer."""

    assignments: pl.DataFrame
    warnings: list[Notice]


def score_records(
    model: Model,
    records: Sequence[Record],
    as_of: date | None = None,
    related: Mapping[str, Sequence[Record]] | None = None,
) -> Scores:
    """Each record is like a row of the fitted table: a customer, or a purchase line.

    `related` has the same customers' rows of each related table, under its name.
    """
    rows, sources = model.reader.from_records(records), model.scorer.sources
    main = Records(records, model.columns) if sources else None
    later = LaterRows(
        sources, main, model.options.columns.customer_id, related_records(sources, related or {})
    )
    return _score(model, rows, later, [], as_of)


def score_table(
    model: Model, table: Table, as_of: date | None = None, related: Sequence[Table] = ()
) -> Scores:
    """Score a whole dataset, with the related tables that the model reads."""
    tables: dict[str | None, Later] = {
        source.link.name: OtherTable(related[place], source.columns)
        for place, source in _sources_of(model, related).items()
    }
    main, key = OtherTable(table, model.columns), model.options.columns.customer_id
    later = LaterRows(model.scorer.sources, main, key, tables)
    imported = Inputs.of(table, None, related).warnings
    return _score(model, model.reader.from_table(table), later, imported, as_of)


def arrange_scored(model: Model, tables: Sequence[Table]) -> list[int]:
    """The order for `Inputs.in_order`. Refuses a missing table or column, and reads no row."""
    order, needed = list(range(len(tables))), model.reader.needed
    able = [at for at in order if all(map(OtherTable(tables[at], model.columns).has, needed))]
    main = max(able or [0], key=lambda at: len(OtherTable(tables[at], model.columns).column_names))
    OtherTable(tables[main], model.columns).require(needed)
    order[0], order[main] = main, 0
    _sources_of(model, [tables[at] for at in order[1:]])
    return order


def scored_links(model: Model, inputs: Inputs) -> list[Link]:
    """For each related table in order, the fit's link, as these tables spell its columns."""

    def spelt(name: str | None, table: Table) -> str | None:
        return name and match_name(name, table.column_names)

    return [
        link.model_copy(
            update={
                "customer_id": spelt(link.customer_id, inputs.related[place]),
                "date": spelt(link.date, inputs.related[place]),
                "matches": spelt(link.matches, inputs.main),
                "matched_customers": None,
            }
        )
        for place, source in sorted(_sources_of(model, inputs.related).items())
        if (link := source.link)
    ]


def _sources_of(model: Model, tables: Sequence[Table]) -> dict[int, Source]:
    """The fitted table that each of these is like. One that was of no use may be missing."""
    sources = [it for it in model.scorer.sources if it.link.name]
    places = pair_up([(it.link.name or "", it.needed) for it in sources], tables)
    for at, source in enumerate(sources):
        if source.is_used and at not in places:
            raise missing_table(source, "Send such a table for these customers too")
    if len(places) < len(tables):
        raise InvalidInput(
            "unknown_related",
            "One of the related tables is like none that the model learnt from. Leave it out, or "
            "run a new job with it.",
        )
    return {place: sources[at] for at, place in places.items()}


def _score(
    model: Model, rows: Any, later: LaterRows, imported: list[Notice], as_of: date | None
) -> Scores:
    scored = model.scorer.score(rows, model.options, as_of, later)
    drift = drift_notices(find_drift(model.histograms, scored.watched))
    assignments = assignment_frame(scored.ids, scored.labels, model.keys, scored.columns)
    return Scores(assignments, imported + scored.notices + drift)
