import pytest
from sqlalchemy import func, select

from kinfold.store import schema
from kinfold.store.models import Tenant
from tests.installation import SETUPS, installation


@pytest.mark.parametrize("setup", SETUPS)
def test_a_failed_write_leaves_nothing_and_a_read_holds_no_snapshot(setup, tmp_path):
    with installation(setup, tmp_path) as site, site.backend() as backend:
        db, names = backend.db, select(Tenant.name)
        schema.migrate(db)
        for _ in range(2):  # so that the connection has served both ways before
            assert db.row(names, {}) is None
            with pytest.raises(ZeroDivisionError), db.writing() as session:
                session.add(Tenant(name="undone"))
                session.flush()
                raise ZeroDivisionError
        with db.reading() as reader:
            assert reader.scalars(names).all() == []
            with db.writing() as session:
                session.add(Tenant(name="kept"))
            assert reader.scalars(names).all() == ["kept"]


def test_a_connection_that_the_server_closed_while_idle_is_replaced_unnoticed(tmp_path):
    with installation("production", tmp_path) as site, site.backend() as backend:
        own_process = select(func.pg_backend_pid())
        (before,) = backend.db.row(own_process, {})
        assert backend.db.row(own_process, {}) == (before,)
        assert site.sql("SELECT pg_terminate_backend(:pid, 60000)", pid=before) == [(True,)]
        assert backend.db.row(own_process, {}) != (before,)
