"""A job's series, and the way in which the job goes on from it."""

from kinfold.analysis.options import Options
from kinfold.analysis.plan import recognise
from kinfold.analysis.series.comparison import SeriesState
from kinfold.analysis.series.continuation import Continuation, FirstRun, Refit
from kinfold.analysis.series.options import recognise_next, starts_afresh
from kinfold.analysis.series.orders import OrderContinuation
from kinfold.analysis.series.renamings import series_options
from kinfold.analysis.series.tables import SnapshotContinuation, TableContinuation
from kinfold.tables.inputs import Inputs

_CONTINUATIONS: dict[str, type[Continuation]] = {
    "features": SnapshotContinuation,
    "transactions": OrderContinuation,
    "subscriptions": TableContinuation,
}


class Series(SeriesState):
    def recognise(self, inputs: Inputs, asked: Options) -> Inputs:
        """The inputs, as the kind of data that the options, the series or the cells say."""
        if self.model is None:
            return recognise(inputs, asked)
        return recognise_next(inputs, asked, series_options(self.model))

    def look_back(self, inputs: Inputs, asked: Options) -> FirstRun:
        """Resolve the options, and bring the previous model into the words of these inputs."""
        if self.model is None:
            return FirstRun(inputs, asked, self)
        if starts_afresh(inputs, series_options(self.model)):
            return Refit(inputs, asked, self)
        return _CONTINUATIONS.get(inputs.main.profile.kind, OrderContinuation)(inputs, asked, self)


NO_SERIES = Series()
