"""Whatever breaks, an accepted job ends once: with whole results, or with a clear error.

Every installation also fails its test if a process is left over when it stops.
"""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import pytest
from sqlalchemy.exc import OperationalError

from kinfold.queue.broker import ANALYSIS
from kinfold.service.jobs import supervisor
from kinfold.store.leases import Lease
from kinfold.store.models import Job
from tests.installation import SETUPS, eventually, is_running
from tests.operations.enduring import (
    LEASE,
    assert_fails,
    assert_succeeds_once,
    read,
    stalled_job,
    started,
)
from tests.operations.servers import pooled_installation

CHILD = "kinfold.service.jobs.child"


@pytest.fixture(scope="module", params=SETUPS)
def shared_site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    with pooled_installation(request.param, folder, lease_seconds=LEASE) as site:
        yield started(site)


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.resume_all()


@pytest.mark.only_in("embedded")
@pytest.mark.slow
def test_the_child_is_killed(site):
    job, child = stalled_job(site)
    child.kill()
    assert_succeeds_once(site, job, attempts=2)


@pytest.mark.only_in("embedded")
def test_a_job_that_is_killed_every_time_gives_up(site):
    job, _ = stalled_job(site)

    def kill_until_it_ends():
        for child in site.processes(CHILD):
            child.kill()
        return read(site, job)["finished_at"]

    eventually(kill_until_it_ends)
    assert assert_fails(site, job, "worker_lost")["attempts"] == 3
    # The last kill may have hit an idle child, which only the next job replaces.
    assert_succeeds_once(site, site.operator.submit(site.dataset), attempts=1)


@pytest.mark.slow
def test_the_worker_is_killed(site):
    site.operator.wait(site.operator.submit(site.dataset))
    job, child = stalled_job(site)
    child.parent().kill()
    with suppress(Exception):
        child.resume()
    eventually(lambda: not is_running(child))
    assert_succeeds_once(site, job, attempts=2)


@pytest.mark.only_in("embedded")
@pytest.mark.slow
def test_the_api_is_killed(site):
    job, child = stalled_job(site)
    theirs = site.server.children(recursive=True)
    site.processes()
    site.server.kill()
    site.server.wait()
    child.resume()
    eventually(lambda: not any(map(is_running, theirs)))
    site.start_api()
    assert_succeeds_once(site, job)


def test_duplicate_messages_and_a_job_longer_than_its_lease_run_it_once(site):
    job, child = stalled_job(site)
    with site.backend() as backend:
        assert all(backend.queue.wake(ANALYSIS) for _ in range(5))

    def lease_ends():
        return site.sql("SELECT due FROM jobs WHERE id = :id", id=job)[0][0]

    first = lease_ends()
    eventually(lambda: lease_ends() > first + LEASE)
    child.resume()
    assert_succeeds_once(site, job, attempts=1)


def lease_of_a_finished_job(site):
    job = site.operator.wait(site.operator.submit(site.dataset))["id"]
    return Lease(Job, *site.sql("SELECT pk, attempt FROM jobs WHERE id = :id", id=job)[0])


def test_a_child_that_has_saved_its_job_gets_a_lease_to_say_so(site):
    lease = lease_of_a_finished_job(site)
    with site.backend() as backend:
        saved = supervisor._LeaseKeeper(backend, lease)
        ousted = supervisor._LeaseKeeper(backend, replace(lease, attempt=lease.attempt - 1))
        eventually(lambda: ousted.lost)
        time.sleep(LEASE / 6)
        assert not saved.lost
        eventually(lambda: saved.lost)


@pytest.mark.only_in("embedded")
@pytest.mark.slow
def test_a_swollen_child_is_replaced_at_rest_or_before_its_next_job(site, monkeypatch):
    lease = lease_of_a_finished_job(site)
    for name, value in site.settings.items():
        monkeypatch.setenv(name, value)
    with site.backend() as backend, closing(supervisor.Supervisor(backend)) as own:
        first = own._child
        own._run(lease)
        monkeypatch.setattr(supervisor, "_KEEP_BELOW_MB", 1)
        eventually(lambda: own._child is not first)
        assert not first.alive
        second = own._child
        eventually(lambda: second.megabytes > 1)
        own._run(lease)
        assert not second.alive


def holds_its_lock(site, job):
    """Whether another transaction has the job's row, or in SQLite the one lock, and keeps it."""
    with site.database.connect() as connection:
        try:
            if site.embedded:
                connection.detach()
                connection.exec_driver_sql("PRAGMA busy_timeout = 300")
            else:
                connection.exec_driver_sql("SET LOCAL lock_timeout = 300")
            connection.exec_driver_sql(f"UPDATE jobs SET due = due WHERE id = '{job}'")
        except OperationalError:
            return True
    return False


def job_frozen_in_a_transaction(site):
    """Its child is run a moment at a time, until it is caught with a lock."""

    def attempt():
        job, child = stalled_job(site)
        while not read(site, job)["finished_at"]:
            child.resume()
            time.sleep(0.002)
            child.suspend()
            if holds_its_lock(site, job):
                return job, child
        child.resume()
        return None

    return eventually(attempt)


@pytest.mark.slow
def test_a_worker_frozen_in_a_transaction_loses_its_job_and_writes_nothing_later(site):
    job, _ = job_frozen_in_a_transaction(site)
    for process in site.processes("kinfold worker"):
        process.suspend()
    site.operator.expect(404, "DELETE", "/v1/datasets/none")  # a write, in SQLite a waiting one
    eventually(lambda: site.sql("SELECT setbacks FROM jobs WHERE id = :id", id=job) == [(1,)])
    site.resume_all()
    assert_succeeds_once(site, job, attempts=2)


@pytest.mark.slow
@pytest.mark.only_in("production")
def test_canceling_the_job_of_a_child_frozen_while_saving_holds_up_no_other_write(site):
    job, child = job_frozen_in_a_transaction(site)
    with ThreadPoolExecutor() as pool:
        canceled = pool.submit(site.operator.expect, 200, "POST", f"/v1/jobs/{job}/cancel")
        waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ :id"
        eventually(lambda: canceled.done() or site.sql(waiting, id="jobs.id = "))
        site.sql("SELECT * FROM tenants FOR NO KEY UPDATE NOWAIT")
        assert canceled.result()["status"] == "canceled"
    eventually(lambda: not is_running(child))
    assert site.stored_assignments(job) == 0


def test_cancel_while_queued_and_while_running(site):
    api = site.operator
    running, child = stalled_job(site)
    queued = api.submit(site.dataset)
    assert api.expect(409, "GET", f"/v1/jobs/{queued}/assignments")["code"] == "job_not_finished"
    assert api.expect(409, "DELETE", f"/v1/datasets/{site.dataset}")["code"] == "dataset_in_use"

    for job in (queued, running, running):
        assert api.expect(200, "POST", f"/v1/jobs/{job}/cancel")["status"] == "canceled"
    eventually(lambda: not is_running(child))
    following = api.submit(site.dataset)
    assert_succeeds_once(site, following)
    assert [read(site, job)["attempts"] for job in (queued, running)] == [0, 1]
    assert site.stored_assignments(running) == 0
    assert api.expect(409, "POST", f"/v1/jobs/{following}/cancel")["code"] == "job_finished"


@pytest.mark.parametrize(
    "progress",
    [
        pytest.param(0.01, id="preparing", marks=pytest.mark.only_in("embedded")),
        pytest.param(0.4, id="fitting", marks=pytest.mark.only_in("embedded")),
        pytest.param(0.85, id="saving"),
    ],
)
@pytest.mark.slow
def test_cancel_midway_leaves_all_or_nothing(site, progress):
    job = site.operator.submit(site.dataset)
    eventually(lambda: read(site, job)["progress"] >= progress)
    if site.operator.post(f"/v1/jobs/{job}/cancel").status_code == 409:
        assert_succeeds_once(site, job)
    else:
        assert_succeeds_once(site, site.operator.submit(site.dataset))
        assert (read(site, job)["status"], site.stored_assignments(job)) == ("canceled", 0)


def test_one_tenants_backlog_does_not_starve_another(site, table):
    first, child = stalled_job(site)
    backlog = [site.operator.submit(site.dataset) for _ in range(2)]
    other = site.new_tenant()
    theirs = other.submit(other.upload(table))
    child.resume()

    served = other.wait(theirs)["started_at"]
    assert read(site, first)["started_at"] < served
    assert all(served < site.operator.wait(job)["started_at"] for job in backlog)


@pytest.mark.slow
def test_shutdown_hands_the_running_job_back_at_no_cost_to_it(site):
    job, _ = stalled_job(site)
    parent = site.server if site.embedded else site.worker
    family = parent.children(recursive=True)
    parent.send_signal(signal.SIGTERM)

    assert parent.wait() == 0
    assert not any(map(is_running, family))
    assert site.sql("SELECT status, setbacks FROM jobs WHERE id = :id", id=job) == [("queued", 0)]
    if site.embedded:
        site.start_api()
    else:
        site.worker = site.spawn("worker")
    assert_succeeds_once(site, job, attempts=2)
