"""A finished job's segments, under the names that people have given them."""

from typing import Annotated

from pydantic import Field, StringConstraints

from kinfold.analysis.results import Overview, Segment
from kinfold.errors import Conflict, NotFound
from kinfold.service.backend import Tenant
from kinfold.store.base import UNFINISHED
from kinfold.store.models import Job
from kinfold.store.scope import Scope
from kinfold.tables.schema import Strict

Label = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$"
    ),
]


class Rename(Strict):
    name: Label | None = Field(description="Null restores the name that the job gave it.")


def succeeded(scope: Scope, id: str) -> Job:
    job = scope.get(Job, id)
    if job.status in UNFINISHED:
        raise Conflict(
            "job_not_finished", f"The job is still {job.status}. GET it with `?wait=30` first."
        )
    if job.status != "succeeded":
        reason = job.error["detail"] if job.error else "It was canceled."
        raise Conflict("job_has_no_result", f"The job has no result. {reason}")
    return job


def fitted(scope: Scope, id: str) -> Job:
    """A segmentation that succeeded."""
    job = succeeded(scope, id)
    if job.kind == "scoring":
        raise Conflict(
            "job_is_scoring",
            f"A scoring job has assignments only. Its segments and model are {job.model_job_id}'s.",
        )
    return job


def edited_names(job: Job) -> dict[str, str]:
    """A series shares its names among all its jobs."""
    return (job.series or job).names


def overview_of(job: Job) -> Overview:
    overview = Overview.model_validate(job.overview)
    for segment in overview.segments:
        segment.name = edited_names(job).get(segment.key, segment.name)
    return overview


def find(overview: Overview, key: str) -> Segment:
    for segment in overview.segments:
        if segment.key == key:
            return segment
    keys = ", ".join(segment.key for segment in overview.segments)
    raise NotFound("segment_not_found", f"There is no segment {key!r}. The keys are {keys}.")


def get(tenant: Tenant, job_id: str) -> Overview:
    with tenant.reading() as scope:
        return overview_of(fitted(scope, job_id))


def rename(tenant: Tenant, job_id: str, key: str, change: Rename) -> Segment:
    with tenant.writing() as scope:
        job = fitted(scope, job_id)
        names = edited_names(job) | {key: change.name}
        (job.series or job).names = {own: name for own, name in names.items() if name}
        return find(overview_of(job), key)
