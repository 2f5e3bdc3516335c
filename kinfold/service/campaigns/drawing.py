"""Starting a campaign: the top of a call list, less those in other campaigns, in two groups."""

from datetime import date
from typing import Annotated

import polars as pl
from pydantic import Field

from kinfold.analysis.campaigns.plan import DRAWN_BY, plan_campaign
from kinfold.analysis.options import Options
from kinfold.analysis.results import Metrics
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.queue.broker import DELIVERY
from kinfold.service import events
from kinfold.service.backend import Tenant
from kinfold.service.campaigns.service import view
from kinfold.service.jobs import service as jobs
from kinfold.service.results import downloads, segments
from kinfold.service.results.assignments import Selection
from kinfold.service.results.segments import Label
from kinfold.store import campaigns as stored
from kinfold.store.models import Campaign, Job
from kinfold.store.scope import Idempotency
from kinfold.views import CampaignView, Text

_UNDATED_HORIZON = 30


class CampaignRequest(Selection):
    """The other fields are the call list's filters."""

    job_id: Text = Field(description="A job of a series.")
    name: Label
    limit: int | None = Field(
        default=None, ge=1, description="Both groups together. By default, the whole list."
    )
    control_share: float = Field(default=0.2, gt=0, lt=1)
    horizon_days: Annotated[int, Field(ge=7, le=3650)] | None = Field(
        default=None, description=f"Only for a job that has none; by default {_UNDATED_HORIZON}."
    )
    seed: Annotated[int, Field(ge=0)] | None = Field(default=None, description="To repeat a draw.")


def create(tenant: Tenant, request: CampaignRequest, once: Idempotency | None) -> CampaignView:
    while not (created := _attempt(tenant, request, once)):
        pass
    tenant.backend.queue.wake(DELIVERY)
    return created


def _attempt(
    tenant: Tenant, request: CampaignRequest, once: Idempotency | None
) -> CampaignView | None:
    """The list is read outside the tenant's turn. None if another campaign began meanwhile."""
    with tenant.reading() as scope:
        job = segments.fitted(scope, request.job_id)
        others = stored.running_for(scope, job)
        if earlier := scope.replay(Campaign, once):  # only now, or it could be one of the others
            return view(earlier)
        if job.series_pk is None:
            raise InvalidInput(
                "campaign_needs_series",
                "A campaign's result comes from later jobs of the same series, and this job is in "
                "none. Run it again with `series`.",
            )
        taken = stored.members_of(scope, others)["key"]
        latest = jobs.latest_in(scope, job.series_pk) or job
    drawn = _draw(tenant, request, job, latest, taken)
    with tenant.writing() as scope:
        running = stored.running_for(scope, scope.get(Job, job.id))
        if {it.pk for it in running} - {it.pk for it in others}:
            return None
        campaign = scope.add_once(Campaign, once, lambda: drawn)
        events.campaigns_changed(scope, jobs.latest_in(scope, job.series_pk))
        return view(campaign)


def _draw(
    tenant: Tenant, request: CampaignRequest, job: Job, latest: Job, taken: pl.Series
) -> Campaign:
    horizon = _horizon(job, request.horizon_days)
    names = ("position", *DRAWN_BY)
    chosen, read = downloads.call_list(tenant, job.id, request, request.limit, names, taken)
    with tenant.reading() as scope:
        listed = pl.concat(downloads.first_rows(read(scope), request.limit))
    kind, rate = chosen.overview.risk_kind, Metrics.model_validate(job.metrics).churn_rate
    usual_rate = rate if kind.is_probability else None
    plan = plan_campaign(listed, request.control_share, usual_rate, request.seed)
    control, starts_on = int(plan.is_control.sum()), max(_day_of(job), _day_of(latest))
    warnings = plan.warnings + ([_outdated(latest)] if latest.id != job.id else [])
    return Campaign(
        name=request.name,
        series_pk=job.series_pk,
        job_id=job.id,
        start_job_id=latest.id,
        starts_on=starts_on,
        horizon_days=horizon,
        treated=listed.height - control,
        control=control,
        expected_churn=plan.expected_churn,
        smallest_effect=plan.smallest_effect,
        warnings=[notice.model_dump(mode="json") for notice in warnings],
        members=stored.packed(listed.with_columns(plan.is_control)),
    )


def _horizon(job: Job, asked: int | None) -> int:
    own = Options.model_validate(job.options).churn.horizon_days
    if own is None and Metrics.model_validate(job.metrics).shape == "orders":
        raise InvalidInput(
            "campaign_needs_dates",
            "This log has no dates, so no later job could show who has left. Send the date of "
            "each purchase (columns.date).",
        )
    if own and asked and own != asked:
        raise InvalidInput(
            "option_does_not_apply",
            f"This job's risks are for {own} days, and so is its campaign. Leave `horizon_days` "
            "out, or run a job with that churn.horizon_days.",
        )
    return own or asked or _UNDATED_HORIZON


def _day_of(job: Job) -> date:
    return Options.model_validate(job.options).churn.as_of or job.created_at.date()


def _outdated(latest: Job) -> Notice:
    detail = (
        f"The series has a later job, {latest.id}, so some of these members may have left. The "
        "campaign is measured from that job's day."
    )
    return Notice(code="job_outdated", detail=detail)
