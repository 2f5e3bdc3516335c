"""Columns that pass from the file to the call list, and that no analysis sees."""

import re

import polars as pl

from kinfold.tables.prepare.customers import row_numbers
from kinfold.tables.roles import names
from kinfold.tables.roles.table import PERSONAL
from kinfold.tables.schema import MAX_CARRIED, Column, ColumnChoices, Profile
from kinfold.tables.table import Table, match_name
from kinfold.tables.values.cells import blank_categories, text
from kinfold.tables.values.typed import load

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
    if column.role != "ignored" or names.mentions(column.name, _NO_WAY_TO_REACH):
        return False
    return column.reason == PERSONAL or names.mentions(column.name, _CONTACT_WORDS)


def present_in(table: Table, carry: list[str]) -> list[str]:
    """Those of a fit's carried columns that another table has, as it spells them."""
    own = [column.name for column in table.profile.columns]
    return [found for name in carry if (found := match_name(name, own))]


def with_carried(assignments: pl.DataFrame, table: Table, columns: ColumnChoices) -> pl.DataFrame:
    """With `CARRIED`, if anything is: each customer's latest cell that is not blank."""
    if not columns.carry:
        return assignments
    rows = table.profile.rows
    ids = text(table.cells(columns.customer_id)) if columns.customer_id else row_numbers(rows)
    # By number, so that no user's name is a pattern to polars.
    cells = {
        str(number): blank_categories(text(table.cells(name)))
        for number, name in enumerate(columns.carry)
    }
    found = pl.DataFrame({"customer_id": ids, **cells})
    if rows > assignments.height:
        if dated := present_in(table, [it for it in (columns.date, columns.start) if it]):
            found = found.with_columns(day=load(table, dated[0])).sort("day", maintain_order=True)
        found = found.group_by("customer_id").agg(pl.col(*cells).last(ignore_nulls=True))
    theirs = assignments.select("customer_id").join(
        found, on="customer_id", how="left", maintain_order="left"
    )
    return assignments.hstack(theirs.select(pl.concat_list(*cells).alias(CARRIED)))
