"""Runs jobs in a child process, which can be killed when it is canceled or past a limit."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

import psutil
from sqlalchemy.exc import SQLAlchemyError

from kinfold import logs
from kinfold.errors import KinfoldError
from kinfold.queue.broker import ANALYSIS, DELIVERY
from kinfold.service.backend import Backend
from kinfold.service.jobs import scheduling
from kinfold.service.memory import REST_SECONDS, RETURNING
from kinfold.store.leases import Lease, lease_of
from kinfold.store.models import Job

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.05
_PROGRESS_SECONDS = 0.2
# Also how long a canceled job can go on computing.
_RENEW_SECONDS = 1.0
# Inside the ten seconds that Docker waits before it kills.
_SHUTDOWN_SECONDS = 5.0
# A child that is still larger at rest, or at its next job, is replaced to give the memory back.
_KEEP_BELOW_MB = 1024


class Child:
    """A `computer` process, spoken to in lines of JSON. It exits when its input closes."""

    def __init__(self) -> None:
        # Not forked: a fork hangs once its parent has used polars or OpenMP.
        command = [sys.executable, "-P", "-m", "kinfold.service.jobs.child"]
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | RETURNING,
            start_new_session=True,
        )
        self._messages: SimpleQueue[dict[str, Any]] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines, suppress(ValueError):
            for line in lines:
                self._messages.put(json.loads(line))
        self._messages.put({"outcome": "retry", "error": scheduling.WORKER_LOST.as_dict()})

    def start(self, lease: Lease[Job]) -> None:
        assert self._process.stdin
        with suppress(OSError):  # if it has died, `receive` says so
            self._process.stdin.write(b"[%d, %d]\n" % (lease.pk, lease.attempt))
            self._process.stdin.flush()

    def receive(self) -> dict[str, Any]:
        try:
            return self._messages.get(timeout=_WATCH_SECONDS)
        except Empty:
            return {}

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def megabytes(self) -> float:
        try:
            return float(psutil.Process(self._process.pid).memory_info().rss / 2**20)
        except psutil.NoSuchProcess:
            return 0

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()


class Supervisor:
    """One job at a time, with a child started ahead so that no job waits for imports."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._child = Child()
        self._stop_by: float | None = None
        self._using_child = threading.Lock()
        self._rest: threading.Timer | None = None
        self.busy = False

    def run_due_jobs(self) -> None:
        self.busy = True
        try:
            while self._stop_by is None and (job := scheduling.claim_next(self._backend)):
                with logs.tagged(job_id=job.id), self._using_child:
                    log.info("job started", extra={"attempt": job.attempt})
                    self._run(lease_of(job))
                self._backend.queue.wake(DELIVERY)
        finally:
            self.busy = False

    def wind_down(self) -> None:
        """Take no more jobs, and hand the running one back unless it is about to end."""
        self._stop_by = self._stop_by or time.monotonic() + _SHUTDOWN_SECONDS

    def close(self) -> None:
        self.wind_down()
        with self._using_child:
            self._child.kill()

    def _run(self, lease: Lease[Job]) -> None:
        if self._rest:
            self._rest.cancel()
        self._keep_child_fit()
        self._child.start(lease)
        ending: dict[str, Any] = {}
        try:
            ending = self._watch(lease)
        finally:
            # Before any write: a child that is saving its results holds the job's row.
            if not ending.get("idle"):
                self._replace_child()
        self._rest = threading.Timer(REST_SECONDS, self._at_rest)
        self._rest.daemon = True
        self._rest.start()
        match ending["outcome"]:
            case "fail":
                scheduling.fail(self._backend, lease, KinfoldError(**ending["error"]))
            case "retry":
                scheduling.retry(self._backend, lease, KinfoldError(**ending["error"]))
            case "hand back":
                scheduling.hand_back(self._backend, lease)
                self._backend.queue.wake(ANALYSIS)

    def _at_rest(self) -> None:
        with self._using_child:
            self._keep_child_fit()

    def _keep_child_fit(self) -> None:
        if not self._child.alive or self._child.megabytes > _KEEP_BELOW_MB:
            self._replace_child()

    def _replace_child(self) -> None:
        self._child.kill()
        self._backend.sweep_scratch()
        if self._stop_by is None:
            self._child = Child()

    def _watch(self, lease: Lease[Job]) -> dict[str, Any]:
        started = time.monotonic()
        keeper = _LeaseKeeper(self._backend, lease)
        try:
            while "outcome" not in (message := self._child.receive()):
                keeper.news = message or keeper.news
                if keeper.lost:
                    return {"outcome": "lost"}
                if error := self._past_limit(time.monotonic() - started):
                    return {"outcome": "fail", "error": error.as_dict()}
                if self._stop_by and time.monotonic() > self._stop_by:
                    return {"outcome": "hand back"}
            return message
        finally:
            keeper.stop()

    def _past_limit(self, seconds: float) -> KinfoldError | None:
        settings = self._backend.settings
        if seconds > settings.job_seconds:
            return KinfoldError(
                "time_limit",
                f"The job ran for more than {settings.job_seconds:g} seconds. Send fewer rows or "
                "columns, lower `params.n_landmarks`, or raise KINFOLD_JOB_SECONDS on the workers.",
            )
        if self._child.megabytes > settings.job_memory_mb:
            return KinfoldError(
                "memory_limit",
                f"The job needed more than {settings.job_memory_mb} MB. Send fewer rows or "
                "columns, lower `params.n_landmarks`, or raise KINFOLD_JOB_MEMORY_MB on the "
                "workers.",
            )
        return None


class _LeaseKeeper:
    """Renews a lease and records progress. On a thread, so a slow database suspends no limit."""

    def __init__(self, backend: Backend, lease: Lease[Job]) -> None:
        self.news: dict[str, Any] = {}
        self.lost = False
        self._stopped = threading.Event()
        self.stop = self._stopped.set
        threading.Thread(target=self._keep, args=(backend, lease), daemon=True).start()

    def _keep(self, backend: Backend, lease: Lease[Job]) -> None:
        seconds = backend.settings.lease_seconds
        recorded, renewed = self.news, time.monotonic()
        while not self._stopped.wait(_PROGRESS_SECONDS):
            news = self.news
            if news is recorded and time.monotonic() - renewed < min(_RENEW_SECONDS, seconds / 4):
                continue
            try:
                with backend.db.writing() as session:
                    ours = lease.renew(session, seconds, **news)
                    is_saved = not ours and lease.has_succeeded(session)
            except SQLAlchemyError:
                log.warning("could not renew the lease", exc_info=True)
                continue
            recorded, renewed = news, time.monotonic()
            if not ours:
                # The child's own commit ends the lease too, and a large one is slow to return.
                self.lost = not (is_saved and self._stopped.wait(seconds))
                return
