"""Syncs as their owner sees them: start, watch, cancel, list the failures."""

from functools import partial

from kinfold.errors import Conflict, InvalidInput, OverQuota
from kinfold.integrations.views import FailedRecord, SyncRequest, SyncView
from kinfold.queue.broker import DELIVERY
from kinfold.service import events, outbox
from kinfold.service.backend import Tenant
from kinfold.service.pages import Paging, newest_first, page_of
from kinfold.service.results import segments
from kinfold.store.base import UNFINISHED, now
from kinfold.store.outgoing import Connection, Sync, SyncFailure
from kinfold.store.scope import Idempotency, Scope
from kinfold.views import Page, Text, WorkStatus


class SyncFilter(Paging):
    status: WorkStatus | None = None
    connection_id: Text | None = None
    job_id: Text | None = None


def _view(sync: Sync) -> SyncView:
    derived = {"connection_id": sync.connection.id, "next_attempt_at": outbox.next_attempt_at(sync)}
    stored = {name: getattr(sync, name) for name in SyncView.model_fields.keys() - derived.keys()}
    return SyncView.model_validate(stored | derived)


def _build(scope: Scope, request: SyncRequest, most_queued: int) -> Sync:
    connection = scope.get(Connection, request.connection_id)
    job = segments.succeeded(scope, request.job_id)
    if job.options["columns"]["customer_id"] is None:
        raise InvalidInput(
            "sync_needs_ids",
            "This job's customer ids are row numbers, which match nobody elsewhere. Run it again "
            "on a file with an id column, or name that column in `columns.customer_id`.",
        )
    if scope.count(Sync, Sync.status == "queued") >= most_queued:
        detail = f"{most_queued} of your syncs are already waiting. Cancel some, or wait."
        raise OverQuota("too_many_queued_syncs", detail, retry_after=10)
    return events.sync_of(
        connection, job, **request.model_dump(exclude={"connection_id", "job_id"})
    )


def start(tenant: Tenant, request: SyncRequest, once: Idempotency | None) -> SyncView:
    most_queued = tenant.backend.settings.max_queued_jobs
    with tenant.writing() as scope:
        accepted = _view(scope.add_once(Sync, once, lambda: _build(scope, request, most_queued)))
    tenant.backend.queue.wake(DELIVERY)
    return accepted


def get(tenant: Tenant, id: str) -> SyncView:
    with tenant.reading() as scope:
        return _view(scope.get(Sync, id))


def page(tenant: Tenant, wanted: SyncFilter) -> Page[SyncView]:
    conditions = {
        "status": Sync.status == wanted.status,
        "connection_id": Sync.connection.has(Connection.id == wanted.connection_id),
        "job_id": Sync.job_id == wanted.job_id,
    }
    given = [condition for name, condition in conditions.items() if getattr(wanted, name)]
    return newest_first(tenant, Sync, wanted, _view, *given)


def cancel(tenant: Tenant, id: str) -> SyncView:
    with tenant.writing() as scope:
        sync = scope.get(Sync, id, lock=True)
        if sync.status == "queued":
            sync.due = 0  # a running one keeps its lease until its last batch has landed
        if sync.status in UNFINISHED:
            sync.status, sync.error, sync.finished_at = "canceled", None, now()
        elif sync.status != "canceled":
            raise Conflict("sync_finished", f"The sync has already {sync.status}.")
    return _view(sync)


def failures(tenant: Tenant, id: str, paging: Paging) -> Page[FailedRecord]:
    with tenant.reading() as scope:
        query = scope.select(
            SyncFailure,
            SyncFailure.sync_pk == scope.get(Sync, id).pk,
            SyncFailure.position > paging.position(),
        )
        rows = scope.session.scalars(
            query.order_by(SyncFailure.position).limit(paging.limit + 1)
        ).all()
    view = partial(FailedRecord.model_validate, from_attributes=True)
    return page_of(rows, paging.limit, view, lambda row: row.position)
