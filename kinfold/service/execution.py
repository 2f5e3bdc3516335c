"""One attempt at a job: load its inputs, compute, and save everything or nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from kinfold.analysis.hindsight import can_judge, hindsight
from kinfold.analysis.options import Options
from kinfold.analysis.run import analyse
from kinfold.analysis.scoring import score_table
from kinfold.service import datasets, jobs, scheduling, storage, transitions
from kinfold.service.backend import Backend, Tenant
from kinfold.service.models import load_model, stage_model
from kinfold.service.segments import edited_names, overview_of
from kinfold.store import assignments
from kinfold.store.leases import Lease
from kinfold.store.models import Dataset, Job
from kinfold.store.scope import Scope
from kinfold.tables.table import Table

Progress = Callable[[str, float], None]
_SAVING_STARTS = 0.85


@dataclass(frozen=True)
class _Outcome:
    assignments: pl.DataFrame
    columns: dict[str, Any]
    next_key: int = 0


def run(backend: Backend, lease: Lease[Job], progress: Progress) -> None:
    with backend.db.reading() as session:
        job = lease.hold(session)
    if job is None:
        return
    tenant = Tenant(backend, job.tenant_pk)
    with backend.scratch() as scratch:
        compute = _score if job.kind == "scoring" else _segment
        outcome = compute(
            tenant, job, scratch, lambda stage, done: progress(stage, done * _SAVING_STARTS)
        )
    progress("saving", _SAVING_STARTS)
    if not _save(tenant, lease, outcome):
        storage.remove_loose(backend)


def _table(tenant: Tenant, dataset_id: str, scratch: Path) -> Table:
    with tenant.reading() as scope:
        dataset = scope.get(Dataset, dataset_id)
    return datasets.open_table(tenant.backend, dataset, scratch)


def _segment(tenant: Tenant, job: Job, scratch: Path, progress: Progress) -> _Outcome:
    table = _table(tenant, job.dataset_id, scratch)
    products = _table(tenant, job.products_dataset_id, scratch) if job.products_dataset_id else None
    with tenant.reading() as scope:
        previous = scope.get(Job, job.previous_job_id) if job.previous_job_id else None
    result = analyse(
        table,
        Options.model_validate(job.requested),
        products,
        load_model(tenant.backend, previous) if previous else None,
        progress,
        first_key=job.series.next_key if job.series else 1,
    )
    if job.series:
        jobs.require_ids(result.options)  # it may have counted on a job that has since failed
    assigned, flows = result.assignments, None
    if previous:
        with tenant.reading() as scope:
            earlier = _assignments(scope, previous)
            if judged := _job_to_judge(scope, previous, result.options):
                risks = earlier if judged.pk == previous.pk else _assignments(scope, judged)
                result.metrics.hindsight = hindsight(risks, result.outcomes)
        assigned, flows = transitions.compare(previous, earlier, result.overview, assigned)
        result.warnings.extend(transitions.unmatched_ids(flows, earlier, assigned))

    columns = {
        "options": result.options.model_dump(mode="json"),
        "overview": result.overview.model_dump(mode="json"),
        "metrics": result.metrics.model_dump(mode="json"),
        "pictures": result.pictures.model_dump(mode="json"),
        "warnings": [notice.model_dump(mode="json") for notice in result.warnings],
        "transitions": flows.model_dump(mode="json") if flows else None,
        "model_blob": stage_model(tenant.backend, result.model),
    }
    return _Outcome(assigned, columns, result.model.next_key)


def _assignments(scope: Scope, job: Job) -> pl.DataFrame:
    return pl.concat(assignments.batches(scope, job))


def _job_to_judge(scope: Scope, previous: Job, options: Options) -> Job | None:
    """The series' latest job whose risks have come due; on a log that takes a whole horizon."""
    earlier = scope.all(
        Job, Job.series_pk == previous.series_pk, Job.status == "succeeded", by=Job.pk.desc()
    )
    with_risks = (
        it for it in earlier if any(one.verdict != "unknown" for one in overview_of(it).segments)
    )
    return next((it for it in with_risks if can_judge(Options(**it.options), options)), None)


def _score(tenant: Tenant, job: Job, scratch: Path, progress: Progress) -> _Outcome:
    assert job.model_job_id
    with tenant.reading() as scope:
        fitted = scope.get(Job, job.model_job_id)
    progress("scoring", 0.1)
    model, as_of = load_model(tenant.backend, fitted), Options(**job.requested).churn.as_of
    scores = score_table(model, _table(tenant, job.dataset_id, scratch), as_of)
    columns = {
        "overview": fitted.overview,
        "names": edited_names(fitted),
        "warnings": [notice.model_dump(mode="json") for notice in scores.warnings],
    }
    return _Outcome(scores.assignments, columns)


def _save(tenant: Tenant, lease: Lease[Job], outcome: _Outcome) -> bool:
    blob = outcome.columns.get("model_blob")
    with tenant.backend.db.writing() as session:
        job = lease.hold(session)
        if job is None:
            storage.discard(session, blob)
            return False
        assignments.write(Scope(session, tenant.pk), job.pk, outcome.assignments)
        for name, value in outcome.columns.items():
            setattr(job, name, value)
        job.customers = outcome.assignments.height
        if blob:
            storage.adopt(session, blob)
        if job.series:
            job.series.next_key = outcome.next_key
        scheduling.end(session, job)
    return True
