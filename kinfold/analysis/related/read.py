"""From a job's related tables to what they say of its customers."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from kinfold.analysis.options import Options
from kinfold.analysis.related.activity import Activity
from kinfold.analysis.related.gauge import SHORT, Gauge, fit_gauge
from kinfold.analysis.related.related import Related, RelatedTable
from kinfold.analysis.related.sources import Source, Sources
from kinfold.notices import Notice
from kinfold.tables.inputs import Inputs
from kinfold.tables.prepare.log_source import NO_DAY
from kinfold.tables.related.attributes import RowsByCustomer, attribute_candidates, describing
from kinfold.tables.related.dated import read_dated
from kinfold.tables.related.link import Link
from kinfold.tables.table import Table, match_name, notice_lines
from kinfold.tables.values.coded import BLANK
from kinfold.tables.values.dates import day_number, to_date

_NOTABLY_STALE = 7  # days


@dataclass(frozen=True)
class Timing:
    """Up to when the dated tables are read."""

    as_of: int | None = None  # None where the main table has no day of its own
    settled: int | None = None  # the tested cut-off: no later row has a say in what is measured


def read_related(
    inputs: Inputs, options: Options, ids: pl.Series, timing: Timing, known: Sources
) -> Related:
    """A column or a measure comes from the first table that has one of its name.

    A series keeps the measures of the tables that are `known` from its run before.
    """
    main, columns = inputs.main, options.columns
    earlier = {it.link.name: it.gauge for it in known}
    tables, notices, taken = _own_columns(inputs, options), [], list(main.column_names)
    for table, link in zip(inputs.related, options.related, strict=True):
        assert link.customer_id
        if link.kind == "attributes":
            clashing = [name for name in table.column_names if match_name(name, taken)]
            matched = _describe(
                table, link, RowsByCustomer(table, link.customer_id), options, clashing
            )
        else:
            matched, found = _measure(table, link, timing, earlier.get(link.name))
            matched = matched.without(taken)
            notices += found
        taken += matched.names
        tables.append(matched)
    for name in sorted(filter(None, earlier.keys() - {it.name for it in options.related})):
        detail = (
            f"This series' run before had a table of {name}, which this one lacks, so risks and "
            "segments may have changed for that reason alone. Send it with every run."
        )
        notices.append(Notice(code="related_missing", detail=detail))
    tables.sort(key=lambda it: it.source.link.name or "")  # so that their order decides nothing
    related = Related(tables, notices).matched_to(main, columns.customer_id, ids)
    return related.with_notices([notice for it in related.tables for notice in _doubts(it)])


def _own_columns(inputs: Inputs, options: Options) -> list[RelatedTable]:
    """Those of a dated log that are about the customer, such as their country."""
    main, columns = inputs.main, options.columns
    if main.profile.kind != "transactions" or not (columns.customer_id and columns.date):
        return []
    parts = [it for it in columns.model_dump().values() if isinstance(it, str)]
    key = columns.customer_id
    link = Link(kind="attributes", customer_id=key, matches=key, date=columns.date)
    own = _describe(
        main, link, RowsByCustomer(main, key, link.date), options, parts + (columns.hierarchy or [])
    )
    return [own] if own.attributes else []


def _describe(
    table: Table, link: Link, owned: RowsByCustomer, options: Options, taken: list[str]
) -> RelatedTable:
    candidates = attribute_candidates(table, owned.key, options.columns, taken)
    names = describing(owned, candidates, options.columns.include) if candidates else []
    source = _source(table, link.model_copy(update={"attributes": names}))
    ids = owned.owners.texts if names or link.name else pl.Series(dtype=pl.String)
    return RelatedTable(source, ids, [owned.values(name) for name in names])


def _measure(
    table: Table, link: Link, timing: Timing, known: Gauge | None
) -> tuple[RelatedTable, list[Notice]]:
    rows, notices = read_dated(table, link), []
    if (undated := (rows.day == NO_DAY) & (rows.owner != BLANK)).any():
        detail = f"In the {link.name}, rows without a readable date were left out"
        notices.append(notice_lines("no_date", detail, table.lines().filter(undated)))
    as_of = day_number(date.today()) + 1 if timing.as_of is None else timing.as_of
    settled = as_of if timing.settled is None else timing.settled
    gauge = fit_gauge(rows, link, as_of, settled, known)
    if gauge is None or (timing.settled is not None and gauge.first_day > settled - SHORT):
        detail = (
            f"The {link.name} are not used, because they begin too late to learn from: send them "
            f"from well before {to_date(settled - SHORT)}, or set a shorter churn.horizon_days."
        )
        notices.append(Notice(code="related_too_recent", detail=detail))
        return RelatedTable(_source(table, link), rows.ids), notices
    if timing.as_of is not None:
        notices += stale_notices(gauge)
    activity = Activity.of(rows, gauge)
    return RelatedTable(_source(table, link, gauge), rows.ids, (), activity), notices


def stale_notices(gauge: Gauge) -> list[Notice]:
    if gauge.as_of - gauge.last_day <= max(_NOTABLY_STALE, 31 * gauge.months):
        return []
    detail = (
        f"The {gauge.name} end on {to_date(gauge.last_day)}, before {to_date(gauge.as_of)}. "
        "Customers are measured by them as of that earlier day, so that nobody seems to have "
        "fallen silent. For current risks, send the later rows too."
    )
    return [Notice(code="related_ends_early", detail=detail)]


def _source(table: Table, link: Link, gauge: Gauge | None = None) -> Source:
    return Source(link, table.profile.model_copy(update={"warnings": []}), gauge)


def _doubts(table: RelatedTable) -> list[Notice]:
    link, notices = table.source.link, []
    if link.kind == "attributes" and not link.attributes:
        detail = (
            f"The {link.name} add nothing: no column of theirs is new, and has one value for each "
            "customer. If the rows are events, they need a column of dates."
        )
        notices.append(Notice(code="related_unused", detail=detail))
    matched = int(np.count_nonzero(table.owners != BLANK))
    if 2 * matched < min(len(table.ids), len(table.owners)):
        detail = (
            f"Only {matched:,} of the {len(table.owners):,} customers are among the "
            f"{len(table.ids):,} ids of the {link.name}. Check that {link.customer_id!r} there "
            f"holds the same ids as {link.matches!r}, written the same way."
        )
        notices.append(Notice(code="few_matched", detail=detail, count=matched))
    return notices
