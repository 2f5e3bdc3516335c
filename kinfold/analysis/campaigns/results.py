"""What a campaign achieved, in the form that is stored and served."""

from typing import Literal

from pydantic import BaseModel, Field

CampaignVerdict = Literal["too_early", "worked", "harmed", "no_clear_effect"]


class Effect(BaseModel):
    """An estimate and its 95% interval."""

    effect: float
    low: float
    high: float


class ChurnEffect(Effect):
    """The shares who left, and the change in that share after allowing for each member's risk."""

    treated: float
    control: float


class GroupResult(BaseModel):
    verdict: CampaignVerdict = Field(description="By the interval of `churn`.")
    churn: ChurnEffect | None = None
    customers_kept: Effect | None = None
    value: Effect | None = Field(
        default=None, description="The revenue gained from all the treated. Null without amounts."
    )


class SegmentResult(GroupResult):
    """The intervals are widened, so that those of all the segments hold together."""

    segment: str = Field(description="Its key in the job that the members were drawn from.")
    members: int


class CampaignResult(GroupResult):
    members: int | None = Field(default=None, description="Those drawn, less any since erased.")
    days: int | None = Field(
        default=None, description="Those measured: the horizon, or the days between two tables."
    )
    segments: list[SegmentResult] = Field(
        default=[], description="Those with at least ten members in each group."
    )


TOO_EARLY = CampaignResult(verdict="too_early")
