"""Columns that pass from the file to the call list, and that no analysis sees."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from kinfold.analysis.options import Options
from kinfold.tables.inputs import Inputs
from kinfold.tables.prepare.customers import row_numbers
from kinfold.tables.prepare.identity import people, row_ids
from kinfold.tables.prepare.log_source import StoredLog
from kinfold.tables.related.keys import other_ids, rows_among
from kinfold.tables.related.link import Link
from kinfold.tables.roles import names
from kinfold.tables.roles.table import PERSONAL
from kinfold.tables.schema import MAX_CARRIED, Column, ColumnChoices, Profile
from kinfold.tables.table import Table, match_name
from kinfold.tables.values.cells import blank_categories, text
from kinfold.tables.values.coded import BLANK

CARRIED = "carried"  # beside the assignments: each customer's cells, in the order of `carry`

_CONTACT_WORDS = re.compile(
    rf"{names.PERSONAL_WORDS.pattern}|^(tel|cell|contact)$|氏名|名前|姓名|電話|电话|メール|邮箱"
)
_OWNER_WORDS = re.compile(
    r"^((account|customer|contact|company|record) )?owner( name)?$"
    r"|^(account (manager|executive)|sales ?rep(resentative)?|csm)( name)?$"
)
_NO_WAY_TO_REACH = re.compile(r"\b(ssn|iban|ip|url|website)\b")


def contact_columns(profile: Profile) -> list[str]:
    """Those that say who a customer is, how to reach them, or who looks after them."""
    found = [it.name for it in profile.columns if it.missing < profile.rows and _is_contact(it)]
    return found[:MAX_CARRIED]


def _is_contact(column: Column) -> bool:
    is_words = column.role in ("feature", "ignored") and column.type in ("category", "text")
    if is_words and names.mentions(column.name, _OWNER_WORDS):
        return True
    if column.role not in ("ignored", "guest_id") or names.mentions(column.name, _NO_WAY_TO_REACH):
        return False
    return column.reason == PERSONAL or names.mentions(column.name, _CONTACT_WORDS)


def carrying_contacts(asked: Options, planned: Options, inputs: Inputs) -> Options:
    """With the contact columns carried, but for those that the options give another use.

    The names and addresses in a table of tickets may be the staff's.
    """
    taken = set(planned.churn.signals)
    for choice in planned.columns.model_dump(exclude_none=True, exclude={"without"}).values():
        taken.update([choice] if isinstance(choice, str) else choice)
    carry = [name for name in contact_columns(inputs.main.profile) if name not in taken]
    for table, link in zip(inputs.related, planned.related, strict=False):
        if link.kind == "attributes":
            had = [*inputs.main.column_names, *carry, *taken]
            carry += [it for it in contact_columns(table.profile) if not match_name(it, had)]
    columns = asked.columns.model_copy(update={"carry": carry[:MAX_CARRIED]})
    return asked.model_copy(update={"columns": columns})


def present_in(table: Table, carry: list[str], related: Sequence[Table] = ()) -> list[str]:
    """Those of a fit's carried columns that other tables have, as they spell them."""
    own = list(dict.fromkeys(name for it in (table, *related) for name in it.column_names))
    return [found for name in carry if (found := match_name(name, own))]


def with_carried(
    assignments: pl.DataFrame,
    table: Table,
    columns: ColumnChoices,
    related: Iterable[tuple[Table, Link]] = (),
) -> pl.DataFrame:
    """With `CARRIED`, if anything is. A column comes from the first table that has it."""
    if not columns.carry:
        return assignments
    ids = assignments["customer_id"]
    dated = present_in(table, [it for it in (columns.date, columns.start) if it])
    own = row_ids(table, columns) if columns.customer_id else row_numbers(table.profile.rows)
    found = _latest(table, own, next(iter(dated), None), columns.carry, ids)
    for other, link in related:
        if wanted := [name for name in columns.carry if name not in found]:
            assert columns.customer_id and link.customer_id and link.matches
            keys = other_ids(table, columns.customer_id, link.matches, ids)
            found |= _latest(other, other.cells(link.customer_id), link.date, wanted, keys)
    # By number, so that no user's name is a pattern to polars.
    cells = pl.DataFrame({str(number): found[name] for number, name in enumerate(columns.carry)})
    return assignments.hstack(cells.select(pl.concat_list(pl.all()).alias(CARRIED)))


def _latest(
    table: Table, whose: pl.Series, date: str | None, carry: list[str], ids: pl.Series
) -> dict[str, pl.Series]:
    """Of the columns that the table has, each customer's latest cell that is not blank."""
    if not (carry := [name for name in carry if name in table.column_names]):
        return {}
    owners = people(whose)
    rows = np.arange(table.profile.rows)
    if date and len(rows) > len(owners.texts):
        rows = np.argsort(StoredLog(table).days(date), kind="stable")
    places, found = rows_among(ids, owners.texts), {}
    for name in carry:
        cells = blank_categories(text(table.cells(name)))
        filled = rows[cells.is_not_null().to_numpy()[rows]]
        latest = np.full(len(owners.texts) + 1, BLANK)
        latest[owners.codes[filled]] = filled
        latest[BLANK] = BLANK
        found[name] = cells.extend_constant(None, 1).gather(latest[places])
    return found
