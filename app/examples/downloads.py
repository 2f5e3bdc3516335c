"""Examples of the CSV files, written by the code that writes the real ones."""

import polars as pl

from kinfold.analysis import listing
from kinfold.analysis.assignments import FIELDS
from kinfold.analysis.carried import CARRIED
from kinfold.analysis.results import Overview

from . import analysis

_OVERVIEW = Overview.model_validate(analysis.BY_SCHEMA["Overview"])
_ROW = pl.DataFrame(
    [analysis.ASSIGNMENT | {CARRIED: ["Zoë Müller", "+1 555 0100"]}],
    {field.name: field.dtype for field in FIELDS} | {CARRIED: pl.List(pl.String)},
)

ASSIGNMENTS = listing.to_csv(listing.labelled(_ROW, _OVERVIEW)).decode()
_CALLS = listing.call_list(_ROW, _OVERVIEW, ["name", "phone"])
CALL_LIST = listing.to_spreadsheet(_CALLS).decode("utf-8-sig")
MEMBERS = listing.to_spreadsheet(_CALLS.with_columns(group=pl.lit("treated"))).decode("utf-8-sig")
TRANSITIONS = listing.to_csv(pl.DataFrame([analysis.MOVER])).decode()
