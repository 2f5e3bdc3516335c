"""From a company's database to a table of results there, with nobody's help."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from sqlalchemy import make_url

from kinfold import Client, samples
from kinfold.integrations.views import ConnectionRequest, ScheduleRequest
from kinfold.service.connections import service as connections
from kinfold.service.keys import Keyring
from kinfold.service.schedules import service as schedules
from kinfold.store import schema
from tests.crm.databases import SERVERS, company_on
from tests.crm.servers import Receiver
from tests.crm.steps import (
    add_webhook,
    counts,
    delivery_worker,
    ended,
    run_sync,
    start_campaign,
    start_sync,
)
from tests.installation import SETUPS, eventually, free_port, installation

QUERIES = ["SELECT * FROM subscriptions", "SELECT * FROM logins"]
SELDOM = "0 6 29 2 *"
DAY = 86_400


@pytest.fixture(scope="module")
def companies():
    """Fills a database on a server, the first time that a test asks for one there."""
    subscribers = samples.subscription_business(300).subscribers()
    logins = subscribers.select("customer_id", day="last_login").sample(
        900, with_replacement=True, seed=0
    )
    logins = logins.with_columns(pl.col("day") - pl.duration(days=pl.lit(np.arange(900) % 30)))
    made = {}
    with ExitStack() as stack:

        def company(server):
            if server not in made:
                made[server] = stack.enter_context(company_on(server))
                made[server].load("subscriptions", subscribers.drop("last_login"))
                made[server].load("logins", logins)
            return made[server]

        yield company


def connect(api, url, **settings):
    body = {"provider": "sql", "credentials": {"url": url}} | settings
    return api.expect(201, "POST", "/v1/connections", json=body)


def add_schedule(api, connection, status=201, **settings):
    body = {"connection_id": connection["id"], "queries": QUERIES, "cron": SELDOM} | settings
    return api.expect(status, "POST", "/v1/schedules", json=body)


def run_now(api, schedule):
    return api.wait(api.expect(202, "POST", f"/v1/schedules/{schedule['id']}/runs")["id"])


def fall_due(site, schedule, seconds_ago=1):
    due = time.time() - seconds_ago
    site.sql("UPDATE schedules SET due = :due WHERE id = :id", due=due, id=schedule["id"])


def as_table(api, job_id):
    """The job's assignments, as its table should hold them."""
    rows = api.items(f"/v1/jobs/{job_id}/assignments")
    for row in rows:
        row |= {"campaign": None, "campaign_group": None}
        row["reasons"] = row["reasons"] and "; ".join(row["reasons"])
        for name in ("last_seen", "next_date", "as_of"):
            row[name] = row[name] and datetime.fromisoformat(row[name]).date()
    return sorted(rows, key=str)


@pytest.mark.parametrize("server", SERVERS)
def test_a_due_run_reads_two_tables_and_leaves_its_results(either_site, companies, server):
    site, api, company = either_site, either_site.new_tenant(), companies(server)
    table = f"results_{api.tenant}"
    connection = connect(api, company.url, object_type=table, series=["monthly"])
    schedule = add_schedule(api, connection, series="monthly", options={"n_segments": 3})
    fall_due(site, schedule)
    [sync] = eventually(lambda: [it for it in api.items("/v1/syncs") if it["finished_at"]])

    [job] = api.items("/v1/jobs", schedule_id=schedule["id"])
    assert (sync["status"], sync["job_id"], counts(sync)) == ("succeeded", job["id"], (300, 0, 0))
    assert company.rows(table) == as_table(api, job["id"])
    assert job["options"]["n_segments"] == 3
    assert [it["name"] for it in job["options"]["related"]] == ["logins"]
    [logins] = job["options"]["related_dataset_ids"]
    assert api.read(f"/v1/datasets/{logins}")["rows"] == 900
    assert api.read(f"/v1/schedules/{schedule['id']}") == schedule | {"last_job_id": job["id"]}

    groups = start_campaign(api, job)[1]
    ended(api, api.items("/v1/syncs")[0])
    marked = (it for it in company.rows(table) if it["campaign"] == "Calls")
    assert {it["customer_id"]: it["campaign_group"] for it in marked} == groups


@pytest.mark.slow
@pytest.mark.parametrize(("setup", "server"), [("embedded", "MARIADB"), ("production", "POSTGRES")])
def test_a_worker_killed_midway_leaves_the_old_table_whole(sites, companies, small, setup, server):
    site, company = sites(setup), companies(server)
    api = site.new_tenant()
    connection = connect(api, company.url)
    first, second = api.run(small), api.run(small.head(200))
    run_sync(api, connection, first)
    old = as_table(api, first["id"])
    with company.holding_up_inserts("kinfold_results") as is_midway:
        sync = start_sync(api, connection, second)
        eventually(is_midway)
        delivery_worker(site).kill()
        assert company.rows("kinfold_results") == old
    eventually(lambda: not is_midway())
    attempts = "SELECT attempt FROM syncs WHERE id = :id"
    assert company.rows("kinfold_results") == old or site.sql(attempts, id=sync["id"]) > [(1,)]
    assert ended(api, sync)["status"] == "succeeded"
    assert company.rows("kinfold_results") == as_table(api, second["id"])


def test_a_sync_writes_nothing_when_dry_outdated_canceled_or_not_the_owner(site, small):
    api = site.new_tenant()
    first, second = api.run(small), api.run(small.head(200))
    with company_on("POSTGRES") as company:
        company.sql("CREATE SCHEMA sales")
        connection = connect(api, company.url, object_type="sales.results")
        assert counts(run_sync(api, connection, second, dry_run=True)) == (200, 0, 0)
        assert company.sql("SELECT to_regclass('sales.results')") == [(None,)]
        run_sync(api, connection, second)
        assert run_sync(api, connection, first)["error"]["code"] == "newer_job_synced"
        with company.holding_up_inserts("sales.results") as is_midway:
            sync = start_sync(api, connection, first, overwrite_newer=True)
            eventually(is_midway)
            api.expect(200, "POST", f"/v1/syncs/{sync['id']}/cancel")
        eventually(lambda: not is_midway())
        assert company.rows("sales.results") == as_table(api, second["id"])
        run_sync(api, connection, first, overwrite_newer=True)
        assert company.rows("sales.results") == as_table(api, first["id"])

        company.load("customers", small)
        refused = run_sync(api, connect(api, company.url, object_type="customers"), first)
        assert refused["error"]["code"] == "table_not_ours"


def test_a_failed_query_is_a_failed_job_and_a_webhook(site, companies):
    api, company = site.new_tenant(), companies("MARIADB")
    url = make_url(company.url).set(password="s3cret").render_as_string(False)
    with Receiver() as receiver:
        secret = add_webhook(api, receiver.url)["secret"]
        connection = connect(api, company.url)
        schedule = add_schedule(api, connection, queries=[QUERIES[0], "SELECT a, b FROM missing"])
        job = run_now(api, schedule)
        [(_, event)] = eventually(lambda: receiver.verified(secret))
    assert (job["status"], job["error"]["code"]) == ("failed", "query_failed")
    assert job["error"]["detail"].startswith("Query 2: ") and "missing" in job["error"]["detail"]
    assert (event["type"], event["data"]["id"]) == ("job.failed", job["id"])
    assert api.items("/v1/datasets") == []

    api.expect(
        200, "PATCH", f"/v1/connections/{connection['id']}", json={"credentials": {"url": url}}
    )
    job = run_now(api, schedule)
    assert job["error"]["code"] == "connection_refused"
    seen = job, api.items("/v1/connections"), site.sql("SELECT * FROM connections")
    assert "s3cret" not in f"{seen} {site.log.read_text()}"


def test_kinfolds_own_database_is_refused_under_any_name(sites):
    site = sites("production")
    api, own = site.new_tenant(), site.settings["KINFOLD_DATABASE_URL"]
    body = {"provider": "sql", "credentials": {"url": own}}
    assert api.expect(422, "POST", "/v1/connections", json=body)["code"] == "own_database"
    # An installation that has another database cannot tell by the name.
    api = sites("embedded").new_tenant()
    schedule = add_schedule(api, connect(api, own), queries=["SELECT * FROM api_keys"])
    assert run_now(api, schedule)["error"]["code"] == "own_database"


def test_runs_keep_few_datasets_and_read_an_erased_customer_again(site, companies):
    api, company = site.new_tenant(), companies("POSTGRES")
    client = Client(site.url, api.key)
    connection = client.connect("sql", credentials={"url": company.url})
    # The table that shows who leaves becomes the main one, wherever its query stands.
    schedule = client.add_schedule(connection.id, QUERIES[::-1], SELDOM, series="monthly")
    runs = [client.wait(client.run_schedule(schedule.id).id) for _ in range(2)]
    [(customer,)] = company.sql("SELECT min(customer_id) FROM logins")
    erased = client.erase(customer)
    assert (erased.datasets, erased.assignments) == (4, 2)

    runs.append(client.wait(client.run_schedule(schedule.id).id))
    assert runs[2].previous_job_id == runs[1].id
    assert [it.job_id for it in client.history("monthly", customer)] == [runs[2].id]
    assert {it["id"]: it["name"] for it in api.items("/v1/datasets")} == {
        id: name
        for run in runs[1:]
        for id, name in [
            (run.dataset_id, "subscriptions"),
            (run.options.related_dataset_ids[0], "logins"),
        ]
    }


@pytest.mark.parametrize("setup", SETUPS)
def test_after_downtime_one_run_starts_however_many_workers_look(setup, tmp_path):
    with installation(setup, tmp_path) as site, site.backend() as backend:
        schema.migrate(backend.db)
        tenant = Keyring(backend).operator
        url = "postgresql://nobody@db.example.invalid/none"  # no worker runs, so it is only stored
        source = ConnectionRequest(provider="sql", credentials={"url": url})
        request = ScheduleRequest(
            connection_id=connections.create(tenant, source, None).id, queries=QUERIES, cron=SELDOM
        )
        schedule = schedules.create(tenant, request, None)

        def runs_after_sweeps():
            with ThreadPoolExecutor(6) as pool:
                list(pool.map(schedules.start_due_runs, [backend] * 6))
            return len(site.sql("SELECT id FROM jobs"))

        assert runs_after_sweeps() == 0
        fall_due(site, dict(schedule), 4000 * DAY)
        assert runs_after_sweeps() == 1
        assert schedules.get(tenant, schedule.id).next_run_at == schedule.next_run_at

        fall_due(site, dict(schedule))
        assert runs_after_sweeps() == 1  # until the first has ended
        for _ in range(2):
            site.sql("UPDATE jobs SET status = 'failed'")
            assert runs_after_sweeps() == 2


def test_a_schedule_is_checked_changed_paused_and_deleted(site):
    api = site.new_tenant()
    client = Client(site.url, api.key)
    connection = connect(api, f"postgresql://nobody@127.0.0.1:{free_port()}/none")
    crm = client.connect(
        "hubspot", base_url=site.url, credentials={"access_token": "a"}, match_on="id"
    )
    for code, wrong in [
        *(("invalid_cron", {"cron": it}) for it in ("monthly", "* * * * * *", "0 0 30 2 *")),
        ("invalid_timezone", {"timezone": "../UTC"}),
        ("invalid_request", {"queries": []}),
        ("invalid_request", {"options": {"segmnets": 3}}),
        ("not_a_database", {"connection_id": crm.id}),
    ]:
        assert add_schedule(api, connection, 422, **wrong)["code"] == code

    schedule = client.add_schedule(connection["id"], QUERIES, SELDOM, timezone="Asia/Tokyo")
    assert schedule.next_run_at > datetime.now(UTC)
    assert f"{schedule.next_run_at:%m-%d %H:%M}" == "02-28 21:00"
    assert client.change_schedule(schedule.id, enabled=False).next_run_at is None
    api.expect(422, "PATCH", f"/v1/schedules/{schedule.id}", json={"cron": "61 * * * *"})
    assert client.change_schedule(schedule.id, enabled=True) == schedule
    assert list(client.schedules()) == [client.schedule(schedule.id)]

    repeated = {"headers": {"Idempotency-Key": "once"}}
    runs = f"/v1/schedules/{schedule.id}/runs"
    [job] = {api.expect(202, "POST", runs, **repeated)["id"] for _ in range(2)}
    # The database is unreachable, so the job waits for another try.
    assert eventually(lambda: (seen := client.job(job)).attempts > 1 and seen).error is None
    assert api.expect(409, "DELETE", f"/v1/connections/{connection['id']}")
    client.delete_schedule(schedule.id)
    client.delete_connection(connection["id"])
    assert client.cancel(job).schedule_id == schedule.id
