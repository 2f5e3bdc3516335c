"""What an analysis reports, in the form that is stored and served."""

from datetime import date
from enum import Enum
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from kinfold.analysis.segments.metrics import SegmentQuality
from kinfold.tables.schema import MAY_GROW, Totals

Verdict = Literal["churn", "stable", "neutral", "unknown"]
Status = Literal["active", "churned", "lapsed"]
Basis = Annotated[Literal["label", "backtest", "exposure", "signals", "none"], MAY_GROW]
Lifecycle = Literal["new", "one_time", "steady", "declining", "overdue", "cancelling", "gone"]
Shape = Annotated[
    Literal["snapshot", "exports", "orders", "spells", "status", "periods", "panel"], MAY_GROW
]


class RiskKind(Enum):
    """What a `churn_risk` is. Each value is the `basis` under which the API reports it."""

    WITHIN_HORIZON = "backtest"  # the chance of leaving within the echoed horizon
    FROM_EXPOSURE = "exposure"  # the same, estimated from a status and an age without a test
    NO_PERIOD = "label"  # the chance of being marked as having left, in no known period
    RANK = "signals"  # an order from 0 to 1, and no chance
    NONE = "none"

    @property
    def is_probability(self) -> bool:
        return self.has_horizon or self is RiskKind.NO_PERIOD

    @property
    def is_rank(self) -> bool:
        return self is RiskKind.RANK

    @property
    def has_horizon(self) -> bool:
        return self in (RiskKind.WITHIN_HORIZON, RiskKind.FROM_EXPOSURE)


class ChurnRate(BaseModel):
    """A segment's observed churn rate, its interval, and its ratio to the overall rate.

    With the basis `signals` or `exposure` nothing was observed, and the rate is the mean risk.
    """

    rate: float | None
    low: float | None
    high: float | None
    lift: float | None
    basis: Basis

    @property
    def kind(self) -> RiskKind:
        return RiskKind(self.basis)


class Trait(BaseModel):
    """One thing that sets a segment apart from all customers."""

    column: str
    text: str


class Offer(BaseModel):
    """A category or product that a segment's members are likely to buy next, more than others."""

    name: str
    column: str
    lift: float = Field(description="Their chance over that of others who buy as much.")


class RetentionPoint(BaseModel):
    """The share of a segment's customers who had not left so long after they joined."""

    months: int
    days: int
    retained: float
    followed: int = Field(description="Those who were still customers, and observed, at that age.")


class Segment(BaseModel):
    """Customers who belong together, and whether they are leaving."""

    key: str
    name: str
    size: int
    share: float
    active: int
    verdict: Verdict
    churn: ChurnRate
    value_at_risk: float | None
    expected_leavers: float | None = Field(
        default=None, description="Of the active, within the horizon. Null without a horizon."
    )
    revenue_share: float | None = Field(
        default=None, description="Its active customers' share of all active customers' `value`."
    )
    traits: list[Trait]
    offers: list[Offer] | None = Field(
        default=None, description="Up to three, the best first. Null unless a log has products."
    )
    retention: list[RetentionPoint] | None = Field(
        default=None,
        description="By Kaplan and Meier. Null where the data has no dates of leaving.",
    )


class VerdictSummary(BaseModel):
    """All the segments with one verdict."""

    segments: list[str]
    customers: int
    active: int
    rate: float | None
    value_at_risk: float | None
    expected_leavers: float | None = None


class Overview(BaseModel):
    """The segments, and their totals under each of the four verdicts."""

    segments: list[Segment]
    summary: dict[Verdict, VerdictSummary]

    @property
    def risk_kind(self) -> RiskKind:
        return self.segments[0].churn.kind

    @property
    def has_verdicts(self) -> bool:
        return any(segment.verdict != "unknown" for segment in self.segments)


class Ranking(BaseModel):
    """How well a score puts those who left above those who stayed."""

    auc: float
    auc_low: float = Field(description="The lower end of the AUC's 95% interval.")
    top_decile_lift: float = Field(description="The riskiest tenth's churn rate over everyone's.")


class SimpleRule(Ranking):
    """The ranking that needs no model: the best single column, or the days since a purchase."""

    column: str


class RiskQuality(Ranking):
    """The risks, judged on customers whose outcome the model had not seen."""

    customers: int
    rate: float
    calibration_error: float = Field(description="Mean |risk − rate| over ten equal-count bins.")
    simple_rule: SimpleRule | None = None


class Backtest(BaseModel):
    """The last complete horizon, predicted from what was known at its start."""

    horizon_days: int
    cut_off: date
    tested_cut_offs: list[date] = Field(
        default=[], description="Earlier horizons are tested too where few left in the last."
    )
    training_cut_offs: int
    active: RiskQuality | None = Field(description="Without those lapsed at the cut-off.")
    lapsed: int = Field(description="Customers silent for a whole horizon at the cut-off.")
    return_rate: float | None = Field(description="The share of those who then bought again.")


class SpendError(BaseModel):
    """A forecast of each customer's spend in a horizon, against what they spent."""

    expected: float = Field(description="The forecasts' sum.")
    rmse: float
    mae: float
    gini: float = Field(description="Normalised: 1 ranks customers perfectly, and 0 by chance.")


class SpendQuality(SpendError):
    """`expected_value`, tested on the last complete horizon."""

    customers: int
    spent: float
    simple_rule: SpendError = Field(description="Everyone spends what they did the horizon before.")


class Classification(BaseModel):
    """A yes-or-no prediction of churn, against the churn column."""

    accuracy: float
    precision: float
    recall: float
    f_score: float
    jaccard: float


class SegmentsAsClassifier(BaseModel):
    """Three ways to answer for a whole segment at once."""

    by_verdict: Classification = Field(description="Everyone in a `churn` segment leaves.")
    by_majority: Classification = Field(description="Everyone does as most of their segment did.")
    baseline: Classification = Field(description="Everyone does as most customers did.")


class SegmentChange(BaseModel):
    """A segment that the series gained or lost in this run."""

    event: Literal["appeared", "split", "merged", "vanished"]
    segment: str
    other: str | None = Field(description="The segment that it split from, or merged into.")


class ColumnDrift(BaseModel):
    """A column whose values no longer resemble the fitted ones."""

    column: str
    psi: float = Field(description="The population stability index; 0.25 is a large shift.")


class Hindsight(BaseModel):
    """What became of an earlier run's active customers, within that run's own horizon."""

    customers: int = Field(description="Those who had a risk then, and are in this run too.")
    absent: int = Field(description="Those of whom this run cannot tell.")
    contacted: int = Field(
        default=0, description="Those left out, since a campaign may have kept them."
    )
    left: int
    expected: float = Field(description="The sum of the earlier risks.")
    risk: RiskQuality | None
    segment_rates: dict[str, float] = Field(description="The share who left, by earlier segment.")


class Metrics(SegmentQuality):
    """How good the segments and the risks are."""

    shape: Shape | None = Field(default=None, description="How the data showed who leaves.")
    totals: Totals | None = Field(default=None, description="What the job counted.")
    n_segments: int
    churn_rate: float | None = Field(
        description="The overall rate, which verdicts are set against."
    )
    risk: RiskQuality | None = None
    backtest: Backtest | None = None
    spend: SpendQuality | None = None
    classification: SegmentsAsClassifier | None = None
    changes: list[SegmentChange] = Field(default=[], description="Since the series' last run.")
    drift: list[ColumnDrift] = Field(default=[], description="Since the series' last run.")
    hindsight: Hindsight | None = None


Change = Literal["stayed", "moved", "joined", "left"]


class Route(BaseModel):
    """Joiners come from no segment; leavers go to none."""

    from_segment: str | None
    from_verdict: Verdict | None
    to_segment: str | None
    to_verdict: Verdict | None

    @property
    def change(self) -> Change:
        if self.from_segment is None:
            return "joined"
        if self.to_segment is None:
            return "left"
        # A run without evidence has no verdicts, which is not a change in anybody.
        verdicts = {self.from_verdict, self.to_verdict} - {"unknown"}
        same = self.from_segment == self.to_segment and len(verdicts) < 2
        return "stayed" if same else "moved"


class Flow(Route):
    customers: int
    active: int | None = Field(default=None, description="Those of them who are active now.")


class Flows(BaseModel):
    previous_job_id: str
    stayed: int
    moved: int = Field(description="In both jobs, with another segment or another verdict.")
    joined: int
    left: int = Field(description="In the previous job's file, but not in this one's.")
    flows: list[Flow]
