"""Who may work on a row. The row is the truth; a queue message only wakes a worker.

A claim raises `attempt`, and every later write is conditional on that number. So a worker that
was canceled, replaced or merely slow changes nothing when it comes back.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, select, update
from sqlalchemy.orm import Session

from kinfold.store.base import Work, now
from kinfold.store.database import clock


@dataclass(frozen=True)
class Lease[Row: Work]:
    """One attempt at one row."""

    model: type[Row]
    pk: int
    attempt: int

    def renew(self, session: Session, seconds: float, **columns: Any) -> bool:
        """Extend the lease and set `columns`; false when the row is no longer this attempt's."""
        statement = update(self.model).where(*self._still_ours())
        values = {"due": clock() + seconds, **columns}
        return session.connection().execute(statement.values(values)).rowcount == 1

    def hold(self, session: Session) -> Row | None:
        """The row, locked until the transaction ends, if it is still this attempt's."""
        query = select(self.model).where(*self._still_ours())
        return session.scalar(query.with_for_update(of=self.model))

    def has_succeeded(self, session: Session) -> bool:
        return bool(session.scalar(select(exists().where(*self._still_ours("succeeded")))))

    def _still_ours(self, status: str = "running") -> tuple[ColumnElement[bool], ...]:
        model = self.model
        return model.pk == self.pk, model.attempt == self.attempt, model.status == status


def waiting[Row: Work](model: type[Row]) -> Select[Row]:
    """The rows that may start now."""
    return select(model).where(model.status == "queued", model.due <= clock())


def claim[Row: Work](
    session: Session, model: type[Row], candidates: Select[Row], seconds: float
) -> Row | None:
    """Start the first of `candidates` that no other worker is starting."""
    row = session.scalar(candidates.limit(1).with_for_update(skip_locked=True, of=model))
    if row:
        row.status, row.started_at = "running", now()
        row.attempt += 1
        row.due = clock() + seconds
    return row


def lease_of[Row: Work](row: Row) -> Lease[Row]:
    return Lease(type(row), row.pk, row.attempt)


def lapsed[Row: Work](model: type[Row]) -> Select[Row]:
    """The running rows whose worker has stopped renewing."""
    return select(model).where(model.status == "running", model.due < clock())


def abandoned[Row: Work](session: Session, model: type[Row]) -> list[Row]:
    """Lock the lapsed rows, except those that a transaction is still working on."""
    return list(session.scalars(lapsed(model).with_for_update(skip_locked=True, of=model)))


def put_back(row: Work, delay: float = 0) -> None:
    """Queue a locked row again, which ends the current attempt's right to it."""
    row.status = "queued"
    row.due = clock() + delay
