"""What a result comes to, in the same words and order on the page and at the terminal."""

from datetime import timedelta

from kinfold.analysis.options import ChurnOptions
from kinfold.analysis.results import Overview, Segment
from kinfold.notices import Notice
from kinfold.tables.schema import Totals
from kinfold.terms import LEFT_OUT

_ORDER = ("churn", "neutral", "stable", "unknown")
_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_LINES_NAMED = 3
ROW_NUMBERS = (
    "The file has no customer id, so customer_id in the lists is a row number: "
    "1 is the first row that was read."
)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _segments(count: int, kind: str = "segment") -> str:
    """Small counts are words, which leaves the figures that matter to stand out."""
    figure, noun = counted(count, kind).split(" ", 1)
    return f"{_WORDS[count - 1] if count <= len(_WORDS) else figure} {noun}"


def amount(value: float) -> str:
    """Money, in the file's own currency, which is not known."""
    return f"{value:,.2f}" if 0 < abs(value) < 10 else f"{value:,.0f}"


def counted_in_all(totals: Totals) -> str:
    """To the cent, since it is there to be checked against another system."""
    parts = [counted(totals.customers, "customer")]
    if totals.orders is not None:
        parts.append(counted(totals.orders, "order"))
    if totals.amount is not None:
        refunds = f" after refunds of {totals.refunded:,.2f}" if totals.refunded else ""
        parts.append(f"a total of {totals.amount:,.2f}{refunds}")
    if totals.first_day:
        parts.append(f"from {totals.first_day} to {totals.last_day}")
    lost = "; ".join(f"{money:,.2f} {LEFT_OUT[why]}" for why, money in totals.left_out.items())
    return f"Counted: {', '.join(parts)}." + (f" Left out: {lost}." if lost else "")


def brief(notice: Notice) -> str:
    """A reader wants to know how many lines, not which twenty came first."""
    what, listed, _ = notice.detail.rpartition(": lines ")
    if not listed or not notice.count or len(notice.lines) <= _LINES_NAMED:
        return notice.detail
    first = ", ".join(map(str, notice.lines[:_LINES_NAMED]))
    return f"{what}: {notice.count:,} lines (the first are {first})."


def ranked(overview: Overview) -> list[Segment]:
    """From the fastest leaving down; without verdicts, from the largest."""

    def place(segment: Segment) -> tuple[int, float]:
        measure = segment.share if segment.verdict == "unknown" else segment.churn.rate or 0
        return _ORDER.index(segment.verdict), -measure

    return sorted(overview.segments, key=place)


def headline(overview: Overview, churn: ChurnOptions) -> str:
    if overview.segments[0].expected_leavers is not None:
        return _expectation(overview, churn)
    segments, leaving = overview.segments, overview.summary["churn"]
    customers = counted(sum(segment.size for segment in segments), "customer")
    grouped = f"{customers} fall into {_segments(len(segments))}"
    if not overview.has_verdicts:
        return f"{grouped}, but the data does not show who is leaving."
    if not leaving.segments:
        return f"{grouped}, and no segment is leaving clearly faster than the rest."
    if not leaving.active:
        return f"{grouped}, and everyone in the churning ones has already left."
    who = f"{counted(leaving.active, 'active customer')} {'is' if leaving.active == 1 else 'are'}"
    if overview.risk_kind.is_rank:
        return f"{who} in {_segments(len(leaving.segments))} with the most signs of leaving."
    worth = f", with {amount(leaving.value_at_risk)} at stake" if leaving.value_at_risk else ""
    return f"{who} at risk in {_segments(len(leaving.segments), 'churning segment')}{worth}."


def _expectation(overview: Overview, churn: ChurnOptions) -> str:
    """How many will leave and at what cost, by when; and how much of that the verdicts cover."""
    segments, leaving = overview.segments, overview.summary["churn"]
    leavers = sum(segment.expected_leavers or 0 for segment in segments)
    loss = sum(segment.value_at_risk or 0 for segment in segments)
    active = counted(sum(segment.active for segment in segments), "active customer")
    when = f"within {churn.horizon_days} days"
    if churn.as_of and churn.horizon_days:
        last = churn.as_of + timedelta(churn.horizon_days)
        when = f"by {last.day} {last:%B %Y}"
    cost = f", at a loss of {amount(loss)}" if loss else ""
    expected = f"About {leavers:,.0f} of {active} are expected to leave {when}{cost}."
    if not overview.has_verdicts:
        return f"{expected} The data does not show which of them."
    if not leaving.segments or not leavers:
        return f"{expected} No segment is leaving clearly faster than the rest."
    where = _segments(len(leaving.segments), "churning segment")
    share = (
        (leaving.value_at_risk or 0) / loss if loss else (leaving.expected_leavers or 0) / leavers
    )
    holds = "holds" if len(leaving.segments) == 1 else "hold"
    return (
        f"{expected} {where.capitalize()} {holds} {share:.0%} of {'that loss' if loss else 'them'}."
    )
