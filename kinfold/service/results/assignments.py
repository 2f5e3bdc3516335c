"""Each customer's segment and risk, in pages or as one CSV file."""

from collections.abc import Iterator
from typing import Annotated, Any

import polars as pl
from pydantic import Field
from sqlalchemy import ColumnElement

from kinfold.analysis import listing
from kinfold.analysis.results import Overview, Status, Verdict
from kinfold.service.backend import Tenant
from kinfold.service.pages import Paging
from kinfold.service.results import segments
from kinfold.store import assignments as stored
from kinfold.store.models import Assignment, Job
from kinfold.store.scope import Scope
from kinfold.tables.schema import Strict
from kinfold.views import AssignmentView, Page, Text


class Selection(Strict):
    segment: Text | None = None
    verdict: Verdict | None = None
    status: Status | None = None
    min_risk: Annotated[float, Field(ge=0, le=1)] | None = None
    customer_id: Text | None = None


class PagedSelection(Selection, Paging):
    pass


class CsvSelection(Selection):
    raw: bool = Field(default=False, description="Do not escape formulas: for CRM importers.")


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
    if wanted.min_risk is not None:
        yield Assignment.churn_risk >= wanted.min_risk


def read_page(
    scope: Scope, job: Job, paging: Paging, *conditions: ColumnElement[bool]
) -> tuple[pl.DataFrame, str | None]:
    """The rows of one page, and the cursor of the next."""
    rows = stored.read(scope, job, *conditions, after=paging.position(), most=paging.limit + 1)
    more = rows.height > paging.limit
    return rows.head(paging.limit), str(rows["position"][-2]) if more else None


def _select(scope: Scope, job_id: str, wanted: Selection) -> tuple[Job, Overview, list[Any]]:
    job = segments.succeeded(scope, job_id)
    overview = segments.overview_of(job)
    return job, overview, list(_conditions(wanted, overview))


def page(tenant: Tenant, job_id: str, wanted: PagedSelection) -> Page[AssignmentView]:
    with tenant.reading() as scope:
        job, overview, conditions = _select(scope, job_id, wanted)
        if wanted.customer_id:
            rows, cursor = stored.read_customer(scope, job, wanted.customer_id, *conditions), None
        else:
            rows, cursor = read_page(scope, job, wanted, *conditions)
    return Page[AssignmentView].model_validate(
        {"items": views(rows, overview), "next_cursor": cursor}
    )


def csv_chunks(tenant: Tenant, job_id: str, wanted: CsvSelection) -> Iterator[bytes]:
    """Refuses at once; reads only as the chunks are taken."""
    with tenant.reading() as scope:
        job, overview, conditions = _select(scope, job_id, wanted)

    def chunks() -> Iterator[bytes]:
        with tenant.reading() as scope:
            batches = (
                [stored.read_customer(scope, job, wanted.customer_id, *conditions)]
                if wanted.customer_id
                else stored.batches(scope, job, *conditions)
            )
            for index, batch in enumerate(batches):
                listed = listing.labelled(batch, overview)
                yield listing.to_csv(listed, raw=wanted.raw, header=index == 0)
            # A job deleted midway must break the download, not end it early as if whole.
            scope.get(Job, job_id)

    return chunks()
