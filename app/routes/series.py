from typing import Annotated

from fastapi import APIRouter, Query

from kinfold.analysis.results import Overview, Segment
from kinfold.service.results import segments
from kinfold.service.results.segments import Rename
from kinfold.service.series import service as series
from kinfold.views import History, SeriesList, SeriesView

from ..deps import Id, Reader, Writer
from ..problems import documented
from .customers import OneCustomer

router = APIRouter(prefix="/v1/series", tags=["Series"])


@router.get("")
def list_series(tenant: Reader) -> SeriesList:
    """Every series, by name."""
    return series.every_series(tenant)


@router.get("/{name}")
def get_series(tenant: Reader, name: Id) -> SeriesView:
    """The latest job that succeeded, and its segments."""
    return series.get(tenant, name)


@router.get("/{name}/segments", responses=documented(409))
def get_series_segments(tenant: Reader, name: Id) -> Overview:
    """The latest job's segments and summary."""
    return segments.get(tenant, series.latest_job_id(tenant, name))


@router.patch("/{name}/segments/{key}", responses=documented(409))
def rename_series_segment(tenant: Writer, name: Id, key: Id, change: Rename) -> Segment:
    """The name holds for every job of the series, later ones included."""
    return segments.rename(tenant, series.latest_job_id(tenant, name), key, change)


@router.get("/{name}/history")
def get_history(tenant: Reader, name: Id, customer: Annotated[OneCustomer, Query()]) -> History:
    """One customer's assignment in each job of the series."""
    return series.history(tenant, name, customer.customer_id)
