"""The API's documents for webhooks, CRM connections, syncs and the feed."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from pydantic import BaseModel, Field, StringConstraints

from kinfold.analysis.assignments import Use, names_of
from kinfold.tables.schema import Strict
from kinfold.views import AssignmentView, Failure, SeriesName, Text, WorkStatus

EventType = Literal["job.succeeded", "job.failed", "sync.succeeded", "sync.failed"]
Provider = Literal["hubspot", "salesforce"]
if TYPE_CHECKING:
    SyncedValue = str
else:
    SyncedValue = Literal[names_of(Use.SYNCED)]

Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^\S+$")]
Secret = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[!-~]{1,4000}$")]
# These go into paths and queries.
CrmName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")]
ApiVersion = Annotated[str, StringConstraints(pattern=r"^([0-9]{4}-[0-9]{2}|v[0-9]{2,3}\.0)$")]
Events = Annotated[list[EventType], Field(min_length=1, max_length=len(get_args(EventType)))]
Timeout = Annotated[float, Field(ge=1, le=30, description="For a whole attempt.")]
Fields = Annotated[dict[SyncedValue, CrmName], Field(min_length=1)]
Pace = Annotated[float, Field(ge=0.1, le=1000)]


class WebhookRequest(Strict):
    url: Url
    events: Events = Field(default=list(get_args(EventType)))
    timeout_seconds: Timeout = 15


class WebhookChange(Strict):
    """What is left out stays as it is."""

    enabled: bool | None = None
    events: Events | None = None
    timeout_seconds: Timeout | None = None


class WebhookView(BaseModel):
    id: str
    url: str
    events: list[EventType]
    timeout_seconds: float
    enabled: bool = Field(description="A receiver that answers 410 turns this off.")
    created_at: datetime


class WebhookWithSecret(WebhookView):
    secret: str | None = Field(description="Shown once: null when an Idempotency-Key is repeated.")


class Event(BaseModel):
    """The body of a delivery."""

    type: EventType
    timestamp: datetime
    data: dict[str, str | int | bool | None]


class Attempt(BaseModel):
    at: datetime
    seconds: float
    response_status: int | None
    error: Failure | None


class DeliveryView(BaseModel):
    id: str = Field(description="The `webhook-id` header, the same on every attempt.")
    status: WorkStatus
    event: Event
    attempts: list[Attempt] = Field(description="The latest fifty, oldest first.")
    next_attempt_at: datetime | None
    created_at: datetime
    finished_at: datetime | None


class Credentials(Strict):
    """HubSpot: `access_token`, or the other three. Salesforce: the client's id and secret."""

    access_token: Secret | None = Field(default=None, repr=False)
    client_id: Secret | None = Field(default=None, repr=False)
    client_secret: Secret | None = Field(default=None, repr=False)
    refresh_token: Secret | None = Field(default=None, repr=False)


class _Tuning(Strict):
    fields: Fields | None = Field(
        default=None, description="The CRM field for each value. Values left out are not written."
    )
    series: list[SeriesName] | None = Field(
        default=None, max_length=100, description="Sync after each successful job of these series."
    )
    create_missing: bool | None = Field(
        default=None, description="Create a record for a customer who has none. Off at first."
    )
    api_version: ApiVersion | None = None
    requests_per_second: Pace | None = None


class ConnectionRequest(_Tuning):
    """What is left out gets the provider's default."""

    provider: Provider
    credentials: Credentials
    match_on: CrmName = Field(
        description="The CRM field that holds `customer_id`; `id` for the CRM's own record id."
    )
    base_url: Url | None = Field(default=None, description="Salesforce: the org's My Domain.")
    object_type: CrmName | None = None


class ConnectionChange(_Tuning):
    """What is left out stays as it is."""

    credentials: Credentials | None = None


class Target(BaseModel):
    """Which records of which account are written, and how."""

    provider: Provider
    base_url: str
    object_type: str
    match_on: str
    fields: dict[SyncedValue, str]
    series: list[str] = []
    create_missing: bool = False
    api_version: str
    requests_per_second: float

    @property
    def by_record_id(self) -> bool:
        return self.match_on.lower() in ("id", "hs_object_id")


class ConnectionView(Target):
    id: str
    created_at: datetime


class SyncRequest(Strict):
    connection_id: Text
    job_id: Text
    dry_run: bool = Field(default=False, description="Look the records up, but write nothing.")
    resend: bool = Field(default=False, description="Also send what has not changed.")
    overwrite_newer: bool = Field(
        default=False, description="Also write customers whom a later job has synced."
    )


class SyncView(BaseModel):
    id: str
    connection_id: str
    job_id: str
    dry_run: bool
    resend: bool
    overwrite_newer: bool
    status: WorkStatus
    total: int = Field(description="At the end, `succeeded` + `failed` + `unchanged`.")
    succeeded: int = Field(description="Written; in a dry run, ready to be written.")
    failed: int
    unchanged: int = Field(description="Not sent, since the CRM already has these values.")
    error: Failure | None = Field(description="Why it failed, or why it is waiting.")
    next_attempt_at: datetime | None
    created_at: datetime
    finished_at: datetime | None


class FailedRecord(BaseModel):
    customer_id: str
    code: str
    detail: str


class Changes(BaseModel):
    job_id: str | None = Field(description="The job that these values come from.")
    reset: bool = Field(
        default=False, description="A list of every customer starts here: drop your copy first."
    )
    items: list[AssignmentView] = Field(default=[], description="New and changed assignments.")
    removed: list[str] = Field(default=[], description="Customers no longer in the series.")
    next_cursor: str = Field(description="Keep it, also when nothing more is waiting.")
    has_more: bool = Field(default=False, description="Ask again, even if this page was empty.")
