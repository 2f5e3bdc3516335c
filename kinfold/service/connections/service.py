"""CRM accounts. Credentials go in, and never come out."""

from kinfold.integrations import vault
from kinfold.integrations.providers import PROVIDERS
from kinfold.integrations.views import (
    ConnectionChange,
    ConnectionRequest,
    ConnectionView,
    Credentials,
    Target,
)
from kinfold.service import outbox
from kinfold.service.backend import Tenant
from kinfold.service.pages import Paging, newest_first
from kinfold.store.outgoing import Connection
from kinfold.store.scope import Idempotency
from kinfold.views import Page


def _view(connection: Connection) -> ConnectionView:
    return ConnectionView(id=connection.id, created_at=connection.created_at, **connection.target)


def _sealed(tenant: Tenant, credentials: Credentials) -> str:
    return vault.seal(tenant.backend.secret_key, credentials.model_dump_json())


def create(tenant: Tenant, request: ConnectionRequest, once: Idempotency | None) -> ConnectionView:
    """Nothing is contacted yet; a dry run tries the connection."""
    target = PROVIDERS[request.provider].new_target(request, tenant.backend.settings.allowed_hosts)
    sealed = _sealed(tenant, request.credentials)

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
    allowed_hosts = tenant.backend.settings.allowed_hosts
    with tenant.writing() as scope:
        connection = scope.get(Connection, id)
        stored = Target.model_validate(connection.target)
        target = PROVIDERS[stored.provider].changed_target(stored, wanted, allowed_hosts)
        connection.target = target.model_dump()
        if wanted.credentials:
            connection.sealed_credentials = _sealed(tenant, wanted.credentials)
    return _view(connection)


def delete(tenant: Tenant, id: str) -> None:
    with tenant.writing() as scope:
        scope.session.delete(scope.get(Connection, id))
    tenant.backend.db.scrub()
