"""One of each outgoing resource, and a schedule, for the tests that visit every route."""

from kinfold.integrations.views import ConnectionRequest, WebhookRequest
from kinfold.service import keys
from kinfold.service.connections import service as connections
from kinfold.service.webhooks import service as webhooks
from tests.installation import eventually


def one_of_each(service, api, job):
    """Their ids, and a body for each route that takes one.

    They point at the installation's own port, which its workers are not allowed to call. So
    nothing is ever contacted, and whatever is started ends at once.
    """
    webhook = {"url": f"{service.url}/hook"}
    connection = {
        "provider": "hubspot",
        "base_url": service.url,
        "credentials": {"access_token": "unused"},
        "match_on": "id",
    }
    with service.backend(allowed_hosts="127.0.0.1") as backend:
        tenant = keys.Keyring(backend).stored(api.key).tenant
        webhook_id = webhooks.create(tenant, WebhookRequest(**webhook), None).id
        connection_id = connections.create(tenant, ConnectionRequest(**connection), None).id
        url = f"postgresql://nobody@127.0.0.1:{service.port}/none"
        database = ConnectionRequest(provider="sql", credentials={"url": url})
        source_id = connections.create(tenant, database, None).id
    schedule = {"connection_id": source_id, "queries": ["SELECT 1, 2"], "cron": "0 0 29 2 *"}
    schedule_id = api.expect(201, "POST", "/v1/schedules", json=schedule)["id"]
    sync = {"connection_id": connection_id, "job_id": job}
    sync_id = api.expect(202, "POST", "/v1/syncs", json=sync)["id"]
    log = f"/v1/webhooks/{webhook_id}/deliveries"
    [delivery] = eventually(lambda: api.items(log, status="failed"))
    ids = {
        "webhook_id": webhook_id,
        "delivery_id": delivery["id"],
        "connection_id": connection_id,
        "sync_id": sync_id,
        "schedule_id": schedule_id,
    }
    bodies = {
        "create_webhook": {"json": webhook},
        "change_webhook": {"json": {"enabled": False}},
        "create_connection": {"json": connection},
        "change_connection": {"json": {"series": ["weekly"]}},
        "start_sync": {"json": sync},
        "create_schedule": {"json": schedule},
        "change_schedule": {"json": {"enabled": False}},
    }
    return ids, bodies
