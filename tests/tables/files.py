"""Small files in every format, and what the reader makes of them."""

import csv
import io
import json
from contextlib import contextmanager
from datetime import date, timedelta

import polars as pl
import pytest
import xlsxwriter

from kinfold.errors import InvalidInput
from kinfold.tables.prepare.customers import prepare_customers
from kinfold.tables.prepare.purchases import prepare_purchases
from kinfold.tables.roles.resolve import resolve_columns
from kinfold.tables.schema import ColumnChoices
from kinfold.tables.values.dates import to_date

HEADER = ["customer_id", "city", "joined", "visits", "balance", "autopay", "churn"]
ROWS = [
    [
        f"C{100 + i}",
        ["Zürich", "São Paulo", "Köln, Süd"][i % 3],
        date(2023, 1, 5) + timedelta(17 * i),
        i * 7 % 11,
        round(i * 311.17 - 900.5, 2),
        i % 2 == 0,
        "Yes" if i % 4 == 0 else "No",
    ]
    for i in range(24)
]
TABLE = [HEADER, *ROWS]


def as_csv(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return file.getvalue()


def as_records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_json(rows, **options):
    return json.dumps(as_records(rows), default=str, **options)


def as_json_lines(rows):
    return "".join(json.dumps(record, default=str) + "\n" for record in as_records(rows))


def as_parquet(rows):
    file = io.BytesIO()
    pl.DataFrame(as_records(rows), infer_schema_length=None).write_parquet(file)
    return file.getvalue()


def as_xlsx(rows=None, **sheets):
    file = io.BytesIO()
    options = {"default_date_format": "dd/mm/yy", "in_memory": True}
    with xlsxwriter.Workbook(file, options) as workbook:
        for name, sheet_rows in (sheets or {"Data": rows}).items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(sheet_rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def with_column(name, values, **dialect):
    """A CSV of customers with these values in one column."""
    rows = [[f"C{i}", i % 3, value] for i, value in enumerate(values)]
    return as_csv([["customer_id", "visits", name], *rows], **dialect)


def customers(table, positive=None, **choices):
    return prepare_customers(table, *resolve_columns(table, ColumnChoices(**choices), positive))


def purchases(table, products=None, **choices):
    columns, _ = resolve_columns(table, ColumnChoices(**choices), None, products)
    return prepare_purchases(table, columns, products)


def feature(table, name):
    return customers(table).features.get_column(name).to_list()


def content(table):
    """All that an analysis would see of a feature table."""
    found = customers(table)
    return found.ids.to_list(), found.features.rows(), found.churned.to_list()


def bought(found):
    """Each line of a log as (customer, day, amount, is_purchase, path)."""
    lines = found.lines
    return [
        (
            found.ids[int(lines.customer[i])],
            str(None if lines.day is None else to_date(int(lines.day[i]))),
            0 if lines.amount is None else round(lines.amount[i].item(), 2),
            lines.is_purchase[i].item(),
            None if found.paths is None else found.paths.row(int(lines.product[i])),
        )
        for i in range(len(lines))
    ]


def roles(table):
    return {c.name: c.role for c in table.profile.columns if c.role != "ignored"}


def lines_by_code(notices):
    return {notice.code: notice.lines for notice in notices}


@contextmanager
def refused(code, *phrases):
    with pytest.raises(InvalidInput) as caught:
        yield caught
    assert caught.value.code == code, caught.value.detail
    for phrase in phrases:
        assert phrase in caught.value.detail
