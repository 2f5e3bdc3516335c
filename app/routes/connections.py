from typing import Annotated

from fastapi import APIRouter, Query

from kinfold.integrations.views import ConnectionChange, ConnectionRequest, ConnectionView
from kinfold.service.connections import service as connections
from kinfold.service.pages import Paging
from kinfold.views import Page

from ..deps import Id, Once, Reader, Writer
from ..problems import documented

router = APIRouter(prefix="/v1/connections", tags=["CRM"])


@router.post("", status_code=201, responses=documented(409))
def create_connection(tenant: Writer, request: ConnectionRequest, once: Once) -> ConnectionView:
    """Store a HubSpot or Salesforce account, or a database. A sync with `dry_run` tries it out."""
    return connections.create(tenant, request, once)


@router.get("")
def list_connections(tenant: Reader, paging: Annotated[Paging, Query()]) -> Page[ConnectionView]:
    """Newest first."""
    return connections.page(tenant, paging)


@router.get("/{connection_id}")
def get_connection(tenant: Reader, connection_id: Id) -> ConnectionView:
    """Everything but the credentials."""
    return connections.get(tenant, connection_id)


@router.patch("/{connection_id}")
def change_connection(
    tenant: Writer, connection_id: Id, change: ConnectionChange
) -> ConnectionView:
    """Replace the credentials, the fields, or the series that sync by themselves."""
    return connections.change(tenant, connection_id, change)


@router.delete("/{connection_id}", status_code=204, responses=documented(409))
def delete_connection(tenant: Writer, connection_id: Id) -> None:
    """Remove the credentials and the syncs. What was written stays where it is."""
    connections.delete(tenant, connection_id)
