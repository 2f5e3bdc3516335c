"""The step that segments a job's customers, by the algorithm that its options name."""

from dataclasses import replace
from typing import Any

import numpy as np

from kinfold.analysis.options import Options
from kinfold.analysis.segments.choice import FEWEST_SEGMENTS
from kinfold.analysis.segments.contract import Inherited, Segmentation, Steering, Subjects
from kinfold.analysis.segments.log.fit import segment_log
from kinfold.analysis.segments.log.weighed import segment_by_spend
from kinfold.analysis.segments.params import LogParams
from kinfold.analysis.segments.table.fit import segment_table
from kinfold.cluster.landmarks import hash_rows
from kinfold.notices import Notice

_LEAST_STABILITY = 0.6

_NO_TASTES = (
    "These customers differ no more in what they buy than if the products had been dealt out at "
    "random, so the segments go by how recently, how often and how much they buy. A longer log, "
    "or the categories of the products, may show tastes."
)
_NO_TASTES_AT_FIRST = (
    "This series began on a log whose products showed no tastes, so its segments go by how "
    "recently, how often and how much customers buy. To try the products again, start a new series."
)


def segment(
    subjects: Subjects, risk: Steering, options: Options, earlier: Inherited | None
) -> Segmentation[Any]:
    """`risk` steers the segments towards churn. They are fitted anew, unless inherited."""
    found = _fit(subjects, risk, options, earlier)
    notices = [*(earlier.notices if earlier else []), *found.notices]
    if (stability := found.quality.stability) is not None and stability < _LEAST_STABILITY:
        detail = (
            "These segments do not hold: fitted again on part of the same customers, they came "
            f"out differently (agreement {max(stability, 0):.2f}, where 1 is the same and 0 is "
            "chance). Their borders are largely arbitrary, so rely on each customer's own "
            "figures. Fewer segments or more customers may help."
        )
        notices.append(Notice(code="unstable_segments", detail=detail))
    return replace(found, notices=notices)


def _fit(
    subjects: Subjects, risk: Steering, options: Options, earlier: Inherited | None
) -> Segmentation[Any]:
    choices: dict[str, Any] = {
        "n_segments": options.n_segments,
        "seed": options.seed,
        "start": earlier and earlier.carry_over,
    }
    if options.algorithm != "snn-purtree":
        return segment_table(
            subjects.encoder, subjects.values, risk, params=options.params, **choices
        )
    settings = LogParams.checked(options.params)
    if settings.trees == "sets":
        assert subjects.purchases is not None
        return segment_log(subjects.purchases, settings=settings, **choices)
    # A series that is fitted anew may by now show the tastes that its first, short log did not.
    is_kept = bool(earlier and earlier.carry_over and not earlier.reads_products)
    if not is_kept:
        needed = FEWEST_SEGMENTS if options.n_segments == "auto" else options.n_segments
        alike = len(np.unique(hash_rows(subjects.values, 0))) < needed
        if found := segment_by_spend(subjects, risk, settings=settings, insist=alike, **choices):
            return found
    params = {} if settings.risk_weight else {"risk_weight": 0}
    by_habits = segment_table(subjects.encoder, subjects.values, risk, params=params, **choices)
    detail = _NO_TASTES_AT_FIRST if is_kept else _NO_TASTES
    return replace(by_habits, notices=[Notice(code="no_product_structure", detail=detail)])
