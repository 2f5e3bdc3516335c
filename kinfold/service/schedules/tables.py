"""A run's first step: storing its queries' rows as datasets, in place of earlier runs'."""

from contextlib import suppress
from pathlib import Path

from kinfold.analysis.run import Progress
from kinfold.analysis.series.exports import MOST_EXPORTS
from kinfold.errors import Conflict, KinfoldError, NotFound, Unavailable
from kinfold.integrations.retries import TryLater
from kinfold.integrations.sql.source import query_grid
from kinfold.service import storage
from kinfold.service.backend import Tenant
from kinfold.service.connections import service as connections
from kinfold.service.datasets import service as datasets
from kinfold.store.leases import lease_of
from kinfold.store.models import Dataset, Job
from kinfold.store.outgoing import Connection
from kinfold.tables.importing.read import read_grid
from kinfold.tables.schema import ReadOptions
from kinfold.tables.table import Table

_READING = ReadOptions(decimal=".")


def store_tables(tenant: Tenant, job: Job, progress: Progress) -> bool:
    """All of them or none. False if the job is no longer this attempt's."""
    assert job.source
    with tenant.reading() as scope:
        connection = scope.get(Connection, job.source["connection_id"])
    url, queries = str(connections.credentials(tenant, connection).url), job.source["queries"]
    with tenant.backend.scratch() as scratch:
        tables = []
        for number, query in enumerate(queries, 1):
            progress(f"running query {number} of {len(queries)}", 0)
            tables.append(_read(tenant, url, query, number, scratch))
        blobs = [storage.stage(tenant.backend, table.path) for table in tables]
    with tenant.writing() as scope:
        held = lease_of(job).hold(scope.session)
        for place, (_, id) in enumerate(job.inputs):
            if held is None:
                storage.discard(scope.session, blobs[place])
                continue
            held.source = None
            dataset = Dataset(
                id=id,
                name=f"query {place + 1}",
                schedule_id=job.schedule_id,
                profile=tables[place].profile.model_dump(mode="json"),
                blob=storage.adopt(scope.session, blobs[place]),
            )
            scope.add(dataset)
    _delete_outdated(tenant, job)
    return held is not None


def _read(tenant: Tenant, url: str, query: str, number: int, scratch: Path) -> Table:
    try:
        with query_grid(url, query, tenant.backend.settings) as grid:
            return read_grid(grid, _READING, scratch / f"{number}.parquet")
    except KinfoldError as error:
        kind = Unavailable if isinstance(error, TryLater) else KinfoldError
        detail = f"Query {number}: {error.detail}"
        raise kind(error.code, detail, column=error.column, line=error.line) from None


def _delete_outdated(tenant: Tenant, job: Job) -> None:
    """Each run reads everything again. Only a series of exports looks at earlier runs' tables."""
    with tenant.reading() as scope:
        runs = scope.select(Job, Job.schedule_id == job.schedule_id, Job.status == "succeeded")
        latest = scope.session.scalars(runs.order_by(Job.pk.desc()).limit(MOST_EXPORTS)).all()
        stored = scope.all(Dataset, Dataset.schedule_id == job.schedule_id)
    kept = {id for run in latest[:1] for _, id in run.inputs}
    kept |= {run.dataset_id for run in latest if _is_export(run)}
    for dataset in stored:
        if dataset.id not in kept:
            with suppress(Conflict, NotFound):  # an unfinished job, such as this one, reads it
                datasets.delete(tenant, dataset.id)


def _is_export(run: Job) -> bool:
    is_snapshot = (run.metrics or {}).get("shape") in ("snapshot", "exports")
    return bool(run.series_pk) and is_snapshot and not run.options["columns"]["churn"]
