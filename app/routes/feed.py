from typing import Annotated

from fastapi import APIRouter, Query

from kinfold.integrations.views import Changes
from kinfold.service.series import feed
from kinfold.service.series.feed import FeedSelection

from ..deps import Id, Reader

router = APIRouter(prefix="/v1/series", tags=["Series"])


@router.get("/{name}/changes")
def list_changes(tenant: Reader, name: Id, wanted: Annotated[FeedSelection, Query()]) -> Changes:
    """The assignments that have changed since the cursor was given out."""
    return feed.changes(tenant, name, wanted)
