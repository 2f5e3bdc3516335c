"""The API's child that reads uploads. It answers each pickled order with a table or an error."""

import logging
import os
import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kinfold import logs
from kinfold.analysis.totals import with_totals
from kinfold.errors import KinfoldError
from kinfold.tables.importing.append import append_file
from kinfold.tables.importing.read import read_table
from kinfold.tables.schema import ReadOptions
from kinfold.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    upload: Path
    options: ReadOptions
    appended_to: Table | None


def _answer(order: Order) -> Table | Exception:
    file = order.upload, order.options, order.upload.with_name("table.parquet")
    try:
        stored = order.appended_to
        return with_totals(append_file(stored, *file) if stored else read_table(*file))
    except (KinfoldError, OSError) as error:
        return error
    except BaseException as error:  # a polars panic is no Exception, and cannot be pickled
        log.error("reading raised", exc_info=error)
        return RuntimeError(str(error))


def main() -> None:
    # Keeps whatever a library prints out of the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    logs.configure("ERROR")
    sys.setswitchinterval(0.0005)  # polars' many short calls must not wait for the decoding
    with suppress(EOFError, BrokenPipeError), answers:  # the API is gone
        while True:
            order, tags = pickle.load(sys.stdin.buffer)
            with logs.tagged(**tags):
                pickle.dump(_answer(order), answers)
            answers.flush()
