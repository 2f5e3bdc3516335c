"""The sweeper. Every worker runs one, so recovery depends on no single process."""

import logging
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.exc import SQLAlchemyError

from kinfold.errors import Conflict, NotFound
from kinfold.service import outbox, storage
from kinfold.service.backend import Backend, Tenant
from kinfold.service.datasets import service as datasets
from kinfold.service.jobs import scheduling
from kinfold.service.jobs import service as jobs
from kinfold.service.schedules import service as schedules
from kinfold.store.base import now
from kinfold.store.database import clock
from kinfold.store.models import Dataset, Heartbeat, Job

log = logging.getLogger(__name__)

_SWEEPS_PER_LEASE = 6


class Sweeper:
    """`has_work` says whether this worker is idle while its queue's work is due."""

    def __init__(self, backend: Backend, queue: str, has_work: Callable[[], bool]) -> None:
        self._backend = backend
        self._queue = queue
        self._has_work = has_work
        self._name = f"{socket.gethostname()}@{os.getpid()}"
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        backend, suspects = self._backend, dict[int, float]()
        urgent = (
            lambda: self._beat(backend.settings.lease_seconds),
            lambda: scheduling.retry_abandoned(backend, suspects),
            lambda: self._has_work() and backend.queue.wake(self._queue),
        )
        # On a thread of their own, since they can take longer than a heartbeat lasts.
        slow = (
            lambda: schedules.start_due_runs(backend),
            lambda: expire(backend),
            lambda: storage.remove_loose(backend),
            lambda: backend.db.scrub(patience=0),
            backend.sweep_scratch,
        )
        for chores in (urgent, slow):
            self._threads.append(threading.Thread(target=self._repeat, args=chores, daemon=True))
            self._threads[-1].start()

    def stop(self) -> None:
        self._stopped.set()
        self._threads[0].join(timeout=2)
        with suppress(SQLAlchemyError):
            self._beat(0)

    def _repeat(self, *chores: Callable[[], object]) -> None:
        while not self._stopped.is_set():
            for chore in chores:
                try:
                    chore()
                except Exception:
                    log.warning("a sweep failed; the next will try again", exc_info=True)
            self._stopped.wait(self._backend.settings.lease_seconds / _SWEEPS_PER_LEASE)

    def _beat(self, seconds: float) -> None:
        with self._backend.db.writing() as session:
            session.merge(Heartbeat(worker=self._name, queue=self._queue, due=clock() + seconds))
            long_gone = Heartbeat.due < clock() - 24 * 3600
            session.connection().execute(delete(Heartbeat).where(long_gone))


def expire(backend: Backend) -> None:
    """Delete what is past KINFOLD_RETENTION_DAYS, except the latest job of each series."""
    if backend.settings.retention_days is None:
        return
    oldest = now() - timedelta(days=backend.settings.retention_days)
    with backend.db.reading() as session:
        old_jobs = session.scalars(select(Job).where(Job.finished_at < oldest)).all()
        old_datasets = session.scalars(select(Dataset).where(Dataset.created_at < oldest)).all()
    for job in old_jobs:
        tenant = Tenant(backend, job.tenant_pk)
        with tenant.reading() as scope:
            latest = jobs.latest_in(scope, job.series_pk) if job.series_pk else None
        if latest is None or latest.pk != job.pk:
            with suppress(Conflict, NotFound):
                jobs.delete(tenant, job.id)
    for dataset in old_datasets:
        with suppress(Conflict, NotFound):
            datasets.delete(Tenant(backend, dataset.tenant_pk), dataset.id)
    outbox.expire(backend, oldest)
