"""Who moved between two jobs of a series."""

from sqlalchemy import exists, tuple_
from sqlalchemy.orm import aliased

from kinfold.analysis.results import Change, Flows, Route, Verdict
from kinfold.errors import Conflict
from kinfold.service.backend import Tenant
from kinfold.service.pages import Paging
from kinfold.service.results import assignments, segments
from kinfold.store.models import Assignment, Job
from kinfold.views import Mover, Text, Transitions


class MoverSelection(Paging):
    change: Change = "moved"
    from_segment: Text | None = None
    from_verdict: Verdict | None = None
    to_segment: Text | None = None
    to_verdict: Verdict | None = None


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
