"""What a series holds when a job begins, and the way in which the job goes on from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from kinfold.analysis.model import Model
from kinfold.analysis.options import Options
from kinfold.analysis.series.comparison import EarlierRun
from kinfold.analysis.series.continuation import Continuation, FirstRun
from kinfold.analysis.series.orders import OrderContinuation
from kinfold.analysis.series.snapshot import SnapshotContinuation
from kinfold.analysis.timelines.orders.scorer import OrderScorer
from kinfold.analysis.timelines.snapshot.scorer import SnapshotScorer
from kinfold.tables.inputs import Inputs

_CONTINUATIONS: dict[type, type[Continuation]] = {
    SnapshotScorer: SnapshotContinuation,
    OrderScorer: OrderContinuation,
}


@dataclass(frozen=True)
class Series:
    model: Model | None = None  # of the latest run
    runs: Sequence[EarlierRun] = ()  # newest first
    first_key: int = 1  # no new key is numbered below this, since deleted runs used those

    def look_back(self, inputs: Inputs, asked: Options) -> FirstRun:
        """Resolve the options, and bring the previous model into the words of these inputs."""
        if self.model is None:
            return FirstRun(inputs, asked, self.first_key)
        continuation = _CONTINUATIONS[type(self.model.scorer)]
        return continuation(inputs, asked, self.first_key, self.model, self.runs)


NO_SERIES = Series()
