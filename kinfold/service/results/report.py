"""A finished job as a page to read."""

from kinfold.analysis.describe.pictures import Pictures
from kinfold.analysis.results import Flows
from kinfold.report.findings import Findings, Run
from kinfold.report.render import render
from kinfold.service.backend import Tenant
from kinfold.service.campaigns import service as campaigns
from kinfold.service.jobs import service as jobs
from kinfold.service.results import segments
from kinfold.store.models import Dataset, Job
from kinfold.store.scope import Scope
from kinfold.terms import PAGE_LABELS, Interface

_RUNS_SHOWN = 12


def page(tenant: Tenant, job_id: str, interface: Interface = "api") -> bytes:
    """Only the file's name comes from the dataset, which may have been deleted."""
    with tenant.reading() as scope:
        job = segments.fitted(scope, job_id)
        dataset = scope.first(Dataset, Dataset.id == job.dataset_id)
        view = jobs.view(job)
        assert view.metrics and view.finished_at
        findings = Findings(
            overview=segments.overview_of(job),
            options=view.options,
            metrics=view.metrics,
            pictures=Pictures.model_validate(job.pictures),
            warnings=view.warnings,
            made_on=view.finished_at.date(),
            file_name=dataset.name if dataset else None,
            series=view.series,
            transitions=Flows.model_validate(job.transitions) if job.transitions else None,
            campaigns=campaigns.for_report(scope, job),
            runs=_runs_up_to(scope, job) if job.series_pk else (),
        )
    return render(findings.in_terms(PAGE_LABELS) if interface == "page" else findings)


def _runs_up_to(scope: Scope, job: Job) -> list[Run]:
    so_far = Job.series_pk == job.series_pk, Job.status == "succeeded", Job.pk <= job.pk
    newest = scope.select(Job, *so_far).order_by(Job.pk.desc()).limit(_RUNS_SHOWN)
    runs = []
    for it in reversed(scope.session.scalars(newest).all()):
        view = jobs.view(it)
        assert view.metrics and view.finished_at
        overview = segments.overview_of(it)
        runs.append(Run(view.finished_at.date(), overview, view.options, view.metrics))
    return runs
