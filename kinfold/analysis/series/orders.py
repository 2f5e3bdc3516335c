"""Continuing a series of shop logs, whose catalogue may be reorganised."""

from dataclasses import replace
from typing import cast

from kinfold.analysis.series.catalogue import map_whole_log
from kinfold.analysis.series.continuation import Continuation
from kinfold.analysis.timelines.contract import CustomerBase, Vocabulary
from kinfold.analysis.timelines.orders.customers import Shoppers
from kinfold.analysis.timelines.orders.scorer import OrderScorer
from kinfold.cluster.landmarks import Labels
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.values.billing import YEAR
from kinfold.tables.values.dates import to_date


class OrderContinuation(Continuation):
    @property
    def _scorer(self) -> OrderScorer:
        return cast(OrderScorer, self.previous.scorer)

    @property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        return Vocabulary(paths=self._scorer.paths)

    def align(self, customers: CustomerBase) -> CustomerBase:
        """Segments are measured in the series' own hierarchy, and described in today's."""
        shoppers, scorer = cast(Shoppers, customers), self._scorer
        self._refuse_a_part(shoppers)
        if not scorer.segmenter.reads_products:
            shoppers = replace(shoppers, measures=scorer.measures)
        if scorer.catalogue:
            mapped = map_whole_log(scorer.catalogue, shoppers.purchases)
            notices = mapped.notices + scorer.catalogue.unseen_categories(mapped)
            changed = None if mapped is shoppers.purchases else mapped
            shoppers = replace(shoppers, mapped=changed, notices=notices)
        return shoppers.with_notices(self._outgrown(shoppers.horizon, shoppers.suited_horizon))

    def earlier_labels(self, customers: CustomerBase) -> Labels:
        return self._scorer.segmenter.place(customers.subjects)[0]

    def _refuse_a_part(self, shoppers: Shoppers) -> None:
        """The latest weeks alone would drop most customers, and the rest would all look new."""
        scorer, first = self._scorer, shoppers.first_day
        # A model of format 1 does not know its first day. Its horizon was a quarter of its log.
        began = scorer.first_day or scorer.as_of - 4 * scorer.horizon
        covered, before = shoppers.last_day - first, scorer.as_of - began
        if scorer.as_of and first > began + scorer.horizon and covered < min(before / 2, YEAR - 31):
            raise InvalidInput(
                "partial_history",
                f"This log covers only the {covered + 1:,} days from {to_date(first)}, and the "
                "series' last one covered far more. Each run needs the whole history, or customers "
                "who did not buy in these days would drop out. Add these lines to the end of the "
                "earlier file and send that, or use a new series. Days that are in both files "
                "count once.",
            )

    def _outgrown(self, horizon: int, suited: int) -> list[Notice]:
        """A series keeps its meaning of churn, though a short first log may have forced it."""
        if suited <= max(horizon, self._scorer.suited_horizon or suited):
            return []
        detail = (
            f"This series counts {horizon} days of silence as churn, but its log now suggests "
            f"{suited}, so regular buyers may be marked as lapsed. To change it from this run on, "
            f"set churn.horizon_days to {suited}."
        )
        return [Notice(code="horizon_outgrown", detail=detail)]
