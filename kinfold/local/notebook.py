"""`kinfold.analyse`, for notebooks and scripts."""

import os
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from warnings import warn

import numpy as np
from pydantic import TypeAdapter, ValidationError

from kinfold.analysis import listing
from kinfold.analysis.options import Options
from kinfold.analysis.results import Metrics, Segment
from kinfold.analysis.run import analyse as run_analysis
from kinfold.analysis.scoring import arrange_scored, score_table
from kinfold.errors import InvalidInput
from kinfold.local.frames import Data, Form, as_file, empty_table, is_empty
from kinfold.local.run import Finished, NamedFile, finish, prepare, read_files
from kinfold.notices import Notice
from kinfold.report.answer import headline
from kinfold.report.render import render
from kinfold.tables.prepare.readers import id_column
from kinfold.tables.schema import ReadOptions


class Analysis:
    """Segments, risks and reasons. In Jupyter it shows as the report.

    Attributes
    ----------
    segments : list of Segment
    metrics : Metrics
        How good the segments and the risks are.
    warnings : list of Notice
        What was left out or assumed.
    options : Options
        What was used, inferred choices included.
    """

    def __init__(self, finished: Finished, form: Form, reading: ReadOptions) -> None:
        self._finished, self._form, self._reading = finished, form, reading
        result = finished.result
        self.segments: list[Segment] = result.overview.segments
        self.metrics: Metrics = result.metrics
        self.warnings: list[Notice] = result.warnings
        self.options: Options = result.options

    @cached_property
    def assignments(self) -> Any:
        """A frame with a row for each customer."""
        return self._form.frame(self._finished.assignments())

    def call_list(self, limit: int | None = None) -> Any:
        """A frame of the active customers, those with the most at stake first."""
        return self._form.frame(self._finished.call_list()[:limit])

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as HTML. It is also written to `path`, if that is given."""
        page = render(self._finished.findings())
        if path is not None:
            Path(path).write_bytes(page)
        return page.decode()

    def score(self, data: Data, *related: Data, as_of: date | str | None = None) -> Any:
        """Like `assignments`, for other customers or a later day. Give the same kinds of table."""
        result, given = self._finished.result, (data, *related)
        filled = [data, *(it for it in related if not is_empty(it))]
        day = TypeAdapter[date | None](date | None).validate_python(as_of)
        with TemporaryDirectory() as folder:
            tables = read_files(_files(filled, folder), self._reading, Path(folder))
            for at, frame in enumerate(related, start=1):
                if is_empty(frame):
                    tables.insert(at, empty_table(frame, Path(folder, f"{at}.empty")))
            main, *others = (tables[at] for at in arrange_scored(result.model, tables))
            scores = score_table(result.model, main, day, others)
            form = Form.of(given, main, id_column(main, self.options.columns))
        for notice in scores.warnings:
            warn(notice.detail, stacklevel=2)
        return form.frame(listing.labelled(scores.assignments, result.overview))

    def __repr__(self) -> str:
        lines = [headline(self._finished.result.overview, self.options.churn)]
        lines += [f"{it.key} {it.verdict:<7} {it.size:>9,}  {it.name}" for it in self.segments]
        return "\n".join(lines + [f"Note: {it.detail}" for it in self.warnings])

    def _repr_html_(self) -> str:
        """In a frame of its own, so that the report's styles and the notebook's stay apart."""
        style = "width: 100%; height: 48rem; border: 0; resize: vertical"
        page = escape(self.report())
        return f'<iframe title="kinfold report" sandbox style="{style}" srcdoc="{page}"></iframe>'


def analyse(data: Data, *related: Data, products: Data = None, **options: Any) -> Analysis:
    """Segment customers and forecast who leaves, with no server.

    Parameters
    ----------
    data, *related : pandas or polars DataFrame, or path
        Customers, subscriptions or purchases, and any related tables, in any order.
    products : DataFrame or path, optional
        A log's product hierarchy.
    **options
        A job's, such as `n_segments=6` or `churn={"horizon_days": 60}`, and an upload's, such as
        `date_format`.
    """
    reading, asked = _sorted_options(options)
    given = (data, *related)
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        catalogue = None if products is None else as_file(products, scratch / "products").path
        inputs, asked = prepare(_files(given, folder), catalogue, reading, asked, scratch)
        finished = finish(inputs, run_analysis(inputs, asked))
        form = Form.of(given, inputs.main, finished.result.options.columns.customer_id)
    return Analysis(finished, form, reading.model_copy(update={"kind": None}))


def _files(given: Sequence[Data], folder: str) -> list[NamedFile]:
    return [as_file(it, Path(folder, str(at))) for at, it in enumerate(given)]


def _sorted_options(options: dict[str, Any]) -> tuple[ReadOptions, Options]:
    options = {
        name: it.item() if isinstance(it, np.generic) else it for name, it in options.items()
    }
    of_files = {name: it for name, it in options.items() if name in ReadOptions.model_fields}
    try:
        return ReadOptions(**of_files), Options(
            **{n: options[n] for n in options.keys() - of_files}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        name, cause = ".".join(map(str, fault["loc"])), fault["msg"]
        if fault["type"] == "extra_forbidden":
            cause = 'No such option. Some go inside another, as in columns={"churn": "left"}'
        raise InvalidInput("invalid_option", f"`{name}`: {cause}.") from error
