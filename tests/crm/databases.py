"""A company's own database, on each server that kinfold is tested with."""

from contextlib import contextmanager

import polars as pl
from sqlalchemy import (
    Column,
    Date,
    Double,
    Integer,
    MetaData,
    NullPool,
    Table,
    Text,
    create_engine,
    inspect,
)

from tests.installation import own_database, server_url

SERVERS = ("POSTGRES", "MARIADB")


def _type_of(dtype):
    if dtype.is_numeric():
        return Double if dtype.is_float() else Integer
    return Date if dtype == pl.Date else Text


class Company:
    def __init__(self, url):
        self.engine = create_engine(url, poolclass=NullPool)
        self.is_postgres = self.engine.dialect.name == "postgresql"
        self.url = url.replace("mysql+pymysql", "mariadb")

    def sql(self, statement):
        with self.engine.begin() as connection:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def load(self, name, frame):
        columns = (Column(column, _type_of(dtype)) for column, dtype in frame.schema.items())
        table = Table(name, MetaData(), *columns)
        with self.engine.begin() as connection:
            table.create(connection)
            connection.execute(table.insert(), frame.to_dicts())

    def tables(self):
        return set(inspect(self.engine).get_table_names())

    def rows(self, name):
        return sorted((it._asdict() for it in self.sql(f"SELECT * FROM {name}")), key=str)

    @contextmanager
    def holding_up_inserts(self, table):
        """Yields a condition: whether a writer has inserted a row, and waits to go on."""
        if self.is_postgres:
            lock, waiting = "pg_advisory_lock(1)", "COPY"
            body = f"BEGIN PERFORM {lock}; RETURN NULL; END"
            self.sql(f"CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
            action = "EXECUTE FUNCTION wait()"
        else:
            lock, waiting = "GET_LOCK(DATABASE(), 600)", "SET @held"
            action = f"SET @held = {lock}"
        self.sql(f"CREATE TRIGGER brake AFTER INSERT ON {table} FOR EACH ROW {action}")
        with self.engine.connect() as holder:
            holder.exec_driver_sql(f"SELECT {lock}")
            yield lambda: self.is_running(waiting)

    def is_running(self, start):
        """Whether another session is in a statement that starts so."""
        listing = (
            "SELECT query FROM pg_stat_activity WHERE datname = current_database()"
            if self.is_postgres
            else "SELECT info FROM information_schema.processlist WHERE db = database()"
        )
        return any((statement or "").startswith(start) for (statement,) in self.sql(listing))


@contextmanager
def company_on(server):
    with own_database(server_url(server)) as url:
        yield Company(url)
