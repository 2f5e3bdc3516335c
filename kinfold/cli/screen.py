"""Results for a person at a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.padding import Padding
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from kinfold.analysis.options import ChurnOptions
from kinfold.analysis.results import Overview, Segment
from kinfold.report.answer import amount, counted_in_all, headline, ranked
from kinfold.tables.schema import Totals

_STYLES = {"churn": "bold red", "stable": "bold green", "neutral": "bold", "unknown": "bold"}


@cache
def _aside() -> Console:
    return Console(stderr=True)


def _plain(text: str, style: str = "") -> Text:
    """Cells reach the screen as text, never as markup or escape sequences."""
    return Text("".join(char if char.isprintable() else " " for char in text), style)


def say(text: str) -> None:
    Console().print(_plain(text), soft_wrap=True)


@cache
def say_compiling() -> None:
    _aside().print("Compiling for this machine. This happens once after installing.")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yields `progress(stage, share done)`. The bar goes to standard error, if that is a screen."""
    columns = TextColumn("{task.description:<28}"), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=_aside(),
        transient=True,
        disable=not _aside().is_terminal,
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


def _figures(segment: Segment) -> str:
    parts = [f"{segment.size:,} customers ({segment.share:.0%})", f"{segment.active:,} active"]
    churn = segment.churn
    if churn.rate is not None and churn.low is not None and churn.high is not None:
        measure = "warning score" if churn.kind.is_rank else "churn"
        parts.append(f"{measure} {churn.rate:.0%} ({churn.low:.0%} to {churn.high:.0%})")
    if segment.revenue_share is not None:
        parts.append(f"{segment.revenue_share:.0%} of revenue")
    if segment.value_at_risk is not None:
        parts.append(f"{amount(segment.value_at_risk)} at stake")
    return ", ".join(parts)


def show_overview(
    overview: Overview, churn: ChurnOptions, notes: list[str], totals: Totals | None = None
) -> None:
    """The answer first, then the segments from the fastest leaving down."""
    console = Console(highlight=False)
    console.print(_plain(headline(overview, churn), "bold"), end="\n\n")
    for segment in ranked(overview):
        verdict = Text(f"{segment.verdict.upper():<8}", _STYLES[segment.verdict])
        console.print(verdict + _plain(f"{segment.key}  {segment.name}", "bold"))
        lines = [_figures(segment), *(f"- {trait.text}" for trait in segment.traits)]
        if segment.offers:
            lines.append(f"Offer: {'; '.join(offer.name for offer in segment.offers)}")
        for line in lines:
            console.print(Padding(_plain(line), (0, 0, 0, 8), expand=False))
        console.print()
    if totals:
        console.print(_plain(counted_in_all(totals)))
    for note in notes:
        console.print(_plain(f"Note: {note}", "yellow"))
