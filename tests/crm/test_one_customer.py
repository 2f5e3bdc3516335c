"""However a later file spells an id, it is the same customer to a series, a sync and erasure."""

import polars as pl

from tests.crm.doubles import HubSpot
from tests.crm.steps import connect, counts, run_sync


def test_an_emails_case_and_a_spreadsheets_point_zero_do_not_count(either_site, small):
    api = either_site.new_tenant()
    plain = [f"zoë{i}@example.com" if i % 2 else str(1000 + i) for i in range(small.height)]
    resaved = [it.replace("zoë", "ZOE\u0308") if "@" in it else f"{it}.0" for it in plain]
    first, second = (
        api.run(small.with_columns(customer_id=pl.Series(ids)), series="monthly")
        for ids in (plain, resaved)
    )
    path = f"/v1/jobs/{second['id']}"
    assert [it["customer_id"] for it in api.items(f"{path}/assignments")] == resaved
    moves = api.read(f"{path}/transitions", change="left")
    assert (moves["joined"], moves["left"], moves["items"]) == (0, 0, [])
    history = api.read("/v1/series/monthly/history", customer_id="Zoë1@example.com")["items"]
    assert [it["customer_id"] for it in history] == [plain[1], resaved[1]]

    with HubSpot(plain) as crm:
        connection = connect(api, crm, fields={"status": "kinfold_status"})
        assert counts(run_sync(api, connection, second)) == (small.height, 0, 0)
        assert counts(run_sync(api, connection, first)) == (0, 0, small.height)

    for asked in ("Zoë1@EXAMPLE.com", "1000", "1002.0"):
        erased = api.expect(200, "DELETE", "/v1/customers", params={"customer_id": asked})
        assert (erased["datasets"], erased["assignments"]) == (2, 2)
    assert api.read(f"/v1/datasets/{second['dataset_id']}")["totals"]["customers"] == 297
    ours = "tenant_pk = (SELECT pk FROM tenants WHERE name = :name)"
    noted = either_site.sql(f"SELECT customer_id FROM synced_records WHERE {ours}", name=api.tenant)
    assert {row[0] for row in noted} == set(plain[3:])
