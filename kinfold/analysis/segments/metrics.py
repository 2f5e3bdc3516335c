"""What a job's metrics say of its segments. Importing it loads no numerical library."""

from typing import Literal

from pydantic import BaseModel, Field

Step = Literal[
    "sc-s", "density_peaks", "features", "product_sets", "spend_shares", "risk", "value",
    "centres", "rules", "moves", "series",
]  # fmt: skip


class Candidate(BaseModel):
    """The scores of one number of segments that `"auto"` considered."""

    n_segments: int
    scores: dict[str, float]
    chosen: bool


class SegmentQuality(BaseModel):
    """How well the segments hold together, whatever they say of churn."""

    sizes: list[int]
    silhouette: float | None
    dispersion_explained: float | None
    log_w: float | None
    stability: float | None
    candidates: list[Candidate]
    decided_by: list[Step] = Field(
        default=[],
        description="What customers were compared by, then the steps that drew the borders.",
    )
    started_from: Step | None = Field(
        default=None, description="The published step, where it only gave later steps their start."
    )
