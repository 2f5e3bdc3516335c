"""Schedules as their owner sees them, and the start of each run."""

import logging
from datetime import UTC, datetime

from sqlalchemy import Select, exists, select

from kinfold.analysis.options import Options
from kinfold.errors import InvalidInput
from kinfold.integrations.views import ScheduleChange, ScheduleRequest, ScheduleView
from kinfold.queue.broker import ANALYSIS
from kinfold.service import outbox
from kinfold.service.backend import Backend, Tenant
from kinfold.service.jobs import service as jobs
from kinfold.service.pages import Paging, newest_first
from kinfold.service.schedules.timing import next_due
from kinfold.store.base import UNFINISHED
from kinfold.store.database import clock
from kinfold.store.models import Dataset, Job
from kinfold.store.outgoing import Connection, Schedule
from kinfold.store.scope import Idempotency, Scope
from kinfold.views import JobView, Page

log = logging.getLogger(__name__)


def _view(schedule: Schedule) -> ScheduleView:
    due = schedule.due
    derived = {"next_run_at": None if due is None else datetime.fromtimestamp(due, UTC)}
    stored = {name: getattr(schedule, name) for name in ScheduleView.model_fields.keys() - derived}
    return ScheduleView.model_validate(stored | derived)


def _check_source(scope: Scope, connection_id: str) -> None:
    if scope.get(Connection, connection_id).target["provider"] != "sql":
        raise InvalidInput(
            "not_a_database", "A schedule reads from a connection whose `provider` is `sql`."
        )


def _plan_next_run(scope: Scope, schedule: Schedule) -> None:
    """From now, and not from the last due time: however many were missed, one run has caught up."""
    present = scope.session.scalars(select(clock())).one()
    due = next_due(schedule.cron, schedule.timezone, present)
    schedule.due = due if schedule.enabled else None


def create(tenant: Tenant, request: ScheduleRequest, once: Idempotency | None) -> ScheduleView:
    """Nothing is contacted yet; a run tries the queries."""

    def build() -> Schedule:
        _check_source(scope, request.connection_id)
        outbox.check_room(scope, Schedule)
        options = request.options.model_dump(mode="json", exclude_unset=True)
        schedule = Schedule(**request.model_dump(exclude={"options"}), options=options)
        _plan_next_run(scope, schedule)
        return schedule

    with tenant.writing() as scope:
        return _view(scope.add_once(Schedule, once, build))


def get(tenant: Tenant, id: str) -> ScheduleView:
    with tenant.reading() as scope:
        return _view(scope.get(Schedule, id))


def page(tenant: Tenant, paging: Paging) -> Page[ScheduleView]:
    return newest_first(tenant, Schedule, paging, _view)


def change(tenant: Tenant, id: str, wanted: ScheduleChange) -> ScheduleView:
    """A run that has started keeps the queries and options that it started with."""
    with tenant.writing() as scope:
        schedule = scope.get(Schedule, id)
        timing = schedule.cron, schedule.timezone, schedule.enabled
        for name, value in wanted.model_dump(mode="json", exclude_unset=True).items():
            if value is not None:
                setattr(schedule, name, value)
        _check_source(scope, schedule.connection_id)
        if timing != (schedule.cron, schedule.timezone, schedule.enabled):
            _plan_next_run(scope, schedule)
    return _view(schedule)


def delete(tenant: Tenant, id: str) -> None:
    """Its jobs and datasets stay."""
    with tenant.writing() as scope:
        scope.session.delete(scope.get(Schedule, id))


def _new_run(scope: Scope, schedule: Schedule) -> Job:
    """The job names datasets that it will store itself, so that a failed query is a failed job."""
    dataset_id, *related = (Dataset.new_id() for _ in schedule.queries)
    job = Job(
        kind="segmentation",
        schedule_id=schedule.id,
        source={"connection_id": schedule.connection_id, "queries": schedule.queries},
        dataset_id=dataset_id,
        related_dataset_ids=related,
        requested=schedule.options,
        options=Options.model_validate(schedule.options).model_dump(mode="json"),
        series=jobs.series_named(scope, schedule.series),
    )
    schedule.last_job_id = job.id
    return job


def run_now(tenant: Tenant, id: str, once: Idempotency | None) -> JobView:
    """Beside the due runs, which it does not move."""

    def build() -> Job:
        schedule = scope.get(Schedule, id)
        jobs.check_quota(scope, tenant.backend.settings.max_queued_jobs)
        return _new_run(scope, schedule)

    with tenant.writing() as scope:
        accepted = jobs.view(scope.add_once(Job, once, build))
    tenant.backend.queue.wake(ANALYSIS)
    return accepted


def _due() -> Select[Schedule]:
    """A due run waits for the one before it, so slow runs never pile up."""
    is_running = exists().where(Job.schedule_id == Schedule.id, Job.status.in_(UNFINISHED))
    return select(Schedule).where(Schedule.due <= clock(), ~is_running)


def start_due_runs(backend: Backend) -> None:
    """Any number of workers may call this: the job and the next due time are one transaction."""
    with backend.db.reading() as session:
        candidates = session.scalars(_due()).all()
    for seen in candidates:
        with Tenant(backend, seen.tenant_pk).writing() as scope:
            if schedule := scope.session.scalar(_due().where(Schedule.pk == seen.pk)):
                job = scope.add(_new_run(scope, schedule))
                _plan_next_run(scope, schedule)
                log.info("run started", extra={"schedule_id": schedule.id, "job_id": job.id})
    if candidates:
        backend.queue.wake(ANALYSIS)
