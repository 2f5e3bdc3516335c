"""What a result comes to, in the same words and order on the page and at the terminal."""

from kinfold.analysis.results import Overview, Segment

_ORDER = ("churn", "neutral", "stable", "unknown")
_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _segments(count: int, kind: str = "segment") -> str:
    """Small counts are words, which leaves the figures that matter to stand out."""
    figure, noun = counted(count, kind).split(" ", 1)
    return f"{_WORDS[count - 1] if count <= len(_WORDS) else figure} {noun}"


def amount(value: float) -> str:
    """Money, in the file's own currency, which is not known."""
    return f"{value:,.2f}" if 0 < abs(value) < 10 else f"{value:,.0f}"


def ranked(overview: Overview) -> list[Segment]:
    """From the fastest leaving down; without verdicts, from the largest."""

    def place(segment: Segment) -> tuple[int, float]:
        measure = segment.share if segment.verdict == "unknown" else segment.churn.rate or 0
        return _ORDER.index(segment.verdict), -measure

    return sorted(overview.segments, key=place)


def headline(overview: Overview) -> str:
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
