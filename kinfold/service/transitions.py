"""Who moved between two jobs of a series."""

import polars as pl
from sqlalchemy import exists, tuple_
from sqlalchemy.orm import aliased

from kinfold.analysis.results import Overview, Verdict
from kinfold.errors import Conflict
from kinfold.notices import Notice
from kinfold.service import assignments, segments
from kinfold.service.backend import Tenant
from kinfold.service.pages import Paging
from kinfold.store.models import Assignment, Job
from kinfold.views import Change, Flow, Flows, Mover, Route, Text, Transitions

_FEW_IN_COMMON = 0.1


class MoverSelection(Paging):
    change: Change = "moved"
    from_segment: Text | None = None
    from_verdict: Verdict | None = None
    to_segment: Text | None = None
    to_verdict: Verdict | None = None


def compare(
    previous: Job, earlier: pl.DataFrame, overview: Overview, assigned: pl.DataFrame
) -> tuple[pl.DataFrame, Flows]:
    """`assigned` with `previous_segment` filled in, and the from/to table."""
    before = earlier.select("customer_id", previous_segment="segment")
    assigned = assigned.with_columns(pl.col("segment").cast(pl.String))
    both = assigned.join(before, on="customer_id", how="full", maintain_order="left_right")
    was, now = (
        {segment.key: segment.verdict for segment in it.segments}
        for it in (segments.overview_of(previous), overview)
    )
    counts = both.group_by("previous_segment", "segment").len()
    flows = [
        Flow(
            from_segment=source,
            from_verdict=was.get(source),
            to_segment=target,
            to_verdict=now.get(target),
            customers=customers,
        )
        for source, target, customers in counts.sort(pl.all(), nulls_last=True).rows()
    ]
    totals = {
        change: sum(flow.customers for flow in flows if flow.change == change)
        for change in ("stayed", "moved", "joined", "left")
    }
    return (
        both.head(assigned.height).drop("customer_id_right"),
        Flows(previous_job_id=previous.id, flows=flows, **totals),
    )


def unmatched_ids(flows: Flows, earlier: pl.DataFrame, assigned: pl.DataFrame) -> list[Notice]:
    """An export that writes `17850.0` for `17850` would pass for a whole new customer base."""
    common = flows.stayed + flows.moved
    if common >= _FEW_IN_COMMON * min(earlier.height, assigned.height):
        return []
    detail = (
        f"Only {common:,} of these {assigned.height:,} ids were in the series' previous job, so "
        "transitions and history cannot follow the others. Check that ids are written as before: "
        "case, leading zeros and a closing .0 all count."
    )
    return [Notice(code="unmatched_ids", detail=detail, count=assigned.height - common)]


def page(tenant: Tenant, job_id: str, wanted: MoverSelection) -> Transitions:
    with tenant.reading() as scope:
        job = segments.fitted(scope, job_id)
        if job.transitions is None:
            raise Conflict(
                "no_previous_job",
                "This job continues no other. Give two jobs the same `series` to see who moved.",
            )
        table = Flows.model_validate(job.transitions)
        filters = wanted.model_dump(include=set(Route.model_fields), exclude_none=True)
        routes = {
            (flow.from_segment, flow.to_segment): flow.model_dump(exclude={"customers"})
            for flow in table.flows
            if flow.change == wanted.change and filters.items() <= vars(flow).items()
        }
        if wanted.change == "left":
            current = aliased(Assignment)
            stayed = exists().where(
                current.job_pk == job.pk, current.customer_id == Assignment.customer_id
            )
            sources = Assignment.segment.in_([source for source, _ in routes])
            previous = scope.get(Job, table.previous_job_id)
            rows, cursor = assignments.read_page(scope, previous, wanted, sources, ~stayed)
            rows = rows.with_columns(previous_segment="segment", segment=None)
        else:
            taken = (
                Assignment.previous_segment.is_(None)
                & Assignment.segment.in_([target for _, target in routes])
                if wanted.change == "joined"
                else tuple_(Assignment.previous_segment, Assignment.segment).in_(list(routes))
            )
            rows, cursor = assignments.read_page(scope, job, wanted, taken)
    movers = [
        Mover.model_validate(row | routes[row["previous_segment"], row["segment"]])
        for row in rows.to_dicts()
    ]
    return Transitions(items=movers, next_cursor=cursor, **vars(table))
