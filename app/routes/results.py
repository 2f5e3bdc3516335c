from typing import Annotated

from fastapi import APIRouter, Query

from kinfold.analysis.results import Overview, Segment
from kinfold.service.results import assignments, segments, transitions
from kinfold.service.results.assignments import PagedSelection
from kinfold.service.results.segments import Rename
from kinfold.service.results.transitions import MoverSelection
from kinfold.views import AssignmentView, Page, Transitions

from ..deps import Id, Reader, Writer
from ..problems import documented

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Results"], responses=documented(409))


@router.get("/segments")
def get_segments(tenant: Reader, job_id: Id) -> Overview:
    """Each segment with its verdict and traits, and the totals per verdict."""
    return segments.get(tenant, job_id)


@router.patch("/segments/{key}")
def rename_segment(tenant: Writer, job_id: Id, key: Id, change: Rename) -> Segment:
    """In a series, the name holds for every job, later ones included."""
    return segments.rename(tenant, job_id, key, change)


@router.get("/assignments")
def list_assignments(
    tenant: Reader, job_id: Id, wanted: Annotated[PagedSelection, Query()]
) -> Page[AssignmentView]:
    """Each customer's segment and risk, in the order of the file or of `sort`."""
    return assignments.page(tenant, job_id, wanted)


@router.get("/transitions")
def get_transitions(
    tenant: Reader, job_id: Id, wanted: Annotated[MoverSelection, Query()]
) -> Transitions:
    """Who moved since the series' previous job."""
    return transitions.page(tenant, job_id, wanted)
