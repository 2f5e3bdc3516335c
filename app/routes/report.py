from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from kinfold.report.render import policy
from kinfold.service.results import report

from ..deps import Id, Reader
from ..problems import documented

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Results"], responses=documented(409))


@router.get("/report", response_class=HTMLResponse)
def get_report(tenant: Reader, job_id: Id) -> HTMLResponse:
    """One self-contained page to read, print or forward. It names no customer."""
    headers = {"Content-Security-Policy": f"{policy()}; frame-ancestors 'none'"}
    return HTMLResponse(report.page(tenant, job_id), headers=headers)
