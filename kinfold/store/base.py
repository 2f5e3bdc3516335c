"""The columns that tables have in common."""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, Dialect, Double, ForeignKey, Index, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, declared_attr, mapped_column
from sqlalchemy.types import TypeDecorator

from kinfold.views import WorkStatus

UNFINISHED = ("queued", "running")
Document = dict[str, Any]


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """A time in UTC, which SQLite would otherwise hand back without its zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        datetime: Moment,
        WorkStatus: Text,
        Document: JSON(none_as_null=True),
        list[Document]: JSON(none_as_null=True),
        list[str]: JSON,
    }


class Owned(Base):
    """A row that belongs to one tenant. Requests reach these only through `Scope`."""

    __abstract__ = True

    tenant_pk: Mapped[int] = mapped_column(ForeignKey("tenants.pk"))


class Resource(Owned):
    """A row with an address in the API."""

    __abstract__ = True
    noun: ClassVar[str]
    indexes: ClassVar[tuple[tuple[str, ...], ...]] = ()

    pk: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    id: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    # On the resource itself, so that the two are written and deleted together.
    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str | None]

    def __init__(self, **columns: Any) -> None:
        super().__init__(**{"id": self.new_id()} | columns)

    @classmethod
    def new_id(cls) -> str:
        return f"{cls.noun}_{secrets.token_hex(12)}"

    @declared_attr.directive
    @classmethod
    def __table_args__(cls) -> tuple[Any, ...]:
        return (
            Index(None, "tenant_pk", "pk"),
            Index(None, "tenant_pk", "idempotency_key", unique=True),
            *(Index(None, *columns) for columns in cls.indexes),
            # A late worker or an old cursor must never meet a new row under a deleted one's number.
            {"sqlite_autoincrement": True},
        )


class Work(Resource):
    """A resource that a worker carries out under a lease; see `leases`."""

    __abstract__ = True

    status: Mapped[WorkStatus] = mapped_column(default="queued", index=True)
    attempt: Mapped[int] = mapped_column(default=0)
    setbacks: Mapped[int] = mapped_column(default=0)
    # By the database's clock. Queued: not to start before. Running: when the lease runs out.
    due: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[Document | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
