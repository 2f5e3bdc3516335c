from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from kinfold.report.render import policy
from kinfold.service.results import report
from kinfold.terms import Interface

from ..deps import Id, Reader
from ..problems import documented

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Results"], responses=documented(409))

_TERMS = "Whether warnings name options by their fields here, or by their labels on the web page."


@router.get("/report", response_class=HTMLResponse)
def get_report(
    tenant: Reader, job_id: Id, terms: Annotated[Interface, Query(description=_TERMS)] = "api"
) -> HTMLResponse:
    """One self-contained page to read, print or forward. It names no customer."""
    headers = {"Content-Security-Policy": f"{policy()}; frame-ancestors 'none'"}
    return HTMLResponse(report.page(tenant, job_id, terms), headers=headers)
