import csv
import gzip
import io
import json
import uuid
import zipfile
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest

from kinfold.tables.formats import delimited, json_records
from kinfold.tables.importing import spool
from kinfold.tables.values.typed import load
from tests.tables.files import (
    HEADER,
    ROWS,
    TABLE,
    as_csv,
    as_json,
    as_json_lines,
    as_parquet,
    as_records,
    as_xlsx,
    content,
    customers,
    feature,
    refused,
    with_column,
)

CLEAN = as_csv(TABLE)
EXPECTED = (
    [row[0] for row in ROWS],
    [tuple(row[1:6]) for row in ROWS],
    [row[6] == "Yes" for row in ROWS],
)


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


TWINS = {
    "csv": CLEAN,
    "tsv": as_csv(TABLE, delimiter="\t"),
    "semicolons": as_csv(TABLE, delimiter=";"),
    "pipes": as_csv(TABLE, delimiter="|"),
    "all quoted": as_csv(TABLE, quoting=csv.QUOTE_ALL),
    "spaces after commas": as_csv(TABLE, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 5),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "json": as_json(TABLE),
    "indented json": as_json(TABLE, indent=2, ensure_ascii=False),
    "wrapped json": json.dumps({"total": 24, "data": as_records(TABLE)}, default=str),
    "json lines": as_json_lines(TABLE),
    "parquet": as_parquet(TABLE),
    "xlsx": as_xlsx(TABLE),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped json": gzip.compress(as_json(TABLE).encode()),
    "zip": zipped(export=CLEAN),
}


@pytest.mark.parametrize("name", TWINS)
def test_every_format_gives_the_same_customers(read, name):
    assert content(read(TWINS[name])) == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "echoed"),
    [("utf-8", "utf-8"), ("utf-8-sig", "utf-8"), ("utf-16", "utf-16"), ("cp1252", "cp1252")],
)
def test_usual_encodings_are_read_and_echoed(read, encoding, echoed):
    table = read(CLEAN.encode(encoding))
    assert content(table) == EXPECTED
    assert table.profile.reading.encoding == echoed


@pytest.mark.parametrize("repeat", [1, 120])
def test_signs_among_figures_do_not_hide_utf_8(read, repeat):
    table = read(with_column("spend", ["(12.00)", "3.5\xa0€", "−4"] * repeat, delimiter=";"))
    assert table.profile.reading.encoding == "utf-8"


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("gb18030", ["北京市朝阳区", "上海市浦东新区"]),
        ("shift_jis", ["東京都渋谷区", "おおさか市"]),
        ("cp1251", ["Нижний Новгород", "Санкт-Петербург"]),
        ("cp949", ["서울특별시", "부산광역시"]),
    ],
)
def test_other_encodings_are_given(read, encoding, cities):
    data = with_column("city", cities * 10).encode(encoding)
    assert feature(read(data, encoding=encoding), "city") == cities * 10
    with refused("encoding_needed", "`encoding`"):
        read(data, encoding="utf-8")


@pytest.mark.parametrize("lines", [10, 600])
@pytest.mark.parametrize("prefix", ["", "C", "cus_"])
@pytest.mark.parametrize("amount", ["£{}.55", "€{}.55", "{},55 €", "{},55\xa0€"])
def test_a_windows_1252_log_of_figures_keeps_its_amounts(read, amount, prefix, lines):
    rows = (f"{prefix}{n % 7};2026-03-{n % 28 + 1:02};{amount.format(n)}" for n in range(lines))
    table = read("\r\n".join(["customer_id;date;amount", *rows]).encode("cp1252"))
    assert table.profile.reading.encoding == "cp1252"
    assert load(table, "amount").to_list() == pytest.approx([n + 0.55 for n in range(lines)])


@pytest.mark.parametrize("city", ["München", "Besançon", "Málaga", "São Paulo", "Växjö", "O’Brien"])
def test_a_lone_western_name_keeps_its_letters(read, city):
    assert (
        feature(read(with_column("city", [city, "York"] * 5).encode("cp1252")), "city")[0] == city
    )


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("gb18030", ["北京市朝阳区", "上海市浦东新区"]),
        ("shift_jis", ["東京都渋谷区", "おおさか市"]),
        ("cp949", ["서울특별시", "부산광역시"]),
        ("cp1251", ["Москва", "Тверь"]),
    ],
)
def test_other_scripts_are_found_among_many_codes(read, encoding, cities):
    rows = [[f"cus_{uuid.UUID(int=i * 7**40).hex}", cities[i % 2]] for i in range(200)]
    assert feature(read(as_csv([["id", "city"], *rows]).encode(encoding)), "city") == cities * 100


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_may_come_late(read, encoding):
    cities = ["Leeds", "Bristol"] * 20_000 + ["Besançon"]
    rows = [["customer_id", "city"], *enumerate(cities)]
    assert feature(read(as_csv(rows).encode(encoding)), "city") == cities


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "empty_file"),
        (b"\xef\xbb\xbf", "empty_file"),
        (b" \n\n", "empty_file"),
        (b"id,age\n", "no_rows"),
        (b"[]", "no_rows"),
        (b"id\n1\n2\n", "one_column"),
        (bytes(range(256)) * 8, "binary_file"),
        (b"\0" * 4096, "binary_file"),
        (b"%PDF-1.7\n1 0 obj\n", "binary_file"),
        (b"<!DOCTYPE html><p>Sign in, please</p>", "unsupported_format"),
        (zipped(a=CLEAN, b=CLEAN), "unsupported_format"),
        (gzip.compress(CLEAN.encode())[:-20], "unreadable_file"),
        (gzip.compress(gzip.compress(CLEAN.encode())), "nested_archive"),
        (as_parquet(TABLE)[:-20], "unreadable_file"),
        (as_json(TABLE)[:-1].encode(), "invalid_json"),
        (b"// export\n" + as_json(TABLE).encode(), "invalid_json"),
        (b"[[1, 2], [3, 4]]", "invalid_json"),
        (as_csv(ROWS).encode(), "no_header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_and_leaves_nothing(read, tmp_path, data, code):
    with refused(code):
        read(data)
    assert [path.name for path in tmp_path.iterdir()] == ["upload [0]"]


@pytest.mark.parametrize(
    ("option", "code"),
    [
        ({"encoding": "klingon"}, "unknown_encoding"),
        ({"encoding": "base64"}, "unknown_encoding"),
        ({"encoding": "ascii"}, "encoding_needed"),
        ({"delimiter": '"'}, "invalid_delimiter"),
        ({"delimiter": "§"}, "invalid_delimiter"),
        ({"header_row": 10**30}, "invalid_header_row"),
        ({"date_format": "%Q"}, "invalid_date_format"),
        ({"date_format": "soon"}, "invalid_date_format"),
    ],
)
def test_wrong_overrides_are_named(read, option, code):
    with refused(code):
        read(CLEAN, **option)


def test_broken_json_is_refused_by_its_line(read):
    with refused("invalid_json", "Line 3"):
        read('{"id": 1, "a": 2}\n{"id": 2, "a": 2}\n{"id": 3 "a": 2}\n{"id": 4, "a": 2}\n')


def test_nested_json_becomes_dotted_columns(read):
    records = [{"id": i, "plan": {"seats": i % 2}, "tags": ["a", "b"][: i % 3]} for i in range(6)]
    found = customers(read(json.dumps(records))).features
    assert found["plan.seats"].to_list() == [0, 1] * 3
    assert found["tags"].to_list() == [None, "a", "a, b"] * 2


def test_half_an_emoji_in_json_is_replaced(read):
    assert feature(read(as_json([["id", "a"], [1, "x\ud83d"], [2, "y"]])), "a") == ["x?", "y"]


def test_parquet_types_read_as_their_text_would(read):
    file = io.BytesIO()
    pl.DataFrame(
        {
            "customer_id": [17850.0, 17851.0],
            "rate": pl.Series([0.1, 0.7], dtype=pl.Float32),
            "fee": [Decimal("1.250"), Decimal("2.500")],
            "seen": [datetime(2024, 1, 2, 23, 59), datetime(2024, 3, 4)],
            "plan": [{"tier": "a"}, {"tier": "b"}],
        }
    ).write_parquet(file)
    found = customers(read(file.getvalue()))
    assert found.ids.to_list() == ["17850", "17851"]
    assert found.features.row(0) == (0.1, 1.25, datetime(2024, 1, 2).date(), "a")


def test_a_workbook_keeps_every_decimal(read):
    rates = [1.2345678912e-05, 1 / 3, 1e-12, 2]
    table = read(as_xlsx([["id", "rate"], *([f"C{i}", rate] for i, rate in enumerate(rates))]))
    assert feature(table, "rate") == pytest.approx(rates, rel=1e-15, abs=0)


def test_the_sheet_with_the_data_is_found_or_chosen(read):
    shifted = [[], *([None, *row] for row in TABLE)]
    workbook = as_xlsx(Notes=[["Read me"]], Data=shifted, Old=[HEADER, *ROWS[:12]])
    table = read(workbook)
    assert content(table) == EXPECTED
    assert (table.profile.reading.sheet, table.profile.reading.header_row) == ("Data", 2)
    assert "'Old'" in table.profile.warnings[0].detail
    assert read(workbook, sheet="old").profile.rows == 12
    with refused("unknown_sheet", "'Data'"):
        read(workbook, sheet="Dta")


@pytest.mark.parametrize("write", [as_csv, as_json, as_json_lines])
def test_small_blocks_and_spilling_to_disk_change_nothing(read, monkeypatch, write):
    rows = [[*HEADER, "note"]]
    rows += [[f"K{i}", *ROWS[i % 24][1:], f'line one\n"two" {i % 2}'] for i in range(300)]
    whole = read(write(rows))
    monkeypatch.setattr(delimited, "BLOCK", 1500)
    monkeypatch.setattr(json_records, "BLOCK", 1500)
    monkeypatch.setattr(json_records, "_BLOCK_CELLS", 500)
    monkeypatch.setattr(spool, "_MEMORY", 10_000)
    pieces = read(write(rows))
    assert content(pieces) == content(whole)
    assert pieces.lines().to_list() == whole.lines().to_list()


def test_a_key_that_only_late_records_have_is_a_column(read, monkeypatch):
    monkeypatch.setattr(json_records, "_BLOCK_CELLS", 10)
    records = [{"id": i, "a": i % 2} | ({"b": i} if i > 7 else {}) for i in range(10)]
    assert feature(read(json.dumps(records)), "b") == [None] * 8 + [8, 9]


def test_a_stray_quote_does_not_move_the_end_of_a_block(read, monkeypatch):
    rows = [["id", "note", "age"], *([f"K{i}", f"one\n{i % 2}, two", i % 9] for i in range(200))]
    text = as_csv(rows).replace('"one\n1, two"', '5" nail', 1)
    whole = customers(read(text)).features.rows()
    monkeypatch.setattr(delimited, "BLOCK", 301)
    monkeypatch.setattr(delimited.limits, "MAX_CELL_BYTES", 50)
    assert customers(read(text)).features.rows() == whole and len(whole) == 200
