"""The tables of webhooks, syncs and schedules. Rows go when what they are about is deleted."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, Index, Text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from kinfold.store.base import Document, Owned, Resource, Work

_CUSTOMER_ID = Text().with_variant(Text(collation="C"), "postgresql")


def _part_of(table: str, **options: Any) -> Mapped[Any]:
    return mapped_column(ForeignKey(f"{table}.pk", ondelete="CASCADE"), **options)


class Webhook(Resource):
    __tablename__ = "webhooks"
    noun = "webhook"

    url: Mapped[str]
    events: Mapped[list[str]]
    timeout_seconds: Mapped[float]
    enabled: Mapped[bool] = mapped_column(default=True)
    sealed_secret: Mapped[str]
    sealed_old_secret: Mapped[str | None]
    old_secret_until: Mapped[datetime | None]


class Delivery(Work):
    """One event on its way to one webhook."""

    __tablename__ = "deliveries"
    noun = "delivery"
    indexes = (("webhook_pk", "pk"), ("job_pk",), ("sync_pk",), ("finished_at",))

    webhook_pk: Mapped[int] = _part_of("webhooks")
    webhook: Mapped[Webhook] = relationship(lazy="joined", innerjoin=True)
    job_pk: Mapped[int | None] = _part_of("jobs")
    sync_pk: Mapped[int | None] = _part_of("syncs")
    body: Mapped[str]
    attempts: Mapped[list[Document]] = mapped_column(default=list)


class Connection(Resource):
    __tablename__ = "connections"
    noun = "connection"

    target: Mapped[Document]
    sealed_credentials: Mapped[str]
    # The newest job that was synced and then deleted, together with the list of whom it wrote.
    deleted_job_pk: Mapped[int] = mapped_column(default=0)
    # For a database, the job whose rows its table was last given.
    table_job_pk: Mapped[int] = mapped_column(default=0)


class Schedule(Resource):
    __tablename__ = "schedules"
    noun = "schedule"

    connection_id: Mapped[str]
    queries: Mapped[list[str]]
    cron: Mapped[str]
    timezone: Mapped[str]
    series: Mapped[str | None]
    options: Mapped[Document]
    enabled: Mapped[bool]
    # By the database's clock; null while it is not enabled.
    due: Mapped[float | None] = mapped_column(index=True)
    last_job_id: Mapped[str | None]


class Sync(Work):
    __tablename__ = "syncs"
    noun = "sync"
    indexes = (("connection_pk", "pk"), ("job_pk",))

    connection_pk: Mapped[int] = _part_of("connections")
    connection: Mapped[Connection] = relationship(lazy="joined", innerjoin=True)
    job_pk: Mapped[int] = _part_of("jobs")
    job_id: Mapped[str]
    dry_run: Mapped[bool] = mapped_column(default=False)
    resend: Mapped[bool] = mapped_column(default=False)
    overwrite_newer: Mapped[bool] = mapped_column(default=False)

    # The last assignment that the counts include, after which the next attempt goes on.
    position: Mapped[int] = mapped_column(default=-1)
    total: Mapped[int]
    succeeded: Mapped[int] = mapped_column(default=0)
    failed: Mapped[int] = mapped_column(default=0)
    unchanged: Mapped[int] = mapped_column(default=0)


class SyncFailure(Owned):
    __tablename__ = "sync_failures"
    __table_args__ = (Index(None, "customer_id"),)

    sync_pk: Mapped[int] = _part_of("syncs", primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    tenant_pk: Mapped[int] = mapped_column()
    customer_id: Mapped[str] = mapped_column(_CUSTOMER_ID)
    code: Mapped[str]
    detail: Mapped[str]


class SyncedRecord(Owned):
    """What a CRM holds for one customer, and the newest job that said so."""

    __tablename__ = "synced_records"
    __table_args__ = ({"sqlite_with_rowid": False},)

    # The customer comes first: PostgreSQL takes a new connection for a small one, and would
    # read all of its rows to find each batch.
    customer_id: Mapped[str] = mapped_column(_CUSTOMER_ID, primary_key=True)
    connection_pk: Mapped[int] = _part_of("connections", primary_key=True)
    tenant_pk: Mapped[int] = mapped_column()
    job_pk: Mapped[int]
    # Null from just before a write until the CRM confirms it.
    digest: Mapped[int | None] = mapped_column(BigInteger)
