from typing import Annotated

from fastapi import APIRouter, Query, Response

from kinfold.integrations.views import ScheduleChange, ScheduleRequest, ScheduleView
from kinfold.service.pages import Paging
from kinfold.service.schedules import service as schedules
from kinfold.views import JobView, Page

from ..deps import NO_QUERY, Id, IdempotencyKey, Once, Reader, Writer, idempotency
from ..problems import documented

router = APIRouter(prefix="/v1/schedules", tags=["Schedules"])


@router.post("", status_code=201, dependencies=[NO_QUERY], responses=documented(409))
def create_schedule(
    tenant: Writer, request: ScheduleRequest, once: Once, response: Response
) -> ScheduleView:
    """Run a job on the rows of these queries, whenever `cron` is due."""
    schedule = schedules.create(tenant, request, once)
    response.headers["Location"] = f"/v1/schedules/{schedule.id}"
    return schedule


@router.get("")
def list_schedules(tenant: Reader, paging: Annotated[Paging, Query()]) -> Page[ScheduleView]:
    """Newest first."""
    return schedules.page(tenant, paging)


@router.get("/{schedule_id}")
def get_schedule(tenant: Reader, schedule_id: Id) -> ScheduleView:
    """With the time of the next run, and the job of the last."""
    return schedules.get(tenant, schedule_id)


@router.patch("/{schedule_id}")
def change_schedule(tenant: Writer, schedule_id: Id, change: ScheduleChange) -> ScheduleView:
    """Change any setting. `enabled` pauses and resumes; runs missed meanwhile are not made up."""
    return schedules.change(tenant, schedule_id, change)


@router.delete("/{schedule_id}", status_code=204)
def delete_schedule(tenant: Writer, schedule_id: Id) -> None:
    """Start no more runs. Its jobs and their datasets stay."""
    schedules.delete(tenant, schedule_id)


@router.post("/{schedule_id}/runs", status_code=202, dependencies=[NO_QUERY])
def run_schedule(
    tenant: Writer, schedule_id: Id, response: Response, key: IdempotencyKey = None
) -> JobView:
    """Start a run now, also while paused. The next due run stays as it is."""
    job = schedules.run_now(tenant, schedule_id, idempotency(key, schedule_id))
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job
