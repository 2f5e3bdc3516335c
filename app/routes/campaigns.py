from typing import Annotated

from fastapi import APIRouter, Query, Response

from kinfold.service.campaigns import drawing
from kinfold.service.campaigns import service as campaigns
from kinfold.service.campaigns.drawing import CampaignRequest
from kinfold.service.campaigns.service import CampaignFilter, MemberSelection
from kinfold.views import CampaignView, Page

from ..deps import NO_QUERY, Id, Once, Reader, Writer
from ..problems import documented
from .downloads import CsvResponse, csv_file

router = APIRouter(prefix="/v1/campaigns", tags=["Campaigns"])


@router.post("", status_code=201, dependencies=[NO_QUERY], responses=documented(409))
def create_campaign(
    tenant: Writer, request: CampaignRequest, once: Once, response: Response
) -> CampaignView:
    """Take the top of a job's call list, and hold a random share of it out as a control group."""
    campaign = drawing.create(tenant, request, once)
    response.headers["Location"] = f"/v1/campaigns/{campaign.id}"
    return campaign


@router.get("")
def list_campaigns(
    tenant: Reader, wanted: Annotated[CampaignFilter, Query()]
) -> Page[CampaignView]:
    """Newest first."""
    return campaigns.page(tenant, wanted)


@router.get("/{campaign_id}")
def get_campaign(tenant: Reader, campaign_id: Id) -> CampaignView:
    """With its result, once a job of the series has covered the horizon."""
    return campaigns.get(tenant, campaign_id)


@router.get("/{campaign_id}/members.csv", response_class=CsvResponse)
def download_members(
    tenant: Reader, campaign_id: Id, wanted: Annotated[MemberSelection, Query()]
) -> CsvResponse:
    """The call list of those to contact. The control group must be asked for."""
    return csv_file("members.csv", campaigns.members_csv(tenant, campaign_id, wanted))


@router.delete("/{campaign_id}", status_code=204)
def delete_campaign(tenant: Writer, campaign_id: Id) -> None:
    """Remove it with its result. Its control group returns to the call lists."""
    campaigns.delete(tenant, campaign_id)
