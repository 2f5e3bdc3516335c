"""Related rows that are sent for scoring, read as the fitted ones were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kinfold.analysis.related.activity import Activity
from kinfold.analysis.related.gauge import Gauge, complete_until
from kinfold.analysis.related.read import stale_notices
from kinfold.analysis.related.related import Related, RelatedTable
from kinfold.analysis.related.sources import Source, Sources
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.prepare.log_source import NO_DAY
from kinfold.tables.prepare.matched import OtherTable
from kinfold.tables.prepare.records import Record, Records
from kinfold.tables.related.attributes import RowsByCustomer
from kinfold.tables.related.dated import DatedRows, read_dated
from kinfold.tables.values.dates import to_date
from kinfold.tables.values.typed import typed

Later = Records | OtherTable

_A_FLOW = 30  # customers


@dataclass(frozen=True)
class LaterRows:
    """The main rows, and by name each related table's."""

    sources: Sources
    main: Later | None  # None if there are no sources
    customer_id: str | None
    tables: Mapping[str | None, Later]

    def of(self, ids: pl.Series, day: int | None) -> Related:
        """Matched to these customers, as of `day`; or else of the fit's, or the last row sent."""
        tables, notices = [], list[Notice]()
        for source in self.sources:
            if not source.is_used:
                continue
            assert self.main and source.link.customer_id and source.link.matches
            self.main.require(filter(None, [self.customer_id, source.link.matches]))
            rows = self.tables[source.link.name] if source.link.name else self.main
            if source.gauge:
                table, found = _measured(source, source.gauge, rows, day)
                notices += found
            else:
                table = _described(source, rows)
            tables.append(table)
        related = Related(tables, notices, len(ids))
        return related.matched_to(self.main, self.customer_id, ids) if self.main else related


def related_records(
    sources: Sources, given: Mapping[str, Sequence[Record]]
) -> dict[str | None, Later]:
    """By name. An empty list says that these customers have no rows in that table."""
    named = {it.link.name: it for it in sources if it.link.name}
    for name in given.keys() - named.keys():
        known = f"Its tables are {', '.join(map(repr, named))}." if named else "Leave it out."
        raise InvalidInput("unknown_related", f"The model has no related table {name!r}. {known}")
    tables: dict[str | None, Later] = {}
    for name, source in named.items():
        if source.is_used:
            if name not in given:
                raise missing_table(source, f"Send its records under {name!r} in `related`, or []")
            records = given[name] or [dict.fromkeys(source.needed)]
            tables[name] = rows = Records(records, source.columns)
            rows.require(source.needed)
    return tables


def missing_table(source: Source, remedy: str) -> InvalidInput:
    return InvalidInput(
        "missing_related",
        f"The model also learnt from a table of {source.link.name}, with the columns "
        f"{', '.join(map(repr, source.needed))}. {remedy}.",
    )


def _described(source: Source, rows: Later) -> RelatedTable:
    """Lines of a log need not have its columns about the customer."""
    link = source.link
    assert link.customer_id
    owned = RowsByCustomer(rows, link.customer_id, link.date)
    ids = owned.owners.texts
    blank = pl.Series(dtype=pl.String).clear(len(ids) + 1)
    attributes = [
        owned.values(name) if rows.has(name) else typed(blank, source.columns[name]).alias(name)
        for name in link.attributes or ()
    ]
    return RelatedTable(source, ids, attributes)


def _measured(
    source: Source, fitted: Gauge, later: Later, day: int | None
) -> tuple[RelatedTable, list[Notice]]:
    rows, notices = read_dated(later, source.link), []
    days = fitted.known_on(rows.day[rows.day != NO_DAY])
    if day is not None and (count := int(np.count_nonzero(days > day))):
        detail = (
            f"{count:,} rows of the {fitted.name} are dated after {to_date(day)}, the day scored, "
            "and were left out. To score as of a later day, send `as_of`."
        )
        notices.append(Notice(code="after_as_of", detail=detail, count=count))
    gauge = _moved(fitted, rows, days, day)
    notices += stale_notices(gauge) if day is not None else []
    return RelatedTable(source, rows.ids, (), Activity.of(rows, gauge)), notices


def _moved(fitted: Gauge, rows: DatedRows, days: np.ndarray, day: int | None) -> Gauge:
    """Only the rows of many customers can show that a table ends early."""
    last = int(days.max(initial=fitted.last_day))
    as_of = last if day is None else day
    if last == fitted.last_day and as_of <= fitted.as_of:
        return replace(fitted, as_of=as_of, last_day=min(last, as_of))
    is_whole = len(rows.ids) >= _A_FLOW
    return replace(fitted, as_of=as_of, last_day=complete_until(days, as_of) if is_whole else as_of)
