"""A transaction log: back-test the risk, and segment by baskets or by recency, frequency, spend."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from kinfold.analysis.drift import measure_spread, unseen_categories
from kinfold.analysis.evidence.activity import COLUMN, read_history
from kinfold.analysis.evidence.backtest import backtest, choose_horizon
from kinfold.analysis.evidence.contract import Evidence
from kinfold.analysis.features import Encoder, Feature, Values
from kinfold.analysis.options import Options
from kinfold.analysis.plan import check_as_of
from kinfold.analysis.segmenting.contract import Segmentation
from kinfold.analysis.segmenting.log import LogSegmenter, segment_log
from kinfold.analysis.segmenting.table import segment_table
from kinfold.analysis.segmenting.table_segmenter import TableSegmenter
from kinfold.analysis.studies.contract import Progress, Study
from kinfold.analysis.studies.log_scorer import LogScorer, habits
from kinfold.analysis.studies.periods import bought_by, until
from kinfold.analysis.traits.baskets import Baskets
from kinfold.analysis.traits.conditions import draw_sample
from kinfold.analysis.traits.habits import habit_conditions, habit_scales
from kinfold.analysis.verdicts import count_outcomes
from kinfold.cluster.trees import name_keys
from kinfold.notices import Notice
from kinfold.tables.dates import day_number, to_date
from kinfold.tables.prepared import Purchases

_TESTED_CUSTOMERS = 200_000
_NO_DATES = Notice(
    code="no_churn_evidence",
    detail="This log has no dates, so nothing shows who has stopped buying: there are no risks "
    "and every verdict is unknown. Send the date of each purchase (columns.date).",
)


def study_log(
    purchases: Purchases, options: Options, previous: LogScorer | None, progress: Progress
) -> tuple[Study, LogScorer]:
    """Fit everything, continuing the segments of `previous` if there is one."""
    days = purchases.lines.day
    dated, last = days is not None, 0 if days is None else int(days.max())
    if options.churn.as_of:
        check_as_of(options.churn, days)
        purchases = until(purchases, options.churn.as_of)
    history = read_history(purchases.lines, len(purchases.ids))
    hashes = name_keys(purchases.ids)
    tested = np.argsort(hashes)[:_TESTED_CUSTOMERS]

    progress("segmenting, estimating risk", 0.25)
    as_of, end, horizon, suited = 0, 0, 1, 1
    if dated:
        churn = options.churn
        as_of = day_number(churn.as_of) if churn.as_of else last
        end = min(as_of, last)  # days past the log's end would count as days without purchases
        suited = choose_horizon(history, end)
        horizon = churn.horizon_days or suited
        churn = churn.model_copy(update={"as_of": to_date(as_of), "horizon_days": horizon})
        options = options.model_copy(update={"churn": churn})
    activity = history.activity(as_of, horizon)
    measures: tuple[str, ...] = ("recency", "frequency") if dated else ("lines",)
    measures += () if purchases.lines.amount is None else ("spend",)
    if previous and isinstance(previous.segmenter, TableSegmenter):
        measures = previous.measures
    # Segments are measured in the series' own hierarchy, and described in today's.
    filed, notices = purchases, list[Notice]()
    if previous and previous.filing:
        filed = previous.filing.for_series(purchases)
        notices = unseen_categories(filed, previous.filing.filed)

    # Neither needs the other, and neither keeps every core busy.
    with ThreadPoolExecutor(1) as pool:
        testing = (
            pool.submit(backtest, history, tested, end, horizon, options.seed) if dated else None
        )
        segmentation = _segment(filed, activity, measures, options, previous)
    evidence, model = testing.result() if testing else (Evidence("none", notices=[_NO_DATES]), None)
    evidence = replace(evidence, risk=model.predict(activity) if model else None)
    labels = segmentation.labels
    refiled = None if filed is purchases else filed.paths
    scorer = LogScorer(
        segmentation.segmenter, measures, as_of, horizon, model, purchases.paths, suited, refiled
    )

    progress("checking segments", 0.75)
    then, left = labels[:0], np.empty(0)
    if evidence.backtest:
        # Those active at the cut-off are placed by what they had bought until then.
        cut, customers = day_number(evidence.backtest.cut_off), np.sort(tested)
        earlier = history.activity(cut, horizon, customers)
        active = earlier[:, COLUMN["recency"]] < horizon
        if active.any():
            then = scorer.assign(bought_by(filed, customers[active], cut), earlier[active])
            left = history.stayed_away(cut, horizon, customers[active])

    progress("describing", 0.88)
    watched = scorer.watched(history, activity, options.columns)
    notices += _outgrown(previous, horizon, suited) if previous else []
    placed = scorer.placed(filed, activity, labels, evidence.risk, watched, notices)
    sample = draw_sample(labels, hashes)
    scales = habit_scales(measures, activity[sample.rows])
    conditions = habit_conditions(scales, sample, horizon)
    baskets = None if purchases.paths is None else Baskets(purchases, purchases.paths, sample)
    if baskets and options.algorithm == "snn-purtree":
        conditions += baskets.conditions()
    study = Study(
        options,
        placed,
        segmentation,
        previous.assign(filed, activity) if previous else None,
        evidence,
        count_outcomes(then, left, int(labels.max()) + 1),
        tuple(measure_spread(*column) for column in placed.watched.items()),
        sample,
        conditions,
        tuple(scales),
        baskets,
    )
    return study, scorer


def _outgrown(previous: LogScorer, horizon: int, suited: int) -> list[Notice]:
    """A series keeps its meaning of churn, though a short first log may have forced a poor one."""
    if suited <= max(horizon, previous.suited_horizon or suited):
        return []
    detail = (
        f"This series counts {horizon} days of silence as churn, but its log now suggests "
        f"{suited}, so regular buyers may be marked as lapsed. To change it from this run on, "
        f"set churn.horizon_days to {suited}."
    )
    return [Notice(code="horizon_outgrown", detail=detail)]


def _segment(
    purchases: Purchases,
    activity: Values,
    measures: tuple[str, ...],
    options: Options,
    previous: LogScorer | None,
) -> Segmentation[LogSegmenter] | Segmentation[TableSegmenter]:
    earlier = previous.segmenter if previous else None
    if options.algorithm == "snn-purtree":
        return segment_log(
            purchases,
            n_segments=options.n_segments,
            params=options.params,
            seed=options.seed,
            previous=earlier if isinstance(earlier, LogSegmenter) else None,
        )
    return segment_table(
        Encoder(tuple(Feature(name, "number") for name in measures)),
        habits(activity, measures),
        None,
        n_segments=options.n_segments,
        params=options.params,
        seed=options.seed,
        previous=earlier if isinstance(earlier, TableSegmenter) else None,
    )
