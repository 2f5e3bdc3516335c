"""The API's documents for webhooks, connections, syncs, schedules and the feed."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field, StringConstraints

from kinfold.analysis.assignments import Use, names_of
from kinfold.analysis.options import Options
from kinfold.tables.related.link import MAX_RELATED
from kinfold.tables.schema import MAY_GROW, Strict
from kinfold.views import AssignmentView, Failure, SeriesName, Text, WorkStatus

EventType = Literal["job.succeeded", "job.failed", "sync.succeeded", "sync.failed"]
Provider = Literal["hubspot", "salesforce", "sql"]
CAMPAIGN_VALUES = ("campaign", "campaign_group")  # of a running campaign's members
if TYPE_CHECKING:
    SyncedValue = str
else:
    SyncedValue = Literal[names_of(Use.SYNCED) + CAMPAIGN_VALUES]

Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^\S+$")]
Secret = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[!-~]{1,4000}$")]
# These go into paths and queries.
CrmName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$")]
ObjectType = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,126}$")]
ApiVersion = Annotated[str, StringConstraints(pattern=r"^([0-9]{4}-[0-9]{2}|v[0-9]{2,3}\.0)$")]
Events = Annotated[list[EventType], Field(min_length=1, max_length=len(get_args(EventType)))]
Timeout = Annotated[float, Field(ge=1, le=30, description="For a whole attempt.")]
Fields = Annotated[dict[SyncedValue, CrmName], Field(min_length=1)]
Pace = Annotated[float, Field(ge=0.1, le=1000)]
Query = Annotated[str, StringConstraints(min_length=1, max_length=50_000, pattern=r"^[^\x00]*$")]
Queries = Annotated[list[Query], Field(min_length=1, max_length=1 + MAX_RELATED)]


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
    """HubSpot: `access_token`, or the client's id and secret with `refresh_token`.

    Salesforce: the client's id and secret. A database: `url`.
    """

    url: Url | None = Field(default=None, repr=False)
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
    match_on: CrmName | None = Field(
        default=None,
        description="Required for a CRM: its field that holds `customer_id`, or `id` for its own "
        "record id.",
    )
    base_url: Url | None = Field(default=None, description="Salesforce: the org's My Domain.")
    object_type: ObjectType | None = Field(
        default=None, description="The CRM's kind of record, or the table that syncs write."
    )


class ConnectionChange(_Tuning):
    """What is left out stays as it is."""

    credentials: Credentials | None = None


class Target(BaseModel):
    """Which records of which account are written, and how."""

    provider: Annotated[Provider, MAY_GROW]
    base_url: str
    object_type: str
    match_on: str
    fields: dict[SyncedValue, str]
    series: list[str] = []
    create_missing: bool = False
    api_version: str | None = None
    requests_per_second: float | None = None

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


class ScheduleRequest(Strict):
    connection_id: Text = Field(description="A connection whose provider is `sql`.")
    queries: Queries = Field(description="The first is the job's dataset; the others are related.")
    cron: Text = Field(description="Minute, hour, day of the month, month and day of the week.")
    timezone: Text = Field(default="UTC", description="Such as `Europe/Berlin`.")
    series: SeriesName | None = Field(default=None, description="The series that runs continue.")
    options: Options = Field(default=Options(), description="Those of each run's job.")
    enabled: bool = Field(default=True, description="If false, it runs only when asked to.")


class ScheduleChange(Strict):
    """What is left out stays as it is. `options` are replaced as a whole."""

    connection_id: Text | None = None
    queries: Queries | None = None
    cron: Text | None = None
    timezone: Text | None = None
    series: SeriesName | None = None
    options: Options | None = None
    enabled: bool | None = None


class ScheduleView(BaseModel):
    id: str
    connection_id: str
    queries: list[str]
    cron: str
    timezone: str
    series: str | None
    options: dict[str, Any] = Field(description="As they were given.")
    enabled: bool
    next_run_at: datetime | None = Field(description="Null while it is not enabled.")
    last_job_id: str | None = Field(description="The job of the latest run.")
    created_at: datetime


class Changes(BaseModel):
    job_id: str | None = Field(description="The job that these values come from.")
    reset: bool = Field(
        default=False, description="A list of every customer starts here: drop your copy first."
    )
    items: list[AssignmentView] = Field(default=[], description="New and changed assignments.")
    removed: list[str] = Field(default=[], description="Customers no longer in the series.")
    next_cursor: str = Field(description="Keep it, also when nothing more is waiting.")
    has_more: bool = Field(default=False, description="Ask again, even if this page was empty.")
