import socket
import threading
import time
from contextlib import suppress

import pytest
from sqlalchemy import func, make_url, select

from kinfold.store import schema
from kinfold.store.database import Database
from kinfold.store.models import TenantRow
from tests.installation import SETUPS, installation, server_url

OWN_PROCESS = select(func.pg_backend_pid())


@pytest.mark.parametrize("setup", SETUPS)
def test_a_failed_write_leaves_nothing_and_a_read_holds_no_snapshot(setup, tmp_path):
    with installation(setup, tmp_path) as site, site.backend() as backend:
        db, names = backend.db, select(TenantRow.name)
        schema.migrate(db)
        for _ in range(2):  # so that the connection has served both ways before
            assert db.row(names, {}) is None
            with pytest.raises(ZeroDivisionError), db.writing() as session:
                session.add(TenantRow(name="undone"))
                session.flush()
                raise ZeroDivisionError
        with db.reading() as reader:
            assert reader.scalars(names).all() == []
            with db.writing() as session:
                session.add(TenantRow(name="kept"))
            assert reader.scalars(names).all() == ["kept"]


def test_a_connection_that_the_server_closed_while_idle_is_replaced_unnoticed(tmp_path):
    with installation("production", tmp_path) as site, site.backend() as backend:
        (before,) = backend.db.row(OWN_PROCESS, {})
        assert backend.db.row(OWN_PROCESS, {}) == (before,)
        assert site.sql("SELECT pg_terminate_backend(:pid, 60000)", pid=before) == [(True,)]
        assert backend.db.row(OWN_PROCESS, {}) != (before,)


def test_so_is_one_that_a_proxy_forgot_without_closing_it():
    def relay(source, sink, forgotten):
        with source, suppress(OSError):
            while (data := source.recv(65536)) and not forgotten.is_set():
                sink.sendall(data)
            source.shutdown(socket.SHUT_RDWR)

    def proxy():
        for forgotten in (first, threading.Event()):
            near, far = listener.accept()[0], socket.create_connection((url.host, url.port))
            for ends in ((near, far), (far, near)):
                threading.Thread(target=relay, args=(*ends, forgotten), daemon=True).start()

    url, first = make_url(server_url("POSTGRES")), threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=proxy, daemon=True).start()
        db = Database(url.set(host="127.0.0.1", port=listener.getsockname()[1]), idle_seconds=10)
        before = db.row(OWN_PROCESS, {})
        first.set()
        time.sleep(0.6)
        assert db.row(OWN_PROCESS, {}) != before
        db.engine.dispose()
