"""Webhooks as their owner sees them: register, change, read the log, replay."""

import base64
import secrets
from datetime import timedelta

from kinfold.errors import Conflict, NotFound
from kinfold.integrations import addresses, vault
from kinfold.integrations.views import (
    DeliveryView,
    Event,
    WebhookChange,
    WebhookRequest,
    WebhookView,
    WebhookWithSecret,
)
from kinfold.queue.broker import DELIVERY
from kinfold.service import outbox
from kinfold.service.backend import Tenant
from kinfold.service.pages import Paging, newest_first
from kinfold.store.base import now
from kinfold.store.outgoing import Delivery, Webhook
from kinfold.store.scope import Idempotency
from kinfold.views import Page, WorkStatus

_OLD_SECRET_LASTS = timedelta(days=1)


class DeliveryFilter(Paging):
    status: WorkStatus | None = None


def _view(webhook: Webhook) -> WebhookView:
    return WebhookView.model_validate(webhook, from_attributes=True)


def _new_secret(tenant: Tenant) -> tuple[str, str]:
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    return secret, vault.seal(tenant.backend.secret_key, secret)


def create(tenant: Tenant, request: WebhookRequest, once: Idempotency | None) -> WebhookWithSecret:
    addresses.check_url(request.url, tenant.backend.settings.allowed_hosts)
    secret, sealed = _new_secret(tenant)

    def build() -> Webhook:
        outbox.check_room(scope, Webhook)
        return Webhook(**request.model_dump(), sealed_secret=sealed)

    with tenant.writing() as scope:
        webhook = scope.add_once(Webhook, once, build)
    is_new = webhook.sealed_secret == sealed
    return WebhookWithSecret(**vars(_view(webhook)), secret=secret if is_new else None)


def rotate_secret(tenant: Tenant, id: str) -> WebhookWithSecret:
    secret, sealed = _new_secret(tenant)
    with tenant.writing() as scope:
        webhook = scope.get(Webhook, id)
        webhook.sealed_old_secret, webhook.sealed_secret = webhook.sealed_secret, sealed
        webhook.old_secret_until = now() + _OLD_SECRET_LASTS
    return WebhookWithSecret(**vars(_view(webhook)), secret=secret)


def get(tenant: Tenant, id: str) -> WebhookView:
    with tenant.reading() as scope:
        return _view(scope.get(Webhook, id))


def page(tenant: Tenant, paging: Paging) -> Page[WebhookView]:
    return newest_first(tenant, Webhook, paging, _view)


def change(tenant: Tenant, id: str, wanted: WebhookChange) -> WebhookView:
    with tenant.writing() as scope:
        webhook = scope.get(Webhook, id)
        for name, value in wanted.model_dump(exclude_none=True).items():
            setattr(webhook, name, value)
    return _view(webhook)


def delete(tenant: Tenant, id: str) -> None:
    with tenant.writing() as scope:
        scope.session.delete(scope.get(Webhook, id))
    tenant.backend.db.scrub()


def _delivery_view(delivery: Delivery) -> DeliveryView:
    return DeliveryView(
        id=delivery.id,
        status=delivery.status,
        event=Event.model_validate_json(delivery.body),
        attempts=delivery.attempts,
        next_attempt_at=outbox.next_attempt_at(delivery),
        created_at=delivery.created_at,
        finished_at=delivery.finished_at,
    )


def deliveries(tenant: Tenant, id: str, wanted: DeliveryFilter) -> Page[DeliveryView]:
    with tenant.reading() as scope:
        conditions = [Delivery.webhook_pk == scope.get(Webhook, id).pk]
    if wanted.status:
        conditions.append(Delivery.status == wanted.status)
    return newest_first(tenant, Delivery, wanted, _delivery_view, *conditions)


def replay(tenant: Tenant, id: str, delivery_id: str) -> DeliveryView:
    with tenant.writing() as scope:
        webhook, delivery = scope.get(Webhook, id), scope.get(Delivery, delivery_id, lock=True)
        if delivery.webhook_pk != webhook.pk:
            raise NotFound("delivery_not_found", f"{delivery_id} belongs to another webhook.")
        if not webhook.enabled:
            raise Conflict("webhook_disabled", 'PATCH the webhook with {"enabled": true} first.')
        delivery.status, delivery.due = "queued", 0
        delivery.setbacks, delivery.finished_at = 0, None
    tenant.backend.queue.wake(DELIVERY)
    return _delivery_view(delivery)
