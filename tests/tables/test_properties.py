import contextlib
import csv
import gzip
import random
from datetime import date

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kinfold.errors import KinfoldError
from kinfold.tables.values.numbers import numbers, parse_number
from tests.tables.files import (
    TABLE,
    as_csv,
    as_json,
    as_json_lines,
    as_parquet,
    as_xlsx,
    content,
    customers,
    purchases,
)
from tests.tables.test_exports import WOOCOMMERCE_ITEMS, shopify

MARKS = [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\xa0", ",")]
SIGNS = ["-{}", "({})", "{}-"]
MONEY = ["{}", "${}", "{} €", "EUR {}"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d %b %Y", "%m/%d/%y 13:05"]
ANSWERS = [("Yes", "No"), ("TRUE", "FALSE"), ("VRAI", "FAUX"), ("ja", "nein")]
CITIES = ["Zürich", "São Paulo", 'The "Hub"', "Köln; Süd", "Paris, TX", "Besançon"]

rows = st.lists(
    st.tuples(
        st.sampled_from(CITIES),
        st.none() | st.dates(date(1990, 1, 1), date(2040, 1, 1)),
        st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        st.booleans(),
    ),
    max_size=20,
)


@st.composite
def writers(draw):
    dialect = {
        "delimiter": draw(st.sampled_from(",;\t|")),
        "lineterminator": draw(st.sampled_from(["\n", "\r\n", "\r"])),
        "quoting": draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    }
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    title = draw(st.sampled_from([[], [["Customers, 2024"], []]]))

    def delimited(table):
        return as_csv([*title, *table], **dialect).encode(encoding)

    write = draw(st.sampled_from([delimited] * 4 + [as_json, as_json_lines]))
    return (
        (lambda table: gzip.compress(delimited(table))) if draw(st.integers(0, 5)) == 5 else write
    )


def in_locale(table, marks, sign, money, day_format, answers):
    def number(value):
        digits = f"{abs(value):,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
        return (sign if value < 0 else "{}").format(money.format(digits))

    return [["customer_id", "city", "joined", "balance", "churn"]] + [
        [
            f"{i:03}",
            city,
            day and day.strftime(day_format),
            None if balance is None else number(balance),
            answers[not left],
        ]
        for i, (city, day, balance, left) in enumerate(table)
    ]


def check_round_trip(read, table, write, locale):
    # Two rows make each column vary, and show the order of day and month.
    table = [
        (CITIES[0], date(2020, 1, 31), 1.5, True),
        (CITIES[1], date(2021, 5, 6), 2, False),
        *table,
    ]
    assert content(read(write(in_locale(table, *locale)))) == (
        [f"{i:03}" for i in range(len(table))],
        [row[:3] for row in table],
        [row[3] for row in table],
    )


LOCALE = (MARKS, SIGNS, MONEY, DATES, ANSWERS)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows, writers(), st.tuples(*map(st.sampled_from, LOCALE)))
def test_a_table_in_any_locale_reads_back_the_same(read, table, write, locale):
    check_round_trip(read, table, write, locale)


@pytest.mark.parametrize("write", [as_xlsx, as_parquet])
@pytest.mark.parametrize("seed", range(2))
def test_so_does_one_typed_as_text_into_a_binary_format(read, write, seed):
    rng = random.Random(seed)
    table = [(city, date(2022, 3, 4), rng.randint(-(10**7), 10**7) / 100, True) for city in CITIES]
    check_round_trip(read, table, write, [rng.choice(options) for options in LOCALE])


@given(st.lists(st.text("0123456789.,-+ $€(e'", max_size=9), min_size=1), st.sampled_from(".,"))
def test_numbers_in_bulk_equal_numbers_one_by_one(written, decimal):
    written = [*written, "1,234.5", "1.234,5", "-$7", "12 €"] * 200
    expected = [parse_number(value, decimal) for value in written]
    assert numbers(pl.Series(written), decimal).to_list() == expected


SEEDS = {
    "csv": (as_csv(TABLE).encode(), 60),
    "utf-16": (as_csv(TABLE, delimiter=";").encode("utf-16"), 20),
    "shopify": ("\n".join(shopify().splitlines()[:9]).encode(), 30),
    "woocommerce": ("\n".join(WOOCOMMERCE_ITEMS.splitlines()[:9]).encode(), 40),
    "json": (as_json(TABLE[:6]).encode(), 60),
    "gzip": (gzip.compress(as_csv(TABLE).encode(), mtime=0), 30),
    "xlsx": (as_xlsx(TABLE), 4),
    "parquet": (as_parquet(TABLE), 4),
}
INSERTS = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"-",
    b"9" * 30,
    b"e999",
    b"[",
    b"{",
    b"\\ud800",
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 0, 1, 1, 8, 60, len(data)])
        data[start:end] = rng.choice([b"", rng.randbytes(1), data[start:end] * 2, *INSERTS])
    return bytes(data)


@pytest.mark.parametrize("name", SEEDS)
def test_mutated_bytes_are_read_or_refused_with_a_message(read, name):
    data, runs = SEEDS[name]
    rng, read_whole = random.Random(name), 0
    for content_ in [data, *(mutated(data, rng) for _ in range(runs))]:
        with contextlib.suppress(KinfoldError):
            table = read(content_)
            found = (customers if table.profile.kind == "features" else purchases)(table)
            assert found.ids.n_unique() == len(found.ids) > 0
            read_whole += 1
    assert 0 < read_whole <= runs
