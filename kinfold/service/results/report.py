"""A finished job as a page to read."""

from kinfold.analysis.describe.pictures import Pictures
from kinfold.analysis.results import Flows
from kinfold.report.findings import Findings
from kinfold.report.render import render
from kinfold.service.backend import Tenant
from kinfold.service.campaigns import service as campaigns
from kinfold.service.jobs import service as jobs
from kinfold.service.results import segments
from kinfold.store.models import Dataset
from kinfold.terms import PAGE_LABELS, Interface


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
        )
    return render(findings.in_terms(PAGE_LABELS) if interface == "page" else findings)
