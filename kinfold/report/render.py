"""Findings as one HTML file that loads nothing and runs nothing."""

from base64 import b64encode
from datetime import date
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kinfold.analysis.describe.wording import percent, sentence
from kinfold.report import answer, charts
from kinfold.report.findings import Findings

_MOST_LINES = 8  # in one chart


@cache
def _stylesheet() -> str:
    return (files("kinfold.report") / "templates" / "report.css").read_text("utf-8")


def style_source() -> str:
    """How a Content-Security-Policy allows the report's one stylesheet."""
    return f"'sha256-{b64encode(sha256(_stylesheet().encode()).digest()).decode()}'"


def policy() -> str:
    return (
        f"default-src 'none'; style-src {style_source()}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def _rate(share: float) -> str:
    """Small rates keep a decimal: 1.4% and 0.6% are not the same."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else percent(share)


def _day(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("kinfold.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "amount": answer.amount,
        "brief": answer.brief,
        "counted": answer.counted,
        "counted_in_all": answer.counted_in_all,
        "day": _day,
        "decimals": "{:.2f}".format,
        "labelled": lambda ticks, how: [(it, templates.filters[how](it)) for it in ticks],
        "percent": percent,
        "rate": _rate,
        "sentence": sentence,
        "thousands": "{:,.0f}".format,
        "times": "{:.1f}×".format,
    }
    return templates


def render(findings: Findings) -> bytes:
    page = _templates().get_template("report.html")
    html = page.render(
        found=findings,
        segments=list(findings.segments.values()),
        headline=answer.headline(findings.overview, findings.options.churn),
        row_numbers=answer.ROW_NUMBERS,
        most_lines=_MOST_LINES,
        marks=charts.marks(findings.segments.values()),
        charts=charts,
        policy=policy(),
        stylesheet=Markup(_stylesheet()),
    )
    # A file's name need not be valid Unicode.
    return html.encode(errors="replace")
