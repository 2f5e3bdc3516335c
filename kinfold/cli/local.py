"""One analysis from a file to a folder, through the same code as a job."""

import json
from collections.abc import Callable
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from kinfold.analysis import listing
from kinfold.analysis.carried import contact_columns, with_carried
from kinfold.analysis.options import Options
from kinfold.analysis.plan import plan, recognise
from kinfold.analysis.totals import with_totals
from kinfold.cli import screen
from kinfold.report.findings import Findings
from kinfold.report.render import render
from kinfold.tables.importing.read import read_table
from kinfold.tables.inputs import Inputs
from kinfold.tables.schema import Profile, ReadOptions

_READING_ENDS = 0.15


def _carrying_contacts(asked: Options, planned: Options, profile: Profile) -> Options:
    """With the contact columns carried, but for those that the options give another use."""
    taken = set(planned.churn.signals)
    for choice in planned.columns.model_dump(exclude_none=True).values():
        taken.update([choice] if isinstance(choice, str) else choice)
    carry = [name for name in contact_columns(profile) if name not in taken]
    return asked.model_copy(update={"columns": asked.columns.model_copy(update={"carry": carry})})


def analyse_file(
    file: Path,
    products_file: Path | None,
    out: Path,
    reading: ReadOptions,
    options: Options,
    reword: Callable[[str], str],
) -> None:
    with TemporaryDirectory() as scratch, screen.progress_bar() as progress:
        progress("reading", 0)
        table = with_totals(read_table(file, reading, Path(scratch, "table.parquet")))
        products = None
        if products_file:
            catalogue = ReadOptions(kind="products", encoding=reading.encoding)
            products = read_table(products_file, catalogue, Path(scratch, "products.parquet"))
        inputs = Inputs.of(table, products)
        planned = plan(inputs, options)  # refuses before the slow imports
        if "carry" not in options.columns.model_fields_set:
            options = _carrying_contacts(options, planned, recognise(inputs, options).main.profile)

        progress("loading", _READING_ENDS)
        from kinfold.analysis.run import analyse
        from kinfold.cluster.compiling import on_compile

        with on_compile(screen.say_compiling):
            result = analyse(
                inputs,
                options,
                progress=lambda stage, done: progress(
                    stage, _READING_ENDS + done * (1 - _READING_ENDS)
                ),
            )
        columns = result.options.columns
        assigned = with_carried(result.assignments, table, columns)

    calls = listing.whole_call_list(assigned, result.overview, columns.carry)
    summary = result.overview.model_dump(mode="json") | {
        "options": result.options.model_dump(mode="json"),
        "metrics": result.metrics.model_dump(mode="json"),
        "warnings": [notice.model_dump(mode="json") for notice in result.warnings],
        "dataset": table.profile.model_dump(mode="json"),
    }
    findings = Findings(
        overview=result.overview,
        options=result.options,
        metrics=result.metrics,
        pictures=result.pictures,
        warnings=[it.model_copy(update={"detail": reword(it.detail)}) for it in result.warnings],
        made_on=date.today(),
        file_name=file.name,
    )
    outputs = {
        "call-list.csv": listing.to_spreadsheet(calls),
        "assignments.csv": listing.to_csv(listing.labelled(result.assignments, result.overview)),
        "segments.json": json.dumps(summary, indent=2, ensure_ascii=False).encode(),
        "report.html": render(findings),
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, content in outputs.items():
        (out / name).write_bytes(content)
    screen.show_overview(
        result.overview, result.options.churn, [notice.detail for notice in findings.warnings]
    )
    screen.say(f"Wrote {', '.join(outputs)} to {out}")
