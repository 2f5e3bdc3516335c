"""Running analyses on frames, the way the service does on uploads."""

import io
import json
from itertools import count

import polars as pl

from kinfold.analysis.options import Options
from kinfold.analysis.run import analyse
from kinfold.analysis.saved.archive import load_model, save_model
from kinfold.analysis.series.series import Series
from kinfold.tables.importing.read import read_table
from kinfold.tables.inputs import Inputs
from kinfold.tables.schema import ReadOptions


class Jobs:
    def __init__(self, folder):
        self._paths = (folder / str(number) for number in count())

    def table(self, source, **overrides):
        if isinstance(source, pl.DataFrame):
            source.write_csv(path := next(self._paths))
            source = path
        return read_table(source, ReadOptions(**overrides), next(self._paths))

    def run(self, source, *, previous=None, products=None, kind=None, **options):
        """Every result must also survive strict JSON."""
        table = self.table(source, kind=kind)
        products = None if products is None else self.table(products)
        series = Series(previous and reopened(previous.model))
        result = analyse(Inputs.of(table, products), Options(**options), series)
        for part in (result.overview, result.metrics, result.pictures):
            json.dumps(part.model_dump(), allow_nan=False, default=str)
        return result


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
