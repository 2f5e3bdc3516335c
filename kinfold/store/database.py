"""Transactions, alike on SQLite and PostgreSQL."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Double, Engine, Executable, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DisconnectionError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.sql.functions import FunctionElement

from kinfold.errors import Misconfigured

_ALIVE_SECONDS = 0.5
# Writers queue behind the longest transaction, which saves ten million assignments.
_SQLITE_WAIT_SECONDS = 180
_REWRITTEN = 100 * 2**20  # bytes
_SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    "foreign_keys = ON",
    "secure_delete = ON",
    "journal_size_limit = 67108864",
)


class clock(FunctionElement[float]):
    """Seconds since 1970 on the database, the one clock that all machines agree on."""

    type = Double()
    inherit_cache = True


@compiles(clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(clock, "postgresql")
def _postgresql_clock(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


class Database:
    """Hands out sessions. Connects on first use."""

    def __init__(self, url: str | URL, idle_seconds: float) -> None:
        # Most uses of a connection only read, so it is writers who pay for changing its mode.
        self._reader = _engine(url, idle_seconds)
        self.is_sqlite = self._reader.dialect.name == "sqlite"
        level = "SERIALIZABLE" if self.is_sqlite else "READ COMMITTED"
        self.engine = self._reader.execution_options(isolation_level=level)

    def reading(self) -> Session:
        """A session without a transaction: each query sees what is committed."""
        return Session(self._reader)

    def row(self, query: Executable, values: dict[str, object]) -> Any:
        """The first row, or None, at a third of the cost of loading an object in a session."""
        with self._reader.connect() as connection:
            return connection.execute(query, values).first()

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction, committed when the block ends."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self.is_sqlite:
                # SQLite fails at once, without waiting, when a reader turns writer too late.
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session

    def rewrite(self) -> None:
        """Rebuild SQLite's file: a page that gave rows to its neighbour can keep a copy of one.

        Writers wait meanwhile, so a large or busy file is left as it is.
        """
        if (
            self.is_sqlite
            and (path := Path(str(self.engine.url.database))).stat().st_size < _REWRITTEN
        ):
            with closing(sqlite3.connect(path)) as connection, suppress(sqlite3.OperationalError):
                connection.execute("VACUUM")

    def scrub(self, patience: float = 1) -> None:
        """Empty SQLite's write-ahead log, which still holds copies of deleted rows.

        Writers wait while this waits for readers, so it gives up after `patience` seconds.
        """
        if self.is_sqlite:
            with closing(sqlite3.connect(str(self.engine.url.database), patience)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _engine(address: str | URL, idle_seconds: float) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = URL.create("unreadable")
    shared: dict[str, Any] = {
        "hide_parameters": True,
        "pool_size": 10,
        "max_overflow": 20,
        "isolation_level": "AUTOCOMMIT",
    }
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": _SQLITE_WAIT_SECONDS}, **shared)
        event.listen(engine, "connect", _tune_sqlite)
        return engine
    if url.get_backend_name() in ("postgresql", "postgres"):
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            # Without the last two, a host that vanishes would hang requests for many minutes.
            connect_args={"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000},
            **shared,
        )
        event.listen(engine, "checkin", _note_use)
        event.listen(engine, "checkout", _replace_if_dead)

        @event.listens_for(engine, "connect")
        def free_the_locks_of_frozen_clients(connection: Any, _: Any) -> None:
            milliseconds = round(idle_seconds * 1000)
            connection.execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")
            connection.commit()

        return engine
    raise Misconfigured(
        "bad_setting", "KINFOLD_DATABASE_URL must look like postgresql://user:password@host/name."
    )


def _note_use(_: Any, entry: ConnectionPoolEntry) -> None:
    entry.info["used"] = time.monotonic()


def _replace_if_dead(connection: Any, entry: ConnectionPoolEntry, _: Any) -> None:
    """`pool_pre_ping`, less the round trip for a connection that has only just answered."""
    try:
        connection.pgconn.consume_input()  # the server's parting message, if there is one
        connection.pgconn.consume_input()  # the end of the stream
        if time.monotonic() - entry.info.get("used", math.inf) > _ALIVE_SECONDS:
            connection.execute("")
    except Exception as error:
        raise DisconnectionError from error


def _tune_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
