"""Recording what one version answers, and asking a later one the same."""

import json


def requests_of(api, name, rows, *related, **options):
    """Starts a series, renames its first segment, and lists what to ask about it."""
    if related:
        options["related_dataset_ids"] = list(map(api.upload, related))
    job = api.run(rows, series=name, **options)
    path = f"/v1/jobs/{job['id']}"
    api.expect(200, "PATCH", f"{path}/segments/s1", json={"name": "Renamed"})
    for part in ("", "/segments", "/assignments"):
        yield "GET", path + part, None
    yield "GET", f"/v1/datasets/{job['dataset_id']}", None
    body = {"records": json.loads(rows.tail(40).write_json())}
    if related:
        links = zip(job["options"]["related"], related, strict=True)
        body["related"] = {
            it["name"]: json.loads(more.tail(900).write_json()) for it, more in links
        }
    yield "POST", f"{path}/scores", body


def outgoing_requests(webhook_id, connection_id, sync_id, **_):
    for path in (
        f"/v1/webhooks/{webhook_id}",
        f"/v1/webhooks/{webhook_id}/deliveries",
        f"/v1/connections/{connection_id}",
        f"/v1/syncs/{sync_id}",
    ):
        yield "GET", path, None


def exchanges_of(api, requests):
    return [(*it, api.expect(200, it[0], it[1], json=it[2])) for it in requests]


def cut_to(answer, recorded):
    """Without the fields that later versions have added."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        return {name: cut_to(answer.get(name), it) for name, it in recorded.items()}
    if isinstance(answer, list) and isinstance(recorded, list):
        return [cut_to(*pair) for pair in zip(answer, recorded, strict=True)]
    return answer


def replay(api, exchanges):
    for method, path, body, answer in exchanges:
        assert cut_to(api.expect(200, method, path, json=body), answer) == answer, path
