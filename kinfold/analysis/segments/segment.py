"""The step that segments a job's customers, by the algorithm that its options name."""

from typing import Any

from kinfold.analysis.options import Options
from kinfold.analysis.segments.contract import Segmentation, Subjects, WarmStart
from kinfold.analysis.segments.log.fit import segment_log
from kinfold.analysis.segments.table.fit import segment_table
from kinfold.cluster.landmarks import Floats


def segment(
    subjects: Subjects, risk: Floats | None, options: Options, start: WarmStart | None
) -> Segmentation[Any]:
    """`risk` steers the segments towards churn. They are fitted anew unless `start` gives them."""
    choices: dict[str, Any] = {
        "n_segments": options.n_segments,
        "params": options.params,
        "seed": options.seed,
        "start": start,
    }
    if options.algorithm == "snn-purtree":
        assert subjects.purchases is not None
        return segment_log(subjects.purchases, **choices)
    return segment_table(subjects.encoder, subjects.values, risk, **choices)
