"""CRM accounts and databases. Credentials go in, and never come out."""

from dataclasses import replace

from kinfold.errors import Conflict
from kinfold.integrations import vault
from kinfold.integrations.providers import PROVIDERS
from kinfold.integrations.sql.address import refuse_own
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
from kinfold.store.outgoing import Connection, Schedule
from kinfold.store.scope import Idempotency
from kinfold.views import Page


def _view(connection: Connection) -> ConnectionView:
    return ConnectionView(id=connection.id, created_at=connection.created_at, **connection.target)


def _sealed(tenant: Tenant, credentials: Credentials) -> str:
    if credentials.url:
        refuse_own(credentials.url, tenant.backend.settings)
    return vault.seal(tenant.backend.secret_key, credentials.model_dump_json(exclude_none=True))


def credentials(tenant: Tenant, connection: Connection) -> Credentials:
    """For workers only."""
    secret = vault.unseal(tenant.backend.secret_key, connection.sealed_credentials)
    return Credentials.model_validate_json(secret)


def create(tenant: Tenant, request: ConnectionRequest, once: Idempotency | None) -> ConnectionView:
    """Nothing is contacted yet; a dry run tries the connection."""
    target = PROVIDERS[request.provider].new_target(request, tenant.backend.settings.allowed_hosts)
    sealed = _sealed(tenant, request.credentials)
    if once and request.credentials.url:
        # People choose a database's password, so a plain digest of the request could be guessed.
        once = replace(once, digest=vault.fingerprint(tenant.backend.secret_key, once.digest))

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
    """No address changes by itself: the new one would be sent the stored credentials."""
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
        if schedule := scope.first(Schedule, Schedule.connection_id == id):
            raise Conflict(
                "connection_in_use", f"{schedule.id} reads from this connection. Delete it first."
            )
        scope.session.delete(scope.get(Connection, id))
    tenant.backend.db.scrub()
