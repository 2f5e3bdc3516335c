"""Each customer's segment and risk, in pages."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import polars as pl
from pydantic import Field
from sqlalchemy import ColumnElement

from kinfold.analysis import listing
from kinfold.analysis.ordering import Order, Sort
from kinfold.analysis.results import Lifecycle, Overview, Status, Verdict
from kinfold.service.backend import Tenant
from kinfold.service.pages import Paging
from kinfold.service.results import segments
from kinfold.store import assignments as stored
from kinfold.store import orderings
from kinfold.store.models import Assignment, Job
from kinfold.store.scope import Scope
from kinfold.tables.schema import Strict
from kinfold.views import AssignmentView, Page, Text

IS_ACTIVE = Assignment.status == "active"


class Selection(Strict):
    segment: Text | None = None
    verdict: Verdict | None = None
    status: Status | None = None
    lifecycle: Lifecycle | None = None
    min_risk: Annotated[float, Field(ge=0, le=1)] | None = None
    customer_id: Text | None = None
    sort: Sort | None = Field(
        default=None, description="Highest first, nulls last, and ties in the file's order."
    )


class PagedSelection(Selection, Paging):
    pass


class Selected(NamedTuple):
    job: Job
    overview: Overview
    conditions: list[ColumnElement[bool]]


def views(rows: pl.DataFrame, overview: Overview) -> list[dict[str, Any]]:
    """Rows in the shape of `AssignmentView`."""
    return listing.items(rows, listing.segment_fields(overview))


def _conditions(wanted: Selection, overview: Overview) -> Iterator[ColumnElement[bool]]:
    if wanted.segment:
        yield Assignment.segment == segments.find(overview, wanted.segment).key
    if wanted.verdict:
        keys = [it.key for it in overview.segments if it.verdict == wanted.verdict]
        yield Assignment.segment.in_(keys)
    if wanted.status:
        yield Assignment.status == wanted.status
    if wanted.lifecycle:
        yield Assignment.lifecycle == wanted.lifecycle
    if wanted.min_risk is not None:
        yield Assignment.churn_risk >= wanted.min_risk


def read_page(
    scope: Scope,
    job: Job,
    paging: Paging,
    *conditions: ColumnElement[bool],
    order: Order | None = None,
) -> tuple[pl.DataFrame, str | None]:
    """The rows of one page, and the cursor of the next."""
    after, most = paging.position(), paging.limit + 1
    if order is None:
        rows = stored.read(scope, job, *conditions, after=after, most=most)
    else:
        rows = pl.DataFrame()
        for batch in stored.batches_in(order, scope, job, *conditions, after=after, wanted=most):
            if (rows := rows.vstack(batch)).height >= most:
                break
    places = rows["place" if order else "position"]
    return rows.head(paging.limit), str(places[paging.limit - 1]) if len(rows) >= most else None


def select(tenant: Tenant, job_id: str, wanted: Selection, order: Order | None) -> Selected:
    """The job, ready to be read in `order`, and the conditions for all but `customer_id`."""
    with tenant.reading() as scope:
        job = segments.succeeded(scope, job_id)
        overview = segments.overview_of(job)
        is_ready = order is None or orderings.exist(scope, job)
    if not is_ready:
        with tenant.writing() as scope:
            stored.add_orderings(scope, scope.get(Job, job_id))
    return Selected(job, overview, list(_conditions(wanted, overview)))


def page(tenant: Tenant, job_id: str, wanted: PagedSelection) -> Page[AssignmentView]:
    job, overview, conditions = select(tenant, job_id, wanted, wanted.sort)
    with tenant.reading() as scope:
        if wanted.customer_id:
            rows, cursor = stored.read_customer(scope, job, wanted.customer_id, *conditions), None
        else:
            rows, cursor = read_page(scope, job, wanted, *conditions, order=wanted.sort)
    return Page[AssignmentView].model_validate(
        {"items": views(rows, overview), "next_cursor": cursor}
    )
