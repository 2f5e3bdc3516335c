from typing import Annotated

from fastapi import APIRouter, Query

from kinfold.integrations.views import (
    DeliveryView,
    WebhookChange,
    WebhookRequest,
    WebhookView,
    WebhookWithSecret,
)
from kinfold.service.pages import Paging
from kinfold.service.webhooks import service as webhooks
from kinfold.service.webhooks.service import DeliveryFilter
from kinfold.views import Page

from ..deps import Id, Once, Reader, Writer
from ..problems import documented

router = APIRouter(prefix="/v1/webhooks", tags=["Webhooks"])


@router.post("", status_code=201, responses=documented(409))
def create_webhook(tenant: Writer, request: WebhookRequest, once: Once) -> WebhookWithSecret:
    """Be told when jobs and syncs end. Keep the `secret`: it is not shown again."""
    return webhooks.create(tenant, request, once)


@router.get("")
def list_webhooks(tenant: Reader, paging: Annotated[Paging, Query()]) -> Page[WebhookView]:
    """Newest first."""
    return webhooks.page(tenant, paging)


@router.get("/{webhook_id}")
def get_webhook(tenant: Reader, webhook_id: Id) -> WebhookView:
    """Its address, its events, and whether it is enabled."""
    return webhooks.get(tenant, webhook_id)


@router.patch("/{webhook_id}")
def change_webhook(tenant: Writer, webhook_id: Id, change: WebhookChange) -> WebhookView:
    """Turn it on or off, or change its events or its timeout."""
    return webhooks.change(tenant, webhook_id, change)


@router.delete("/{webhook_id}", status_code=204)
def delete_webhook(tenant: Writer, webhook_id: Id) -> None:
    """Remove the webhook, its secret and its deliveries."""
    webhooks.delete(tenant, webhook_id)


@router.post("/{webhook_id}/secret")
def rotate_webhook_secret(tenant: Writer, webhook_id: Id) -> WebhookWithSecret:
    """Make a new secret. For a day, deliveries also carry the previous one's signature."""
    return webhooks.rotate_secret(tenant, webhook_id)


@router.get("/{webhook_id}/deliveries")
def list_deliveries(
    tenant: Reader, webhook_id: Id, wanted: Annotated[DeliveryFilter, Query()]
) -> Page[DeliveryView]:
    """Each event with its attempts, newest first."""
    return webhooks.deliveries(tenant, webhook_id, wanted)


@router.post(
    "/{webhook_id}/deliveries/{delivery_id}/replay", status_code=202, responses=documented(409)
)
def replay_delivery(tenant: Writer, webhook_id: Id, delivery_id: Id) -> DeliveryView:
    """Send the event again now, under the same id and with a full set of retries."""
    return webhooks.replay(tenant, webhook_id, delivery_id)
