"""Everything that a report shows, and what follows from it without drawing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

from kinfold.analysis.describe.pictures import Pictures
from kinfold.analysis.options import Options
from kinfold.analysis.results import Flow, Flows, Metrics, Overview, RiskKind, Segment
from kinfold.notices import Notice
from kinfold.report.answer import ranked
from kinfold.tables.roles.hierarchy import label_column
from kinfold.tables.values.labels import ANY_VALUE
from kinfold.terms import reword
from kinfold.views import CampaignView

_WHY_NO_VERDICTS = {
    "no_churn_evidence",
    "no_churn_signal",
    "one_class",
    "too_few_outcomes",
    "short_history",
    "end_date_needed",
    "export_days_needed",
}
# Whoever reads only the answer must not miss these.
_CAVEATS = _WHY_NO_VERDICTS | {
    "risks_failed",
    "series_refitted",
    "unstable_segments",
    "no_product_structure",
    "partial_export",
    "signals_only",
    "no_end_dates",
    "not_tested_in_time",
    "outcome_in_every_column",
    "mixed_currencies",
    "churn_by_values",
}
_SERIES_NOTES = {
    "segments_changed",
    "drift",
    "columns_lost",
    "unseen_category",
    "moved_products",
    "renamed",
    "unmatched_ids",
    "horizon_outgrown",
}


@dataclass(frozen=True)
class Run:
    """One job of a series, as the trend shows it."""

    made_on: date
    overview: Overview
    options: Options
    metrics: Metrics

    @property
    def day(self) -> date:
        return self.options.churn.as_of or self.made_on

    @property
    def measure(self) -> tuple[RiskKind, int | None]:
        """Rates can be compared where this is the same."""
        return self.overview.risk_kind, self.options.churn.horizon_days


@dataclass(frozen=True)
class Findings:
    overview: Overview
    options: Options
    metrics: Metrics
    pictures: Pictures
    warnings: list[Notice]
    made_on: date
    file_name: str | None
    series: str | None = None
    transitions: Flows | None = None
    campaigns: Sequence[CampaignView] = ()
    runs: Sequence[Run] = ()  # of the series, oldest first, ending with this one

    def in_terms(self, terms: Mapping[str, str]) -> Self:
        """With the options that warnings name in the words of the interface that shows them."""
        said = [it.model_copy(update={"detail": reword(it.detail, terms)}) for it in self.warnings]
        return replace(self, warnings=said)

    @cached_property
    def segments(self) -> dict[str, Segment]:
        """By key, in the order in which they are shown."""
        return {segment.key: segment for segment in ranked(self.overview)}

    @property
    def risk(self) -> RiskKind:
        return self.overview.risk_kind

    @property
    def is_log(self) -> bool:
        return self.pictures.profile.kind == "transactions"

    @property
    def has_verdicts(self) -> bool:
        return self.overview.has_verdicts

    @property
    def why_no_verdicts(self) -> list[Notice]:
        codes = () if self.has_verdicts else _WHY_NO_VERDICTS
        return [notice for notice in self.warnings if notice.code in codes]

    @property
    def caveats(self) -> list[Notice]:
        told = self.why_no_verdicts
        return [it for it in self.warnings if it.code in _CAVEATS and it not in told]

    @property
    def costliest(self) -> Segment | None:
        """The churning segment with the most money at stake, or else the most active customers."""
        churning = [it for it in self.segments.values() if it.verdict == "churn" and it.active]
        return max(churning, key=lambda it: (it.value_at_risk or 0, it.active), default=None)

    @property
    def series_notes(self) -> list[Notice]:
        return [notice for notice in self.warnings if notice.code in _SERIES_NOTES]

    @property
    def file_notes(self) -> list[Notice]:
        return [notice for notice in self.warnings if notice.code not in _CAVEATS | _SERIES_NOTES]

    @cached_property
    def unused_columns(self) -> dict[str, list[str]]:
        """Column names by the reason why the analysis did without them."""
        chosen = self.options.columns
        parts = chosen.parts.values()
        used: set[str | None] = {*parts, *chosen.include, *self.pictures.trait_columns}
        if levels := chosen.hierarchy:
            used |= {*levels, label_column(self.pictures.profile.columns, levels[-1])}
        leaking = {
            name for it in self.warnings if it.code == "leaking_columns" for name in it.columns
        }
        unused = defaultdict(list)
        for column in self.pictures.profile.columns:
            if column.name in leaking:
                unused["gives the outcome away"].append(column.name)
            elif column.name in used:
                continue
            elif column.name in chosen.carry:
                unused["copied to the call list"].append(column.name)
            elif column.name in chosen.exclude:
                unused["left out on request"].append(column.name)
            elif column.holds == "currencies" and column.role not in ("feature", "value"):
                unused["in several currencies"].append(column.name)
            elif column.role not in (
                "feature",
                "value",
                "churn",
                "status",
                "refunded",
                "guest_id",
                "trial_end",
            ):
                unused[column.reason or "not needed"].append(column.name)
        return dict(unused)

    @property
    def empty_cells(self) -> dict[str, int]:
        """Per column that was used, where it has any. A blank end only says that none has come."""
        unused = {name for names in self.unused_columns.values() for name in names}
        chosen, profile = self.options.columns, self.pictures.profile
        ends = {chosen.end, *profile.having("trial_end")}
        ends |= {it.name for it in profile.columns if it.role == "status" and it.type == "date"}
        if self.options.churn.positive == ANY_VALUE:
            ends.add(chosen.churn)
        return {
            it.name: it.missing
            for it in self.pictures.profile.columns
            if it.missing and it.name not in unused and it.name not in ends
        }

    @property
    def moves(self) -> list[Flow]:
        """Changes of segment, the largest first."""
        moves = (it for it in self._changes if it.from_segment != it.to_segment)
        return sorted(moves, key=lambda it: -it.customers)

    def active_crossing(self, into_churn: bool) -> int | None:
        """Active customers who came into the churning segments, or out. None for an old job."""
        flows = [
            it
            for it in self._changes
            if "unknown" not in (it.from_verdict, it.to_verdict)
            and (it.from_verdict != "churn") == (it.to_verdict == "churn") == into_churn
        ]
        counts = [it.active for it in flows if it.active is not None]
        return sum(counts) if len(counts) == len(flows) else None

    @property
    def _changes(self) -> list[Flow]:
        flows = self.transitions.flows if self.transitions else []
        return [it for it in flows if it.change == "moved"]
