"""Calls every public method of the client. Run by `test_upgrade.py`, on the released code."""

import csv
import json
import sys
from pathlib import Path

from kinfold.client import ApiError, Client

# Where later versions are likely to add fields. Some of these refuse unknown ones in a request.
GROWING = ("items", "options", "churn", "columns", "metrics", "segments", "flows", "latest_job")


def grown(document):
    if isinstance(document, list):
        return [grown(it) for it in document]
    if isinstance(document, dict):
        inner = {name: grown(document[name]) for name in GROWING if name in document}
        return document | inner | {"added_later": 1}
    return document


def add_fields(response):
    if response.headers.get("Content-Type", "").endswith("json") and response.read():
        response._content = json.dumps(grown(response.json())).encode()


class Watched(Client):
    unused = {name for name in vars(Client) if not name.startswith("_")}  # noqa: RUF012

    def __getattribute__(self, name):
        Watched.unused.discard(name)
        return super().__getattribute__(name)


def read_series(client, name, folder):
    latest, first = client.jobs(series=name)
    assert client.series(name).latest_job == latest == client.job(latest.id)
    assert "Renamed" in [it.name for it in client.segments(latest.id).segments]
    assert client.rename(latest.id, "s2", "Regulars").name == "Regulars"
    assert "Regulars" in client.report(latest.id)

    assignments = list(client.assignments(latest.id, limit=250))
    assert len(assignments) == latest.customers
    with client.download(latest.id, folder / "saved.csv").open() as saved:
        assert [it["segment"] for it in csv.DictReader(saved)] == [it.segment for it in assignments]
    assert client.changes(name, limit=5000).items == assignments

    returning = next(it.customer_id for it in assignments if it.previous_segment)
    assert [it.job_id for it in client.history(name, returning)] == [first.id, latest.id]
    left = list(client.movers(latest.id, change="left"))
    assert client.transitions(latest.id).left == len(left) > 0

    with (folder / f"{name}.csv").open() as file:
        records = [it for it in csv.DictReader(file) if it["customer_id"] == returning]
    assert [it.customer_id for it in client.score(latest.id, records).items] == [returning]


def canceled_job(client, dataset_id):
    while True:
        try:
            return client.cancel(client.submit(dataset_id).id)
        except ApiError as refusal:
            if refusal.code != "job_finished":  # a job this small may win the race
                raise


def make_and_delete(client, folder, receiver, connection):
    webhook = client.add_webhook(receiver)
    assert webhook.secret
    client.delete_webhook(webhook.id)

    job = client.run(folder / "table.csv")
    dataset = client.upload(folder / "table.csv")
    scoring = client.wait(client.score_dataset(job.id, dataset.id).id)
    assert scoring.customers == job.customers == dataset.rows

    sync = client.sync(client.connect(**connection).id, job.id)
    failures = list(client.sync_failures(sync.id))
    assert (sync.succeeded, len(failures)) == (job.customers - 1, 1)
    assert client.erase(failures[0].customer_id).assignments > 0

    assert canceled_job(client, dataset.id).status == "canceled"

    client.delete_job(scoring.id)
    client.delete_dataset(dataset.id)
    for ask, id in ((client.job, scoring.id), (client.submit, dataset.id)):
        try:
            ask(id)
        except ApiError as refusal:
            assert (refusal.status, refusal.code[-10:]) == (404, "_not_found")
        else:
            raise AssertionError(f"{id} is still there")


def main(url, key, folder, receiver, connection):
    with Watched(url, key) as client:
        client._http.event_hooks = {"response": [add_fields]}
        for name in ("table", "log"):
            read_series(client, name, Path(folder))
        make_and_delete(client, Path(folder), receiver, connection)
    assert not Watched.unused, Watched.unused


if __name__ == "__main__":
    main(**json.load(sys.stdin))
