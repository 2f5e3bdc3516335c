import pytest

from tests.tables.files import customers, purchases, refused


@pytest.mark.parametrize(
    ("name", "churn", "rows", "left"),
    [
        ("telco.csv", None, 7043, 1869),
        ("telco_extended.xlsx", None, 7043, 1869),
        ("bank_churners.csv", None, 10127, 1627),
        ("iranian_churn.csv", None, 3150, 495),
        ("bigml_churn_french.csv", None, 2666, 388),
        ("bank_full.csv", "y", 45211, 5289),
        ("online_shoppers.csv", "Revenue", 12330, 1908),
    ],
)
def test_tables(read, public_data, name, churn, rows, left):
    found = customers(read(public_data / "tables" / name), churn=churn)
    assert (len(found.ids), found.churned.sum()) == (rows, left)


def test_telco_charges_stay_a_number(read, public_data):
    column = read(public_data / "tables/telco.csv").column("TotalCharges")
    assert (column.type, column.missing) == ("number", 11)


def test_superstore_is_the_same_in_every_save(read, public_data):
    names = ["superstore.csv", "superstore_semicolon.csv", "superstore.xls"]
    first, *others = (purchases(read(public_data / "logs" / name)) for name in names)
    assert len(first.ids) == 793
    assert first.paths.columns == ["Category", "Sub-Category", "Product ID"]
    for other in others:
        assert other.ids.equals(first.ids)
        assert other.lines.amount.tolist() == pytest.approx(first.lines.amount.tolist())
    assert (others[0].lines.day == others[1].lines.day).all()


def test_damaged_superstore_has_its_six_rows_named(read, public_data):
    with refused("shifted_rows", "lines 183, 432, 433, 1408, 1971, 1973 do"):
        read(public_data / "logs/superstore_damaged.csv")


def test_older_superstore(read, public_data):
    found = purchases(read(public_data / "logs/superstore_795.csv", encoding="mac_roman"))
    assert len(found.ids) == 795
    assert found.paths.columns == ["Product Category", "Product Sub-Category", "Product Name"]


def test_online_retail(read, public_data):
    found = purchases(read(public_data / "logs/online_retail.csv.gz"))
    assert len(found.ids) == 4372
    assert {n.code: n.count for n in found.notices} == {"no_customer": 135_080, "refunds": 8905}


def test_complete_journey(read, public_data):
    logs = public_data / "logs"
    found = purchases(read(logs / "cj_transactions.parquet"), read(logs / "cj_products.parquet"))
    assert (len(found.ids), len(found.lines)) == (2469, 1_469_307)
    assert found.paths.columns == ["department", "product_category", "product_type", "product_id"]
    assert {n.code: n.count for n in found.notices}["unlisted_products"] == 4836
