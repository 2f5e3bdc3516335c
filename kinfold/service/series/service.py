"""A series: the same customers, segmented again and again under stable keys."""

from kinfold.errors import Conflict, NotFound
from kinfold.service.backend import Tenant
from kinfold.service.jobs import service as jobs
from kinfold.service.results import assignments, segments
from kinfold.store import assignments as stored
from kinfold.store.models import Job, SeriesRow
from kinfold.store.scope import Scope
from kinfold.views import History, HistoryEntry, SeriesList, SeriesView


def named(scope: Scope, name: str) -> SeriesRow:
    series = scope.first(SeriesRow, SeriesRow.name == name)
    if series is None:
        raise NotFound(
            "series_not_found", f"There is no series {name!r}. A job with `series` starts one."
        )
    return series


def _view(scope: Scope, series: SeriesRow) -> SeriesView:
    latest = jobs.latest_in(scope, series.pk)
    return SeriesView(
        name=series.name,
        latest_job_id=latest.id if latest else None,
        latest_job=jobs.view(latest) if latest else None,
        segments=segments.overview_of(latest).segments if latest else [],
    )


def get(tenant: Tenant, name: str) -> SeriesView:
    with tenant.reading() as scope:
        return _view(scope, named(scope, name))


def every_series(tenant: Tenant) -> SeriesList:
    with tenant.reading() as scope:
        return SeriesList(
            items=[_view(scope, it) for it in scope.all(SeriesRow, by=SeriesRow.name)]
        )


def latest_job_id(tenant: Tenant, name: str) -> str:
    with tenant.reading() as scope:
        latest = jobs.latest_in(scope, named(scope, name).pk)
    if latest is None:
        raise Conflict("series_has_no_result", "No job of this series has succeeded yet.")
    return latest.id


def history(tenant: Tenant, name: str, customer_id: str) -> History:
    entries = []
    with tenant.reading() as scope:
        in_series = Job.series_pk == named(scope, name).pk
        for job in scope.all(Job, in_series, Job.status == "succeeded", by=Job.pk):
            rows = stored.read_customer(scope, job, customer_id)
            entries += [
                HistoryEntry(job_id=job.id, finished_at=job.finished_at, **row)
                for row in assignments.views(rows, segments.overview_of(job))
            ]
    return History(items=entries)
