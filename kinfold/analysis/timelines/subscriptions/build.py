"""From a subscription file to its customers on the job's day."""

from dataclasses import replace

import numpy as np
import polars as pl

from kinfold.analysis.features import Encoder, Feature, fit_encoder
from kinfold.analysis.forecast.signals import unused_signals
from kinfold.analysis.options import Options
from kinfold.analysis.related.leaks import without_telling_tables
from kinfold.analysis.related.read import Timing, read_related
from kinfold.analysis.related.related import Related
from kinfold.analysis.related.undated import without_hindsight
from kinfold.analysis.segments.contract import Subjects
from kinfold.analysis.timelines.contract import CustomerBase, Vocabulary
from kinfold.analysis.timelines.subscriptions import traits as screening
from kinfold.analysis.timelines.subscriptions.customers import Subscribers
from kinfold.analysis.timelines.subscriptions.forms import KnownRows, rows_known_on_the_day
from kinfold.analysis.timelines.subscriptions.measures import (
    BILLING,
    MEASURES,
    REVENUE,
    SIGNUP,
    STANDING,
    Layout,
    standing_features,
)
from kinfold.analysis.timelines.subscriptions.outlook import Outlook
from kinfold.analysis.timelines.subscriptions.scorer import (
    history_of,
    measures_today,
    outlook_of,
    with_attributes,
)
from kinfold.analysis.timelines.subscriptions.timelines import SubscriptionTimelines, Window
from kinfold.cluster.purtree.trees import name_keys
from kinfold.errors import InvalidInput
from kinfold.notices import Notice
from kinfold.tables.inputs import Inputs
from kinfold.tables.prepare.subscriptions import read_subscriptions
from kinfold.tables.roles.names import comparable
from kinfold.tables.roles.resolve import trait_columns
from kinfold.tables.values.dates import to_date
from kinfold.tables.values.ids import id_keys

DEFAULT_HORIZON = 90
_NO_LEVELS = np.empty((0, 2))


def read_subscribers(inputs: Inputs, options: Options, known: Vocabulary) -> CustomerBase:
    """Read the rows up to the job's day, and leave out the columns that were written later."""
    names = [
        it.name for it in trait_columns(inputs.main, options.columns) if it.name not in MEASURES
    ]
    names.sort(key=comparable)  # so that the order of the columns decides nothing
    book = rows_known_on_the_day(
        read_subscriptions(inputs.main, options.columns, options.churn.label, names), options
    )
    rows, billing, hashes = book.rows, book.billing, name_keys(id_keys(book.rows.ids))
    known_until = book.last_day if billing.is_prepaid else book.as_of
    no_traits = np.empty((len(rows.customer), 0), np.float32)
    window = Window(history_of(rows, billing, known_until, no_traits, _NO_LEVELS), book.last_day)
    horizon = _horizon(options, window)
    outlook = outlook_of(window.history, known_until, book.as_of, horizon, options)
    related = _related_to(inputs, options, book, window, outlook, known)
    rows = with_attributes(rows, related)

    vouched = options.columns.include
    later = [it for it in screening.later_dates(rows, billing.is_prepaid) if it not in vouched]
    usable = [it for it in rows.traits if it.name not in (*later, billing.tenure_column)]
    encoder = fit_encoder(pl.DataFrame(usable), known.encoder)
    traits, _ = encoder.encode(rows.traits)
    found = screening.later_columns(rows, encoder, traits, window, hashes, options.columns)
    later += [it for it in found if it not in (*vouched, *options.columns.exclude)]
    kept = [at for at, feature in enumerate(encoder.features) if feature.name not in later]
    encoder, traits = Encoder(tuple(encoder.features[at] for at in kept)), traits.take(kept, axis=1)

    if len(common := screening.common_levels(rows, encoder, traits)):
        window = replace(window, history=history_of(rows, billing, known_until, traits, common))
        outlook = outlook_of(window.history, known_until, book.as_of, horizon, options)
    related = related.without(later)
    options = related.echoed_in(options.excluding(later).dated(to_date(book.as_of), horizon))
    measures = measures_today(outlook, related)
    layout, traits = (
        _layout(encoder, measures, book, options, related),
        traits[window.history.order],
    )
    values = layout.matrix(traits[outlook.state.main], measures)
    return Subscribers(
        options=options,
        ids=rows.ids,
        hashes=hashes,
        timelines=SubscriptionTimelines(window, layout, traits, horizon, related),
        outlook=outlook,
        values=values,
        subjects=Subjects(layout.encoder, layout.subjects_of(values)),
        common_levels=common,
        notices=rows.notices
        + related.notices
        + unused_signals(options)
        + screening.later_notice(later)
        + _notices(book, window, outlook),
    )


def _related_to(
    inputs: Inputs,
    options: Options,
    book: KnownRows,
    window: Window,
    outlook: Outlook,
    known: Vocabulary,
) -> Related:
    ids, is_dated = book.rows.ids, book.billing.form != "status"
    settled = window.complete_by(window.last_day, outlook.horizon) if is_dated else None
    timing = Timing(book.as_of, settled)
    related = read_related(inputs, options, ids, timing, known.sources).without(MEASURES)
    if not related.tables:
        return related
    if not is_dated:  # every leaver counts towards the rate, so none can be set aside
        return without_hindsight(related, outlook.has_left.astype(np.float64), ids, may_lose=0.1)[0]
    ended = np.where(outlook.state.has_paid, outlook.state.paid_until, np.nan)
    return without_telling_tables(related, np.where(outlook.has_left, ended, np.inf))


def _layout(
    traits: Encoder,
    measures: dict[str, np.ndarray],
    book: KnownRows,
    options: Options,
    related: Related,
) -> Layout:
    """With the measures that differ between customers, and that rest on no column left out."""
    columns, barred = options.columns, set[str]()
    if {columns.value, columns.amount, columns.unit_price} & set(columns.exclude):
        barred |= {REVENUE, "revenue change"}
    if columns.interval in columns.exclude and not book.billing.is_prepaid:
        barred |= {BILLING, "days to renewal", "renewals in the horizon"}
        barred |= set() if columns.value else {REVENUE, "revenue change"}
    if book.billing.form == "status":  # nothing that changed since signup has a date
        barred |= set(MEASURES) - set(STANDING)

    def differs(name: str) -> bool:
        values = np.nan_to_num(measures[name], nan=-1)
        return bool(values.min() < values.max())

    used = [it for it in MEASURES if it == SIGNUP or (it not in barred and differs(it))]
    standing = tuple(it for name, it in standing_features(book.as_of).items() if name in used)
    standing += tuple(
        Feature(name, "number") for name, it in related.measures.items() if it.is_summary
    )
    timing = [it for it in used if it not in STANDING]
    timing += [name for name, it in related.measures.items() if not it.is_summary]
    return Layout(Encoder(traits.features + standing), tuple(timing), related.sources)


def _horizon(options: Options, window: Window) -> int:
    """As asked; or 90 days, or less where the history is too short to test that."""
    billing, asked = window.history.billing, options.churn.horizon_days
    if billing.form != "panel":
        choices = [DEFAULT_HORIZON, 60, 30]
    else:
        step = billing.step
        if asked and (
            asked < step / 2 or abs(asked - round(asked / step) * step) > max(5, step / 20)
        ):
            raise InvalidInput(
                "invalid_horizon",
                f"This file has a row every {step:.0f} days, so churn.horizon_days must be a "
                f"multiple of that, such as {round(step)} or {3 * round(step)}.",
            )
        choices = [it for it in (DEFAULT_HORIZON, 60, 30) if it >= 0.9 * step] or [round(step)]
    room = (window.last_day - window.first_day) / 2 - billing.wait - 14 * (billing.form != "panel")
    if billing.form == "status":
        return asked or DEFAULT_HORIZON
    return asked or next((days for days in choices if days <= room + 2), choices[0])


def _notices(book: KnownRows, window: Window, outlook: Outlook) -> list[Notice]:
    """How the rows were read, where a billing team might have expected otherwise."""
    history, day = outlook.history, to_date(book.as_of)
    undated = outlook.has_left & ~outlook.state.has_paid & (book.billing.form == "spells")
    counted = {
        "scheduled_cancellations": (
            outlook.gave_notice,
            f"have cancelled, but pay until after {day}. They are active and `cancelling`. If the "
            "file was exported later than that, set churn.as_of to its day.",
        ),
        "on_trial": (
            outlook.is_active & ~outlook.is_paying,
            "are on a trial or pay nothing. They are active, and count in no churn rate.",
        ),
        "never_started": (
            ~outlook.is_active & ~outlook.has_left,
            "never paid. They are `lapsed`, and do not count as churned.",
        ),
        "no_end_date": (
            undated,
            "have left, but have no end date. The risks are learnt without them, and so are a "
            "little low. Fill their dates in.",
        ),
    }
    notices = [
        Notice(code=code, detail=f"{count:,} of the customers {detail}", count=count)
        for code, (concerned, detail) in counted.items()
        if (count := int(concerned.sum()))
    ]
    if window.first_day > history.spans.begin[history.spans.is_paid].min(initial=book.as_of):
        detail = (
            f"Hardly anyone in the file left before {to_date(window.first_day + 1)}, so earlier "
            "leavers seem to be missing. Only the time since then is learnt from."
        )
        notices.append(Notice(code="early_leavers_missing", detail=detail))
    if name := book.tenure_used:
        detail = (
            f"No column says when customers left, so that day is taken from {name!r}. For exact "
            "rates, send the date (columns.end)."
        )
        notices.append(Notice(code="end_from_tenure", detail=detail, columns=[name]))
    return notices
