import random
from datetime import date, timedelta

import polars as pl
import pytest

from kinfold.tables.prepare.readers import CustomerReader, PurchaseReader
from kinfold.tables.prepare.records import Records
from kinfold.tables.roles.resolve import resolve_columns
from kinfold.tables.schema import Column, ColumnChoices
from kinfold.tables.values.typed import load
from tests.tables.files import TABLE, as_csv, as_records, bought, customers, purchases, refused
from tests.tables.test_purchases import CATALOGUE, HEADER, LINES, LOG

FEATURES = ["city", "joined", "balance", "autopay"]
RECORD = {"city": "Zürich", "joined": "2024-01-02", "balance": 1.5, "autopay": True}


def by_name(table):
    return {column.name: column for column in table.profile.columns}


def customer_reader(table, features, **chosen):
    return CustomerReader(
        by_name(table), *resolve_columns(table, ColumnChoices(**chosen)), features
    )


def purchase_reader(log, products, **chosen):
    columns = resolve_columns(log, ColumnChoices(**chosen), None, products)[0]
    return PurchaseReader(by_name(log), columns, purchases(log, products, **chosen).paths)


def feature_rows(found):
    return pl.DataFrame(found.features).rows()


@pytest.fixture
def fitted(read):
    return customer_reader(read(as_csv(TABLE)), FEATURES)


def test_fitted_customers_come_back_the_same_with_columns_reordered(read, fitted):
    expected = customers(read(as_csv(TABLE)))
    rows = [[name.upper() for name in TABLE[0]][::-1], *(row[::-1] for row in TABLE[1:])]
    for found in (
        fitted.from_records(as_records(rows)),
        fitted.from_table(read(as_csv(rows, delimiter=";"))),
    ):
        assert feature_rows(found) == expected.features.select(*FEATURES).rows()
        assert found.ids.equals(expected.ids)
        assert found.churned.to_list() == expected.churned.to_list()


def test_values_are_read_as_a_file_would_be(fitted):
    written = {"city": " ZÜRICH", "joined": "2 Jan 2024", "balance": "$1,200.50", "autopay": "no"}
    blank = {"city": "Oslo", "joined": None, "balance": " ", "autopay": "n/a", "customer_id": 7}
    found = fitted.from_records([written, blank])
    assert feature_rows(found) == [
        ("ZÜRICH", date(2024, 1, 2), 1200.5, False),
        ("Oslo", None, None, None),
    ]
    assert found.ids.to_list() == ["1", "7"]


def test_a_missing_column_is_named(read, fitted):
    with refused("missing_column", "'balance'"):
        fitted.from_records([{k: v for k, v in RECORD.items() if k != "balance"}])
    with refused("missing_column", "'balance'"):
        fitted.from_table(read(as_csv(row[:4] + row[5:] for row in TABLE)))


@pytest.mark.parametrize(
    ("name", "value"),
    [("balance", "lots"), ("balance", 10**400), ("joined", "03/04/2024"), ("autopay", 7)],
    ids=["word", "huge", "unknown order", "no answer"],
)
def test_a_value_of_another_type_is_named(fitted, name, value):
    with refused("wrong_value_type", repr(name), "record 2"):
        fitted.from_records([RECORD, RECORD | {name: value}])


def test_each_record_may_spell_its_columns_in_its_own_way(fitted):
    shouted = {name.upper(): value for name, value in RECORD.items()}
    one, other, blank = feature_rows(fitted.from_records([RECORD, shouted, {}]))
    assert one == other != blank == (None,) * 4


def test_a_word_for_a_date_of_cancellation_is_refused(read):
    rows = [
        [*HEADER, "cancelled_at"],
        *([*it, it[2] if i % 9 else ""] for i, it in enumerate(LINES)),
    ]
    fitted, line = purchase_reader(read(as_csv(rows)), None), as_records(rows)[0]
    assert fitted.from_records([line]).lines.is_purchase.tolist() == [True]
    with refused("wrong_value_type", "'cancelled_at'", "'never'"):
        fitted.from_records([line | {"cancelled_at": "never"}])


def test_a_date_in_another_order_is_refused_with_the_form_to_use(fitted):
    with refused("wrong_value_type", "'28/01/2024'", "YYYY-MM-DD"):
        fitted.from_records([RECORD | {"joined": "28/01/2024"}])


def test_a_table_column_of_another_type_is_named(read, fitted):
    rows = [TABLE[0], *([*row[:4], "high", *row[5:]] for row in TABLE[1:])]
    with refused("wrong_value_type", "'balance'", "line 2"):
        fitted.from_table(read(as_csv(rows)))


def test_purchase_lines_find_their_levels_in_the_fitted_paths(read):
    log, products = read(LOG), read(CATALOGUE)
    whole = purchases(log, products)
    fitted = purchase_reader(log, products)
    assert bought(fitted.from_table(log)) == bought(whole)
    records = [{"customer": "z", "date": "2030-01-01", "product_id": key} for key in (7, "new")]
    found = fitted.from_records(records)
    assert [line[-1] for line in bought(found)] == [
        ("Home", "Other", "7"),
        ("unknown", "unknown", "new"),
    ]
    with refused("missing_column", "'date'"):
        fitted.from_records([{"customer": "z", "product_id": 7}])


@pytest.mark.parametrize("count", [9, 300])
def test_a_feature_name_is_never_a_pattern(read, count):
    header = ["^id$", "*", "^a.*$", "^b$", "line", "c0", "c0", "^left$"]
    rows = [
        [i or "", i % 3, "xy"[i % 2], f"2024-01-0{i % 9 + 1}", i % 2, i % 4, i % 5, i % 2]
        for i in range(count)
    ]
    table = read(as_csv([header, *rows]))
    chosen = {"customer_id": "^id$", "churn": "^left$", "value": "*"}
    found = customers(table, **chosen)
    assert found.features.columns == [*header[1:6], "c0 2"]
    assert found.features.row(0) == (1, "y", date(2024, 1, 2), 1, 1, 1)
    features = found.features.columns
    fitted = customer_reader(table, features, **chosen)
    assert fitted.from_table(table).features.rows() == found.features.rows()
    record = dict(zip(features, rows[1][1:], strict=False))
    assert feature_rows(fitted.from_records([record])) == found.features.rows()[:1]


@pytest.mark.parametrize("count", [9, 300])
def test_nor_is_a_name_in_a_log(read, count):
    rows = [["^who$", "^when$", "*", "^product$"]]
    rows += [[i % 4, f"2024-01-0{i % 9 + 1}", i + 0.5, f"p{i}"] for i in range(count)]
    log = read(as_csv(rows), kind="transactions")
    products = read(
        as_csv([["^product$", "^top$"], *([f"p{i}", "ab"[i % 2]] for i in range(count))])
    )
    chosen = {
        "customer_id": "^who$",
        "date": "^when$",
        "amount": "*",
        "hierarchy": ["^top$", "^product$"],
    }
    whole = purchases(log, products, **chosen)
    assert bought(whole)[1] == ("1", "2024-01-02", 1.5, True, ("b", "p1"))
    fitted = purchase_reader(log, products, **chosen)
    assert bought(fitted.from_records(as_records(rows))) == bought(whole)


def untidy_log(orders, seed):
    """Refunds, blanks, other spellings, and an order's facts on its first line only."""
    rng = random.Random(seed)

    def mostly(usual, *others):
        return rng.choice(others) if rng.random() < 0.15 else usual

    rows = [["order_id", "customer_id", "date", "order_total", "status", "refunded"]]
    rows[0] += ["quantity", "category", "product_id"]
    for order in range(orders):
        day = date(2024, 1, 1) + timedelta(rng.randrange(200))
        facts = [mostly(f"C{order % 9}", None), mostly(str(day), None), rng.randrange(1, 90)]
        facts += [mostly("paid", "cancelled", "refund", None), mostly(0, 0.5, None)]
        for line in range(rng.randint(1, 3)):
            product = rng.randrange(10 * orders)
            kind = mostly(("Tea", "Jam")[product % 2], "TEA ", "Unknown", "n/a", None)
            shown = [None] * len(facts) if line else facts
            rows.append([order, *shown, mostly(2, -1, None), kind, mostly(product, None)])
    return rows


@pytest.mark.parametrize("orders", [30, 1500])
def test_an_untidy_log_gives_the_same_as_records_and_as_a_file(read, orders):
    rows = untidy_log(orders, seed=orders)
    log = read(as_csv(rows))
    whole, fitted = purchases(log), purchase_reader(log, None)
    assert {"Unknown", "unknown"} <= set(whole.paths["category"])
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    for found in (fitted.from_records(records), fitted.from_table(log)):
        assert bought(found) == bought(whole)
        assert [(n.code, n.count) for n in found.notices] == [
            (n.code, n.count) for n in whole.notices
        ]


def test_values_that_python_takes_for_equal_stay_apart(fitted):
    found = fitted.from_records([RECORD | {"customer_id": id} for id in (1, True, 1.0, "1")])
    assert found.ids.to_list() == ["1", "true", "1", "1"]


@pytest.mark.parametrize("amount", [10**400, "lots"], ids=["huge", "word"])
def test_an_amount_of_another_type_is_named(read, amount):
    rows = untidy_log(30, seed=0)
    line = dict(zip(rows[0], rows[1], strict=True))
    with refused("wrong_value_type", "'order_total'", "record 2"):
        purchase_reader(read(as_csv(rows)), None).from_records(
            [line, line | {"order_total": amount}]
        )


def test_json_numbers_are_numbers_whatever_the_fitted_decimal_mark():
    fitted = {"fee": Column(name="fee", type="number", role="feature", missing=0, decimal=",")}
    given = [1.234, "1.234", "1,5", "2.5", 7, True, None, "n/a"]
    found = load(Records([{"fee": it} for it in given], fitted), "fee")
    assert found.to_list() == [1.234, 1234, 1.5, 2.5, 7, 1, None, None]


@pytest.mark.parametrize(
    ("date_format", "written"), [("dmy", "03/04/2024"), ("%d%m%Y", "03042024"), ("excel", 45385)]
)
def test_iso_dates_are_read_whatever_the_fitted_format(date_format, written):
    fitted = {
        "day": Column(name="day", type="date", role="date", missing=0, date_format=date_format)
    }
    records = Records([{"day": written}, {"Day": "2024-04-03T10:00:00Z"}], fitted)
    assert load(records, "day").to_list() == [date(2024, 4, 3)] * 2
    assert records.cells("day").to_list() == [str(written), "2024-04-03T10:00:00Z"]
    assert (records.having("date"), records.lines().to_list()) == (["day"], [1, 2])
