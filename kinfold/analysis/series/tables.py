"""Continuing a series of tables, whose columns may be renamed, lost or added."""

from dataclasses import replace
from typing import Any, cast

from kinfold.analysis.features import Encoder, column_identity
from kinfold.analysis.options import Options
from kinfold.analysis.series.comparison import SeriesState
from kinfold.analysis.series.continuation import Continuation
from kinfold.analysis.series.exports import with_earlier_exports
from kinfold.analysis.series.options import resolve_next
from kinfold.analysis.series.partial import refuse_a_part
from kinfold.analysis.series.renamings import encoded_parts, follow_renamings, series_options
from kinfold.analysis.timelines.contract import CustomerBase, Vocabulary
from kinfold.analysis.timelines.snapshot.customers import Snapshot
from kinfold.analysis.timelines.subscriptions.customers import Subscribers
from kinfold.analysis.timelines.subscriptions.scorer import SubscriptionScorer
from kinfold.cluster.landmarks import Labels
from kinfold.notices import Notice
from kinfold.tables.inputs import Inputs


class TableContinuation(Continuation):
    def __init__(self, inputs: Inputs, asked: Options, series: SeriesState) -> None:
        super().__init__(inputs, asked, series)
        self.previous, self._renamed = follow_renamings(self.previous, inputs.main, self.options)
        if self._renamed:  # inherited choices may name a renamed column
            self.options = resolve_next(inputs, asked, series_options(self.previous))
        self._encoder, self._segmenter = encoded_parts(self.previous)
        self.vocabulary = Vocabulary(encoder=self._encoder, sources=self.previous.scorer.sources)

    def align(self, customers: CustomerBase) -> CustomerBase:
        scorer = self.previous.scorer
        if isinstance(scorer, SubscriptionScorer) and isinstance(customers, Subscribers):
            outlook = customers.outlook
            if customers.shape in ("periods", "panel") and not self._rewinds(scorer.as_of):
                begins = outlook.history.spans.begin
                refuse_a_part(begins, outlook.known, scorer.last_day - scorer.first_day)
        encoder = _remembering(customers.subjects.encoder, self._encoder)
        subjects = replace(customers.subjects, encoder=encoder)
        lost = self._lost_columns(encoder, customers.options)
        aligned: CustomerBase = replace(cast(Any, customers), subjects=subjects)
        return aligned.with_notices(self._renamed + lost)

    def earlier_labels(self, customers: CustomerBase) -> Labels:
        """A column that today's table lacks, or has with another type, is blank."""
        return self._segmenter.assign(customers.subjects.in_columns_of(self._encoder))

    def _lost_columns(self, encoder: Encoder, options: Options) -> list[Notice]:
        """Those that the segments rest on, unless they were left out on purpose."""
        usable = {column_identity(one.name, one.kind) for one in encoder.features}
        left_out = {*options.columns.exclude, *options.columns.carry}
        lost = [
            name
            for name, kind in self._segmenter.features
            if column_identity(name, kind) not in usable and name not in left_out
        ]
        if not lost:
            return []
        detail = (
            f"This series' segments rest on {', '.join(map(repr, lost))}, which this file lacks, "
            "or has blank, constant or of another type. Customers may have moved for that reason "
            "alone. If it is a slip, delete this job and send the mended file, to go on from the "
            "job before."
        )
        return [Notice(code="columns_lost", detail=detail, columns=lost)]


class SnapshotContinuation(TableContinuation):
    def align(self, customers: CustomerBase) -> CustomerBase:
        aligned, series = cast(Snapshot, super().align(customers)), self._series
        return with_earlier_exports(aligned, self._inputs.main, series.runs, series.today)


def _remembering(encoder: Encoder, previous: Encoder) -> Encoder:
    """With the categories of `previous` that it lacks, so that they can come back unchanged."""
    own = {one.name for one in encoder.features if one.kind == "category"}
    earlier = (one for one in (*previous.absent, *previous.features) if one.kind == "category")
    return replace(encoder, absent=tuple(one for one in earlier if one.name not in own))
