"""CRM accounts. Credentials go in, and never come out."""

from kinfold.errors import InvalidInput
from kinfold.integrations import addresses, vault
from kinfold.integrations.crm import Crm
from kinfold.integrations.hubspot import HubSpot
from kinfold.integrations.salesforce import Salesforce
from kinfold.integrations.views import (
    ConnectionChange,
    ConnectionRequest,
    ConnectionView,
    Credentials,
    Provider,
    Target,
)
from kinfold.service import outbox
from kinfold.service.backend import Tenant
from kinfold.service.pages import Paging, newest_first
from kinfold.store.outgoing import Connection
from kinfold.store.scope import Idempotency
from kinfold.views import Page

PROVIDERS: dict[Provider, type[Crm]] = {"hubspot": HubSpot, "salesforce": Salesforce}


def _view(connection: Connection) -> ConnectionView:
    return ConnectionView(id=connection.id, created_at=connection.created_at, **connection.target)


def _refusal(detail: str) -> InvalidInput:
    return InvalidInput("invalid_connection", detail)


def _sealed(tenant: Tenant, provider: Provider, credentials: Credentials) -> str:
    crm = PROVIDERS[provider]
    if set(credentials.model_dump(exclude_none=True)) not in crm.credential_sets:
        choices = "; or ".join(", ".join(sorted(names)) for names in crm.credential_sets)
        raise _refusal(f"{crm.name}'s `credentials` are exactly: {choices}.")
    return vault.seal(tenant.backend.secret_key, credentials.model_dump_json())


def _checked(target: Target) -> Target:
    names = [name.lower() for name in (target.match_on, *target.fields.values())]
    if len(set(names)) < len(names):
        raise _refusal("Give each of `fields` a CRM field of its own, other than `match_on`.")
    if target.api_version.startswith("v") != (target.provider == "salesforce"):
        usual = PROVIDERS[target.provider].defaults["api_version"]
        raise _refusal(f"This provider's `api_version` looks like {usual}.")
    by_email = (target.provider, target.match_on) == ("hubspot", "email")
    if target.create_missing and (target.by_record_id or by_email):
        raise _refusal("`create_missing` needs `match_on` to be a unique field of your own.")
    return target


def create(tenant: Tenant, request: ConnectionRequest, once: Idempotency | None) -> ConnectionView:
    """Nothing is contacted yet; a dry run tries the connection."""
    chosen = PROVIDERS[request.provider].defaults | request.model_dump(
        exclude={"credentials"}, exclude_none=True
    )
    if "base_url" not in chosen:
        raise _refusal("Give `base_url`, the org's address: https://NAME.my.salesforce.com.")
    addresses.check_url(chosen["base_url"], tenant.backend.settings.allowed_hosts)
    if {"?", "#"} & set(chosen["base_url"]):
        raise _refusal("`base_url` ends before any ? or #.")
    target = _checked(Target.model_validate(chosen | {"base_url": chosen["base_url"].rstrip("/")}))
    sealed = _sealed(tenant, request.provider, request.credentials)

    def build() -> Connection:
        outbox.check_room(scope, Connection)
        return Connection(target=target.model_dump(), sealed_credentials=sealed)

    with tenant.writing() as scope:
        return _view(scope.add_once(Connection, once, build))


def get(tenant: Tenant, id: str) -> ConnectionView:
    with tenant.reading() as scope:
        return _view(scope.get(Connection, id))


def page(tenant: Tenant, paging: Paging) -> Page[ConnectionView]:
    return newest_first(tenant, Connection, paging, _view)


def change(tenant: Tenant, id: str, wanted: ConnectionChange) -> ConnectionView:
    """The address is fixed: a new one would be sent the stored credentials."""
    changes = wanted.model_dump(exclude={"credentials"}, exclude_none=True)
    with tenant.writing() as scope:
        connection = scope.get(Connection, id)
        target = _checked(Target.model_validate(connection.target | changes))
        connection.target = target.model_dump()
        if wanted.credentials:
            connection.sealed_credentials = _sealed(tenant, target.provider, wanted.credentials)
    return _view(connection)


def delete(tenant: Tenant, id: str) -> None:
    with tenant.writing() as scope:
        scope.session.delete(scope.get(Connection, id))
    tenant.backend.db.scrub()
