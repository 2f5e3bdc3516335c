"""One analysis, from a stored table to its result."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kinfold.analysis.drift import drift_notices, find_drift
from kinfold.analysis.inheritance import hand_down
from kinfold.analysis.model import Model
from kinfold.analysis.options import Options
from kinfold.analysis.pictures import Pictures, customer_map, heat_map
from kinfold.analysis.plan import resolve
from kinfold.analysis.renamings import follow_renamings
from kinfold.analysis.results import Metrics, Overview, Segment
from kinfold.analysis.series import Keys, change_notices, continue_keys, first_keys
from kinfold.analysis.studies.contract import Progress, Study
from kinfold.analysis.studies.log import study_log
from kinfold.analysis.studies.log_scorer import LogScorer
from kinfold.analysis.studies.table import study_table
from kinfold.analysis.studies.table_scorer import TableScorer
from kinfold.analysis.traits.conditions import Mask
from kinfold.analysis.traits.portraits import Portrait, portray
from kinfold.analysis.verdicts import as_classifier, judge, key_order, summarise, total_by_segment
from kinfold.cluster.kernel import serial_blas
from kinfold.notices import Notice
from kinfold.tables.customers import prepare_customers
from kinfold.tables.purchases import prepare_purchases
from kinfold.tables.schema import Profile
from kinfold.tables.table import Table


@dataclass(frozen=True)
class Result:
    """`assignments` has customer_id, segment, churn_risk, status and value, in the file's order."""

    options: Options
    overview: Overview
    metrics: Metrics
    warnings: list[Notice]
    model: Model
    pictures: Pictures
    assignments: pl.DataFrame
    unlabelled: Mask | None

    @property
    def outcomes(self) -> pl.DataFrame:
        """The assignments of those of whom it is known whether they have left."""
        return (
            self.assignments
            if self.unlabelled is None
            else self.assignments.filter(~self.unlabelled)
        )


def analyse(
    table: Table,
    options: Options,
    products: Table | None = None,
    previous: Model | None = None,
    progress: Progress = lambda stage, done: None,
    first_key: int = 1,
) -> Result:
    """Segment the customers and judge each segment.

    `previous` is the last model of the series, if any. No new key is numbered below `first_key`.
    """
    progress("preparing", 0.0)
    # The matrices are small: on a busy machine, BLAS threads make them many times slower.
    with serial_blas():
        study, scorer, previous = _study(table, options, products, previous, progress)
        progress("summarising", 0.95)
        imported = table.profile.warnings + (products.profile.warnings if products else [])
        result = _result(study, scorer, table.profile, imported, previous, first_key)
    if previous is None:
        return result
    handed_down = hand_down(result.options, options, previous.series_options, table)
    return replace(result, model=replace(result.model, handed_down=handed_down))


def _result(
    study: Study,
    scorer: TableScorer | LogScorer,
    profile: Profile,
    imported: list[Notice],
    previous: Model | None,
    first_key: int,
) -> Result:
    placed, segmentation, evidence = study.placed, study.segmentation, study.evidence
    named = _keys(study, previous, first_key)
    keys = named.keys
    earlier_names = previous.names if previous else {}
    portraits = portray(study.conditions, study.sample, keys, earlier_names, study.always)
    segments = _segments(study, keys, portraits)
    order = np.array(sorted(range(len(keys)), key=lambda label: key_order(keys[label])))
    drift = find_drift(previous.spreads, placed.watched) if previous else []
    labelled = evidence.basis == "label" and evidence.quality is not None
    metrics = Metrics(
        **dict(segmentation.quality) | {"sizes": [segments[label].size for label in order]},
        n_segments=len(keys),
        churn_rate=study.outcomes.rate,
        risk=evidence.quality,
        backtest=evidence.backtest,
        classification=as_classifier(segments, study.outcomes) if labelled else None,
        changes=named.changes,
        drift=drift,
    )
    landmarks = scorer.segmenter.landmark_rows
    model = Model(
        study.options,
        profile.model_copy(update={"warnings": []}),
        scorer,
        keys,
        named.next_key,
        {key: portrait.name for key, portrait in zip(keys, portraits, strict=True)},
        study.spreads,
        tuple(placed.ids.gather(landmarks).to_list()),
        placed.labels[landmarks],
    )
    pictures = Pictures(
        profile=profile,
        map=customer_map(segmentation.sample, placed.labels, keys),
        heat_map=heat_map(segmentation.sample, placed.labels, keys, order),
        contrasts={keys[label]: portraits[label].contrasts for label in order},
        tree=study.baskets.tree(keys) if study.baskets else [],
        gains=evidence.gains,
    )
    overview = Overview(
        segments=[segments[label] for label in order],
        summary=summarise(segments, study.outcomes),
    )
    warnings = imported + placed.notices + evidence.notices
    if previous is None:  # a series may give way to segments that appear or vanish
        warnings += _shortfall(study.options, len(keys))
    warnings += change_notices(named.changes) + drift_notices(drift)
    assignments = placed.assignments(keys)
    return Result(
        study.options, overview, metrics, warnings, model, pictures, assignments, study.unlabelled
    )


def _shortfall(options: Options, found: int) -> list[Notice]:
    if options.n_segments == "auto" or found >= options.n_segments:
        return []
    detail = (
        f"There are {found} segments, not the {options.n_segments} asked for, because too many "
        "customers are alike. Ask for fewer, or send more detail about them."
    )
    return [Notice(code="fewer_segments", detail=detail)]


def _study(
    table: Table,
    asked: Options,
    products: Table | None,
    previous: Model | None,
    progress: Progress,
) -> tuple[Study, TableScorer | LogScorer, Model | None]:
    """Last comes `previous`, with the names that this table gives its columns and categories."""
    options = resolve(table, asked, products, previous.series_options if previous else None)
    previous = previous and previous.under_names([it.name for it in table.profile.columns])
    if table.profile.kind == "transactions":
        log = previous.scorer if previous and isinstance(previous.scorer, LogScorer) else None
        purchases = prepare_purchases(table, options.columns, products, log.paths if log else None)
        return *study_log(purchases, options, log, progress), previous
    customers = prepare_customers(table, options.columns, options.churn.label)
    if previous:
        previous, notices = follow_renamings(previous, customers)
        if notices and (now := resolve(table, asked, products, previous.series_options)) != options:
            options, customers = now, prepare_customers(table, now.columns, now.churn.label)
        customers = replace(customers, notices=customers.notices + notices)
    earlier = previous.scorer if previous and isinstance(previous.scorer, TableScorer) else None
    return *study_table(customers, options, earlier, progress), previous


def _keys(study: Study, previous: Model | None, first_key: int) -> Keys:
    labels = study.placed.labels
    if previous is None or study.earlier is None:
        # The first run of a series numbers its segments from the highest churn rate down.
        rates = study.outcomes.left / np.maximum(study.outcomes.known, 1)
        rates *= study.evidence.risk is not None
        return first_keys(np.lexsort((-np.bincount(labels), -rates)), first_key)
    places, rows = previous.returned(study.placed.ids)
    witnesses = rows[study.earlier[rows] == previous.landmark_labels[places]]
    next_key = max(previous.next_key, first_key)
    return continue_keys(previous.keys, next_key, study.earlier, labels, witnesses)


def _segments(study: Study, keys: tuple[str, ...], portraits: list[Portrait]) -> list[Segment]:
    placed, evidence = study.placed, study.evidence
    sizes = np.bincount(placed.labels)
    active = np.bincount(placed.labels[~placed.gone], minlength=len(keys))
    at_risk = None
    if placed.risk is not None and placed.value is not None and evidence.basis != "signals":
        stakes = np.nan_to_num(placed.risk * placed.value) * ~placed.gone
        at_risk = total_by_segment(placed.labels, stakes, len(keys)).round(2)
    verdicts = judge(study.outcomes, evidence.basis, has_signal=placed.risk is not None)
    return [
        Segment(
            key=keys[label],
            name=portraits[label].name.text,
            size=sizes[label],
            share=sizes[label] / sizes.sum(),
            active=active[label],
            verdict=verdict,
            churn=churn,
            value_at_risk=None if at_risk is None else at_risk[label],
            traits=portraits[label].traits,
        )
        for label, (verdict, churn) in enumerate(verdicts)
    ]
