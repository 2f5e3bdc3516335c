"""One attempt at one webhook delivery, by the Standard Webhooks rules."""

import logging
from contextlib import aclosing, suppress
from datetime import datetime

import standardwebhooks
from anyio import to_thread
from sqlalchemy import Select, func, select

from kinfold.errors import KinfoldError, Misconfigured
from kinfold.integrations import vault
from kinfold.integrations.outbound import Outbound
from kinfold.integrations.retries import TryLater
from kinfold.integrations.views import Attempt
from kinfold.service import outbox
from kinfold.service.backend import Backend, Tenant
from kinfold.store.base import now
from kinfold.store.leases import lease_of
from kinfold.store.outgoing import Delivery, Webhook

log = logging.getLogger(__name__)

PER_WORKER, _PER_TENANT, _PER_WEBHOOK = 128, 16, 4
_GONE = 410
_ATTEMPTS_KEPT = 50


def runnable() -> Select[Delivery]:
    crowded = (
        select(Delivery.webhook_pk)
        .where(Delivery.status == "running")
        .group_by(Delivery.webhook_pk)
        .having(func.count() >= _PER_WEBHOOK)
        .correlate(None)
    )
    return outbox.fairly(Delivery, _PER_TENANT).where(Delivery.webhook_pk.not_in(crowded))


def _secrets(secret_key: str, webhook: Webhook) -> list[str]:
    found = [vault.unseal(secret_key, webhook.sealed_secret)]
    if webhook.sealed_old_secret and now() < (webhook.old_secret_until or now()):
        # Rotating is also the way out after the installation's key has been lost.
        with suppress(Misconfigured):
            found.append(vault.unseal(secret_key, webhook.sealed_old_secret))
    return found


def _headers(secret_key: str, delivery: Delivery, at: datetime) -> dict[str, str]:
    signatures = [
        standardwebhooks.Webhook(secret).sign(delivery.id, at, delivery.body)
        for secret in _secrets(secret_key, delivery.webhook)
    ]
    return {
        "Content-Type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": " ".join(signatures),
    }


async def run(backend: Backend, delivery: Delivery) -> None:
    webhook, started = delivery.webhook, now()
    status, error = None, None
    try:
        if not webhook.enabled:
            raise KinfoldError("webhook_disabled", "Enable the webhook, then replay this.")
        headers = _headers(backend.secret_key, delivery, started)
        outbound = Outbound(backend.settings.allowed_hosts, webhook.timeout_seconds)
        async with aclosing(outbound):
            answer = await outbound.send(
                "POST", webhook.url, read=False, content=delivery.body, headers=headers
            )
        status = answer.status
        if status == _GONE:
            raise KinfoldError("receiver_gone", "The receiver's 410 disabled the webhook.")
        if not 200 <= status < 300:
            detail = f"The receiver answered {status}. Only 2xx counts; redirects are not followed."
            raise TryLater("receiver_refused", detail, retry_after=answer.retry_after)
    except KinfoldError as failure:
        error = failure
    attempt = Attempt(
        at=started,
        seconds=round((now() - started).total_seconds(), 3),
        response_status=status,
        error=error.as_dict() if error else None,
    )
    await to_thread.run_sync(_record, backend, delivery, attempt, error)


def _record(
    backend: Backend, claimed: Delivery, attempt: Attempt, error: KinfoldError | None
) -> None:
    with Tenant(backend, claimed.tenant_pk).writing() as scope:
        delivery = lease_of(claimed).hold(scope.session)
        if delivery is None:
            return
        delivery.attempts = [*delivery.attempts, attempt.model_dump(mode="json")][-_ATTEMPTS_KEPT:]
        if attempt.response_status == _GONE:
            delivery.webhook.enabled = False
        if not (isinstance(error, TryLater | Misconfigured) and outbox.postpone(delivery, error)):
            delivery.status, delivery.finished_at = "failed" if error else "succeeded", now()
    level = logging.WARNING if error else logging.INFO
    log.log(level, f"delivery {delivery.status}", extra={"code": error and error.code})
