import random
from datetime import date, timedelta

import pytest

from kinfold.tables.roles.resolve import count_customers, resolve_columns
from kinfold.tables.schema import ColumnChoices
from kinfold.tables.values.dates import day_number
from tests.tables.files import as_csv, as_json, bought, lines_by_code, purchases, refused

HEADER = ["order_id", "customer_id", "date", "category", "product", "amount"]
LINES = [
    [f"O{i}", f"C{i % 10}", date(2024, 1, 1) + timedelta(3 * i), "AB"[i % 2], f"P{i % 4}", 10.5]
    for i in range(60)
]


@pytest.mark.parametrize("kept", ["", "active", "9999-12-31", "0000-00-00"])
def test_only_a_real_date_of_cancellation_cancels(read, kept):
    rows = [[*line, line[2] if i % 2 else "" if i else kept] for i, line in enumerate(LINES)]
    found = purchases(read(as_csv([[*HEADER, "cancelled_at"], *rows])))
    assert found.lines.is_purchase.tolist() == [True, False] * 30


def test_lines_without_a_customer_are_left_out_and_counted(read):
    table = read(as_csv([HEADER, ["O99", "", *LINES[0][2:]], *LINES]))
    found = purchases(table)
    assert bought(found) == bought(purchases(read(as_csv([HEADER, *LINES]))))
    assert lines_by_code(found.notices) == {"no_customer": [2]}


@pytest.mark.parametrize(
    ("name", "orders", "is_guest"),
    [("Guest", 1, True), ("0", 15, True), ("C777", 40, True), ("0", 7, False), ("C777", 15, False)],
)
def test_an_id_that_stands_for_many_people_is_left_out(read, name, orders, is_guest):
    table = read(as_csv([HEADER, *([f"G{i}", name, *LINES[i][2:]] for i in range(orders)), *LINES]))
    found = purchases(table)
    assert (name not in found.ids) == is_guest
    assert len(found.lines) == 60 + orders * (not is_guest)
    assert count_customers(table, resolve_columns(table, ColumnChoices())[0]) == len(found.ids)


def test_one_huge_order_does_not_make_a_guest(read):
    assert (
        "C777"
        in purchases(read(as_csv([HEADER, *[["G", "C777", *LINES[0][2:]]] * 90, *LINES]))).ids
    )


@pytest.mark.parametrize("typo", ["2042-03-01", "2026-03-01", "1900-01-01", "0224-03-01"])
def test_a_mistyped_date_is_named_and_does_not_end_the_log(read, typo):
    table = read(as_csv([HEADER, *LINES[:5], ["O99", "C1", typo, "A", "P0", 1], *LINES[5:]]))
    found = purchases(table)
    assert lines_by_code(found.notices) == {"stray_date": [7]}
    assert found.lines.day.max() == day_number(LINES[-1][2])


def test_a_quiet_month_is_no_mistyped_date(read):
    assert not purchases(
        read(as_csv([HEADER, *LINES, ["O99", "C1", "2024-08-20", "A", "P0", 1]]))
    ).notices


@pytest.mark.parametrize(
    ("header", "sale", "reversal", "amount"),
    [
        ("amount", "20", "-5", -5),
        ("quantity,unit_price", "2,10", "-1,5", -5),
        ("quantity,unit_price", "2,10", "-1,-5", -5),
        ("quantity,amount", "2,20", "-1,5", -5),
        ("amount,type", "20,sale", "5,Refund", -5),
        ("amount,is_refund", "20,no", "5,yes", -5),
        ("amount,status", "20,paid", "5,Cancelled", 0),
        ("price,event_type", "20,purchase", "5,view", 0),
        ("amount,cancelled_at", "20,", "5,2024-03-02", 0),
    ],
)
def test_refunds_reduce_spend_and_are_not_purchases(read, header, sale, reversal, amount):
    text = f"customer,order_date,{header}\na,2024-01-01,{sale}\na,2024-03-01,{reversal}\n"
    found = purchases(read(text))
    assert [line[2:4] for line in bought(found)] == [(20, True), (amount, False)]
    assert lines_by_code(found.notices) == {"refunds": [3]}


def test_a_log_of_refunds_alone_is_refused(read):
    with refused("no_purchases"):
        purchases(read("customer,order_date,amount\na,2024-01-01,-1\na,2024-01-02,-2\n"))


def test_a_missing_amount_is_named(read):
    found = purchases(read(as_csv([HEADER, [*LINES[0][:5], ""], *LINES[1:]])))
    assert lines_by_code(found.notices) == {"no_amount": [2]}


@pytest.mark.parametrize("second", ["30", ""])
def test_an_order_total_counts_once(read, second):
    text = (
        "order_id,customer,date,product,order_total\n1,a,2024-01-01,x,30\n"
        f"1,a,2024-01-01,y,{second}\n2,a,2024-01-05,x,12\n"
    )
    found = purchases(read(text))
    assert found.lines.amount.tolist() == [30, 0, 12]
    assert not found.notices


def test_order_cells_reach_the_other_lines_in_any_row_order(read):
    rows = [
        ["1", "", "", "y", 2],
        ["2", "b", "2024-02-01", "x", 3],
        ["1", "a", "2024-01-01", "x", 1],
    ]
    rows += [["3", "", "2024-02-01", "x", 3], ["", "", "2024-02-01", "x", 3]]
    found = purchases(read(as_csv([["order_id", "customer", "date", "product", "amount"], *rows])))
    assert bought(found)[0] == ("a", "2024-01-01", 2, True, ("y",))
    assert lines_by_code(found.notices) == {"no_customer": [5, 6]}


def test_an_order_number_that_customers_share_carries_nothing(read):
    text = "order_no,customer,date\n1,a,2024-01-01\n1,b,2024-01-02\n1,,2024-01-03\n"
    assert lines_by_code(purchases(read(text)).notices) == {"no_customer": [4]}


def test_one_returned_item_leaves_the_rest_of_its_order(read):
    text = "order_id,customer,date,total,returned\n1,a,2024-01-01,5,yes\n1,a,2024-01-01,5,\n"
    assert [line[2:4] for line in bought(purchases(read(text)))] == [(0, False), (5, True)]


def test_dates_that_cannot_be_read_are_pointed_out(read):
    table = read(
        as_csv([HEADER, *([*row[:2], f"week {i % 9}", *row[3:]] for i, row in enumerate(LINES))])
    )
    assert [(n.code, n.columns) for n in table.profile.warnings] == [
        ("unreadable_column", ["date"])
    ]


def test_a_churn_column_in_a_log_is_pointed_out(read):
    table = read(as_csv([[*HEADER, "churn"], *([*row, 0] for row in LINES)]))
    assert [notice.code for notice in table.profile.warnings] == ["churn_column_unused"]


def test_row_order_and_format_change_no_path(read):
    shuffled = random.Random(0).sample(LINES, len(LINES))
    first, second = (
        purchases(read(as_csv([HEADER, *LINES]))),
        purchases(read(as_json([HEADER, *shuffled]))),
    )
    assert first.paths.equals(second.paths)
    assert sorted(bought(first)) == sorted(bought(second))


def test_a_log_needs_no_product_or_no_date_but_one_of_them(read):
    assert purchases(read(as_csv(row[:3] for row in [HEADER, *LINES]))).paths is None
    undated = purchases(read(as_csv([row[1], row[4]] for row in [HEADER, *LINES])))
    assert undated.lines.day is undated.lines.amount is None
    with refused("no_date_or_product"):
        purchases(read(as_csv([*row[:2], row[5]] for row in [HEADER, *LINES])))


CATALOGUE = """product_id,department,category,product_name
007,Food,Other,Tea
7,Home,Other,Rug
8,Home,,Lamp
8,Home,,Lamp
9,Toys,Kites,Kite
"""
LOG = "customer,date,Product ID\n" + "".join(
    f"{'ab'[i % 2]},2024-01-0{i + 1},{key}\n" for i, key in enumerate(["007", "7", "8", "99", "7"])
)


def test_a_product_file_gives_paths_and_what_it_lacks_is_counted(read):
    products = read(CATALOGUE)
    assert products.profile.kind == "products"
    found = purchases(read(LOG), products)
    assert [line[-1] for line in bought(found)][:4] == [
        ("Food", "Other", "007"),
        ("Home", "Other", "7"),
        ("Home", "unknown", "8"),
        ("unknown", "unknown", "99"),
    ]
    assert found.labels.to_list() == ["Tea", "Rug", "Lamp", "99"]
    assert lines_by_code(found.notices) == {"unlisted_products": [5], "blank_levels": [4]}


def test_a_product_listed_twice_does_not_double_its_lines(read):
    found = purchases(read(LOG), read(CATALOGUE + "7,Garden,Other,Rug\n"))
    assert len(found.lines) == 5
    assert "repeated_products" in lines_by_code(found.notices)


def test_the_hierarchy_can_be_chosen(read):
    found = purchases(read(LOG), read(CATALOGUE), hierarchy=["Department", "product_id"])
    assert found.paths.columns == ["department", "Product ID"]


def test_a_product_file_that_does_not_fit_is_refused(read):
    with refused("no_product_matches"):
        purchases(read(LOG), read("product_id,category\nx,a\ny,b\n"))
    with refused("not_customers", "products_dataset_id"):
        purchases(read(CATALOGUE))


@pytest.mark.parametrize(
    "header",
    [
        "Belegnummer,Kd-Nr,Belegdatum,Warengruppe,Artikelbezeichnung,Gesamtpreis,Lieferdatum",
        "N° facture,Code client,Date de facture,Famille,Désignation,Montant HT,Date de livraison",
        "Nº Pedido,Cliente,Fecha de venta,Categoría,Artículo,Importe total,Fecha de envío",
        "id_pedido,cod_cliente,data_compra,categoria,produto,valor_total,data_entrega",
        "order_id,user_id,order_purchase_timestamp,aisle,product_id,list_price,order_approved_at",
        "invoice_id,account_id,period_start,category,item,amount_due,period_end",
    ],
)
def test_a_log_reads_alike_under_other_names(read, header):
    rows = ([*line, line[2] + timedelta(2)] for line in LINES)
    found = purchases(read(as_csv([header.split(","), *rows])))
    assert bought(found) == bought(purchases(read(as_csv([HEADER, *LINES]))))


def test_a_cancellation_in_another_language_is_no_purchase(read):
    rows = ([*line, "Entregado" if i else "Anulado"] for i, line in enumerate(LINES))
    found = purchases(read(as_csv([[*HEADER, "Estado"], *rows])))
    assert lines_by_code(found.notices) == {"refunds": [2]}


@pytest.mark.parametrize(("price", "total"), [("SALES_PRICE", 630), ("unit_price", 735)])
def test_an_amount_that_counts_items_is_not_the_money(read, price, total):
    rows = ([*line, 1 + (i % 6 == 0)] for i, line in enumerate(LINES))
    found = purchases(read(as_csv([[*HEADER[:-1], price, "AMOUNT"], *rows])))
    assert found.lines.amount.sum() == total


def test_a_level_and_its_id_are_one_level(read):
    table = read(as_csv([[*HEADER, "category_id"], *([*line, ord(line[3])] for line in LINES)]))
    assert resolve_columns(table, ColumnChoices())[0].hierarchy == ["category", "product"]


def test_a_log_in_which_most_buy_once_is_a_log(read):
    rows = ([f"C{i % 57}", line[2], 9.5] for i, line in enumerate(LINES))
    assert len(purchases(read(as_csv([["customer_id", "date", "amount"], *rows]))).ids) == 57


def test_a_log_with_unknown_names_is_not_taken_for_customers_in_silence(read):
    content = as_csv([["a", "b", "c", "d", "e", "f"], *LINES])
    assert [notice.code for notice in read(content).profile.warnings] == ["may_be_a_log"]
    assert not read(content, kind="features").profile.warnings


def test_a_payment_repeated_on_an_orders_lines_is_not_their_worth(read):
    rows = ([f"O{i // 2}", *line[1:], 21 + i % 3] for i, line in enumerate(LINES))
    found = purchases(read(as_csv([[*HEADER[:-1], "price", "payment_value"], *rows])))
    assert found.lines.amount.sum() == 630
