"""API keys. Only their digests are stored."""

import hashlib
import secrets
import time
from dataclasses import dataclass

from sqlalchemy import bindparam, select, text
from sqlalchemy.orm import Session

from kinfold.errors import InvalidInput, NotFound, Unauthenticated
from kinfold.service.backend import Backend, Tenant
from kinfold.store import models
from kinfold.store.base import now
from kinfold.store.models import ApiKey
from kinfold.store.scope import Scope

DEFAULT_TENANT = "default"
# How long an API process trusts a key that it has looked up. Revoking waits this out.
_TRUSTED_SECONDS = 1
_VALID_KEY = select(ApiKey.tenant_pk, ApiKey.read_only).where(
    ApiKey.digest == bindparam("digest"), ApiKey.revoked_at.is_(None)
)


@dataclass(frozen=True)
class Caller:
    tenant: Tenant
    read_only: bool


def _digest(key: str) -> str:
    # Keys are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


def _tenant_pk(session: Session, name: str) -> int:
    insert = text("INSERT INTO tenants (name) VALUES (:name) ON CONFLICT DO NOTHING")
    session.execute(insert, {"name": name})
    return session.scalars(select(models.TenantRow.pk).where(models.TenantRow.name == name)).one()


class Keyring:
    """Tells who a key belongs to. KINFOLD_API_KEY is the default tenant's, and is never stored."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._trusted: dict[str, tuple[float, Caller]] = {}  # by digest, with the time that it ends
        configured = backend.settings.api_key
        self._configured = _digest(configured.get_secret_value()) if configured else None
        with backend.db.writing() as session:
            self.operator = Tenant(backend, _tenant_pk(session, DEFAULT_TENANT))
            # Clients read the same variable. A stored key keeps its tenant, limits and revocation.
            if session.scalar(select(ApiKey.pk).where(ApiKey.digest == self._configured)):
                self._configured = None

    def known(self, key: str) -> Caller | None:
        """The answer that needs no database."""
        digest = _digest(key)
        if digest == self._configured:
            return Caller(self.operator, read_only=False)
        until, caller = self._trusted.get(digest, (0, None))
        return caller if time.monotonic() < until else None

    def stored(self, key: str) -> Caller:
        # Counted from before the query, so that a slow one cannot outlast a revocation's wait.
        digest, until = _digest(key), time.monotonic() + _TRUSTED_SECONDS
        found = self._backend.db.row(_VALID_KEY, {"digest": digest})
        if found is None:
            raise Unauthenticated(
                "invalid_key", "This key is unknown or revoked. `kinfold keys create` makes one."
            )
        caller = Caller(Tenant(self._backend, found.tenant_pk), found.read_only)
        self._trusted[digest] = until, caller
        return caller


def create(backend: Backend, tenant: str, *, read_only: bool = False) -> str:
    """A new key, and its tenant if that is new too. The key cannot be read again."""
    if not tenant.strip() or not tenant.isprintable() or len(tenant) > 100:
        raise InvalidInput("bad_tenant", "A tenant's name is 1 to 100 printable characters.")
    key = f"kf_{secrets.token_urlsafe(32)}"
    with backend.db.writing() as session:
        scope = Scope(session, _tenant_pk(session, tenant.strip()))
        scope.add(ApiKey(digest=_digest(key), hint=key[:9], read_only=read_only))
    return key


def create_first(backend: Backend) -> str | None:
    """A key for the default tenant, when there has never been any way in."""
    if backend.settings.api_key or every_key(backend):
        return None
    return create(backend, DEFAULT_TENANT)


def every_key(backend: Backend) -> list[tuple[ApiKey, str]]:
    """Each key with its tenant's name."""
    with backend.db.reading() as session:
        query = select(ApiKey, models.TenantRow.name).join(models.TenantRow).order_by(ApiKey.pk)
        return [(key, tenant) for key, tenant in session.execute(query)]


def revoke(backend: Backend, id_or_key: str) -> None:
    """Returns once no API process will admit the key."""
    with backend.db.writing() as session:
        named = (ApiKey.id == id_or_key) | (ApiKey.digest == _digest(id_or_key))
        key = session.scalar(select(ApiKey).where(named))
        if key is None:
            raise NotFound("key_not_found", "There is no such key. `kinfold keys list` shows ids.")
        key.revoked_at = key.revoked_at or now()
    time.sleep(_TRUSTED_SECONDS)
