"""Running analyses on frames, the way the service does on uploads."""

import io
import json
from datetime import date
from itertools import count

import polars as pl

from kinfold.analysis.arrange import arrange
from kinfold.analysis.options import Options
from kinfold.analysis.run import analyse
from kinfold.analysis.saved.archive import load_model, save_model
from kinfold.analysis.series.comparison import EarlierRun
from kinfold.analysis.series.series import Series
from kinfold.tables.importing.read import read_table
from kinfold.tables.inputs import Inputs
from kinfold.tables.schema import ReadOptions


class Jobs:
    def __init__(self, folder):
        self._paths = (folder / str(number) for number in count())
        self._tables = {}

    def table(self, source, **overrides):
        if isinstance(source, pl.DataFrame):
            source.write_csv(path := next(self._paths))
            source = path
        return read_table(source, ReadOptions(**overrides), next(self._paths))

    def run(self, source, *related, previous=None, products=None, **options):
        """A `kind` other than subscriptions is that of the upload."""
        kind = options.pop("kind", None) if options.get("kind") != "subscriptions" else None
        inputs = Inputs.of(
            self.table(source, kind=kind),
            None if products is None else self.table(products),
            list(map(self.table, related)),
        )
        inputs = inputs.in_order(arrange(inputs, Options(**options), previous and previous.options))
        return self._analyse(inputs, options, Series(previous and reopened(previous.model)))

    def series(self, sources, *, each=None, after=()):
        """The results of one series' runs, which follow the results `after`.

        A tuple among the sources is a table and its related ones.
        """
        results = list(after)
        for number, source in enumerate(sources):
            runs = [self.as_earlier(result) for result in reversed(results)]
            series = Series(reopened(results[-1].model) if results else None, runs)
            options = each[number] if each else {}
            main, *related = map(self.table, source if isinstance(source, tuple) else [source])
            results.append(self._analyse(Inputs.of(main, None, related), options, series))
        return results[len(after) :]

    def _analyse(self, inputs, options, series):
        """Every result must also survive strict JSON."""
        result = analyse(inputs, Options(**options), series)
        for part in (result.overview, result.metrics, result.pictures):
            json.dumps(part.model_dump(), allow_nan=False, default=str)
        self._tables[id(result)] = inputs.main
        return result

    def as_earlier(self, result):
        assignments = result.assignments.cast({"segment": pl.String})
        return EarlierRun(
            "job_earlier",
            result.options,
            result.overview,
            result.metrics,
            date.today(),
            lambda: assignments,
            lambda: self._tables[id(result)],
        )


def saved(model):
    save_model(model, file := io.BytesIO())
    return file.getvalue()


def reopened(model):
    return load_model(io.BytesIO(saved(model)))


def codes(result):
    return {notice.code: notice for notice in result.warnings}


def verdicts(result):
    return {segment.verdict for segment in result.overview.segments}


def shuffled(frame, seed=0):
    return frame.sample(fraction=1, shuffle=True, seed=seed)
