"""Which cell is carried when a customer has several rows."""

import polars as pl

from kinfold.analysis.carried import CARRIED, contact_columns, with_carried
from kinfold.tables.importing.read import read_table
from kinfold.tables.schema import ColumnChoices, ReadOptions

LOG = """customer_id,order_date,amount,Customer Name,Téléphone,Account Owner,ip
a,2026-03-01,5,Ann Moved,,Kim,10.0.0.1
a,2026-01-01,6,Ann First,0171 1,Lee,10.0.0.2
a,2026-02-01,7,Ann Second,0171 2,Lee,10.0.0.3
b,2026-02-01,8,Bo,N/A,Kim,10.0.0.4
b,2026-02-01,9,Bo Later, ,,10.0.0.5
"""


def test_a_log_carries_each_customers_latest_cell_that_is_not_blank(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    table = read_table(tmp_path / "log.csv", ReadOptions(kind="transactions"), tmp_path / "t")
    carry = contact_columns(table.profile)
    assert carry == ["Customer Name", "Téléphone", "Account Owner"]

    columns = ColumnChoices(customer_id="customer_id", date="order_date", carry=carry)
    found = with_carried(pl.DataFrame({"customer_id": ["b", "a"]}), table, columns)
    assert found[CARRIED].to_list() == [["Bo Later", None, "Kim"], ["Ann Moved", "0171 2", "Kim"]]
