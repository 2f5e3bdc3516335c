"""A feature table: screen its columns, learn the risk, and segment with the risk in view."""

import numpy as np
import polars as pl

from kinfold.analysis.drift import measure_spread
from kinfold.analysis.evidence.contract import Evidence
from kinfold.analysis.evidence.labels import learn_from_labels, screen_columns, too_few_outcomes
from kinfold.analysis.evidence.signals import SignalModel, rank_by_signals
from kinfold.analysis.features import Encoder, fit_encoder, slot
from kinfold.analysis.options import Options
from kinfold.analysis.risk.model import RiskModel
from kinfold.analysis.segmenting.table import segment_table
from kinfold.analysis.studies.contract import Progress, Study
from kinfold.analysis.studies.table_scorer import TableScorer, place_customers
from kinfold.analysis.traits.conditions import draw_sample, table_conditions
from kinfold.analysis.verdicts import count_outcomes
from kinfold.cluster.landmarks import hash_rows
from kinfold.notices import Notice
from kinfold.tables.names import comparable
from kinfold.tables.prepared import Customers

_NO_EVIDENCE = Notice(
    code="no_churn_evidence",
    detail="Nothing in this table says who leaves, so there are no risks and every verdict is "
    "unknown. Send a column that marks churned customers (columns.churn), or a log of purchases "
    'with dates, or name the columns that warn of churn: churn.signals = {"tenure": "low"}.',
)


def study_table(
    customers: Customers[pl.DataFrame],
    options: Options,
    previous: TableScorer | None,
    progress: Progress,
) -> tuple[Study, TableScorer]:
    """Fit everything, continuing the segments of `previous` if there is one."""
    # Hashes of the rows choose landmarks and folds, and must not depend on the columns' order.
    by_name = pl.DataFrame(sorted(customers.features, key=lambda it: comparable(it.name)))
    encoder = fit_encoder(by_name, previous.encoder if previous else None)
    values, _ = encoder.encode(customers.features)
    outcome = np.full(len(values), np.nan)
    if customers.churned is not None:
        outcome = customers.churned.cast(pl.Float64).to_numpy()

    progress("estimating risk", 0.2)
    churn_column = options.columns.churn
    notices: list[Notice] = []
    obstacle = too_few_outcomes(outcome, churn_column) if churn_column else _NO_EVIDENCE
    model: RiskModel | SignalModel | None = None
    if churn_column and not obstacle:
        vouched_for = options.columns.include
        rules, notices = screen_columns(encoder, values, outcome, churn_column, vouched_for)
        kept = [encoder.features.index(rule.feature) for rule in rules]
        if len(kept) < len(encoder.features):
            exclude = [*options.columns.exclude, *notices[0].columns]
            columns = options.columns.model_copy(update={"exclude": exclude})
            options = options.model_copy(update={"columns": columns})
            encoder, values = Encoder(tuple(rule.feature for rule in rules)), values.take(kept, 1)
        evidence, model = learn_from_labels(rules, values, outcome, churn_column, options.seed)
        notices += _unused_signals(options)
    elif options.churn.signals:
        evidence, model = rank_by_signals(encoder, values, options.churn.signals)
        outcome = outcome if evidence.risk is None else evidence.risk
        notices = [obstacle] if churn_column and obstacle else []
    else:
        evidence = Evidence("label" if churn_column else "none", notices=[obstacle or _NO_EVIDENCE])

    if previous:
        encoder = encoder.following(previous.encoder)
        notices = notices + _lost_columns(previous, encoder, options)

    # Segmenting works on a sample, so it is the lesser part of a large table's time.
    progress("segmenting", 0.45 if len(values) < 100_000 else 0.75)
    segmentation = segment_table(
        encoder,
        values,
        evidence.risk,
        n_segments=options.n_segments,
        params=options.params,
        seed=options.seed,
        previous=previous.segmenter if previous else None,
    )
    labels = segmentation.labels

    progress("describing", 0.9)
    placed = place_customers(customers, encoder, values, labels, evidence.risk, notices)
    sample = draw_sample(labels, hash_rows(values, options.seed))
    study = Study(
        options,
        placed,
        segmentation,
        previous.assign_encoded(encoder, values) if previous else None,
        evidence,
        count_outcomes(labels, outcome, int(labels.max()) + 1),
        tuple(
            measure_spread(one.name, placed.watched[one.name], one.kind == "category")
            for one in encoder.features
        ),
        sample,
        table_conditions(encoder.features, values, sample),
        unlabelled=None if customers.churned is None else customers.churned.is_null().to_numpy(),
    )
    return study, TableScorer(encoder, segmentation.segmenter, model, encoder.own_day())


def _lost_columns(previous: TableScorer, encoder: Encoder, options: Options) -> list[Notice]:
    """Those that the segments rest on, unless they were left out on purpose."""
    usable = {slot(one.name, one.kind) for one in encoder.features}
    lost = [
        name
        for name, kind in previous.segmenter.features
        if slot(name, kind) not in usable and name not in options.columns.exclude
    ]
    if not lost:
        return []
    detail = (
        f"This series' segments rest on {', '.join(map(repr, lost))}, which this file lacks, or "
        "has blank, constant or of another type. Customers may have moved for that reason alone. "
        "If it is a slip, delete this job and send the mended file, to go on from the job before."
    )
    return [Notice(code="columns_lost", detail=detail, columns=lost)]


def _unused_signals(options: Options) -> list[Notice]:
    if not options.churn.signals:
        return []
    detail = f"churn.signals was not used, since {options.columns.churn!r} shows who really left."
    return [Notice(code="signals_unused", detail=detail, columns=list(options.churn.signals))]
