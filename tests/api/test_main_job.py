"""Upload, submit, poll, read: over HTTP, in both set-ups."""

import io
import json

import polars as pl
import pytest

from kinfold import samples


def verdicts(api, job):
    return {it["verdict"] for it in api.read(f"/v1/jobs/{job['id']}/segments")["segments"]}


def test_a_table_gives_every_customer_a_segment_and_the_summary_adds_up(finished, table):
    api, job = finished
    assigned = pl.DataFrame(api.items(f"{job}/assignments", limit=400))
    result = api.read(f"{job}/segments")

    assert assigned["customer_id"].to_list() == table["customer_id"].to_list()
    assert (assigned["status"] == "churned").to_list() == (table["churn"] == "Yes").to_list()
    assert dict(assigned["segment"].value_counts().rows()) == {
        segment["key"]: segment["size"] for segment in result["segments"]
    }
    for verdict in ("churn", "stable"):
        theirs = assigned.filter(verdict=verdict)
        active = theirs.filter(status="active")
        summary = result["summary"][verdict]
        assert summary["customers"] == theirs.height > 0
        assert summary["active"] == active.height
        at_risk = (active["churn_risk"] * active["value"]).sum()
        assert summary["value_at_risk"] == pytest.approx(at_risk, rel=1e-3)


def test_the_job_echoes_what_it_inferred_and_the_echo_repeats_the_result(finished):
    api, path = finished
    job = api.read(path)
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert job["options"]["algorithm"] == "sc-s"
    assert job["options"]["columns"]["churn"] == "churn"
    assert job["options"]["churn"]["positive"] == "Yes"

    again = api.wait(api.submit(**job["options"]))
    assert api.read(f"/v1/jobs/{again['id']}/segments") == api.read(f"{path}/segments")


def test_a_log_may_bring_its_hierarchy_in_a_second_file(api):
    log = samples.purchase_log(600)
    products = log.select("product_id", "department", "category").unique()
    whole = api.run(log)
    split = api.run(log.drop("department", "category"), products_dataset_id=api.upload(products))

    assert split["options"]["algorithm"] == "snn-purtree"
    assert split["options"]["columns"]["hierarchy"] == ["department", "category", "product_id"]
    assert split["customers"] == 600
    one, other = (api.items(f"/v1/jobs/{job['id']}/assignments") for job in (whole, split))
    assert one == other


@pytest.mark.parametrize("way", ["raw", "form-encoded", "multipart", "records"])
def test_a_file_may_be_the_body_a_part_or_json(api, table, way):
    csv = table.write_csv().encode()
    body = {
        "raw": {"content": iter([csv[:1000], csv[1000:]])},
        "form-encoded": {
            "content": csv,
            "headers": {"Content-Type": "application/x-www-form-urlencoded"},
        },
        "multipart": {"files": {"file": ("customers.csv", csv)}},
        "records": {"json": table.to_dicts()},
    }[way]
    response = api.post("/v1/datasets", **body)

    assert response.status_code == 201, response.text
    dataset = api.read(response.headers["Location"])
    assert dataset == response.json()
    assert (dataset["kind"], dataset["rows"]) == ("features", table.height)
    assert [column["name"] for column in dataset["columns"]] == table.columns


@pytest.mark.parametrize(
    ("query", "condition"),
    [
        ({}, pl.lit(True)),
        ({"segment": "s2"}, pl.col("segment") == "s2"),
        ({"verdict": "unknown"}, pl.lit(False)),
        ({"min_risk": 0.5}, pl.col("churn_risk") >= 0.5),
        ({"customer_id": "C00000007"}, pl.col("customer_id") == "C00000007"),
        (
            {"verdict": "churn", "status": "active"},
            (pl.col("verdict") == "churn") & (pl.col("status") == "active"),
        ),
    ],
)
def test_pages_and_csv_select_the_same_customers(finished, query, condition):
    api, job = finished
    everyone = pl.DataFrame(api.items(f"{job}/assignments"), infer_schema_length=None)
    expected = everyone.filter(condition).to_dicts()

    paged = api.items(f"{job}/assignments", limit=333, **query)
    csv = pl.read_csv(api.get(f"{job}/assignments.csv", params=query).content)
    assert paged == expected
    assert csv.columns == everyone.columns
    assert csv.to_dicts() == [
        it | {"reasons": "; ".join(it["reasons"] or ()) or None} for it in expected
    ]


def test_ids_come_back_unchanged_and_are_formulas_only_in_the_raw_csv(api, table):
    odd = ["=1+1", "@SUM(A1)", "-2+3", "a;=1", "007", "7", "NA", "a/b", "\\.", 'q"u,o', "ü€"]
    ids = odd + table["customer_id"].to_list()[len(odd) :]
    job = f"/v1/jobs/{api.run(table.with_columns(customer_id=pl.Series(ids)))['id']}"
    api.expect(200, "PATCH", f"{job}/segments/s1", json={"name": "=HYPERLINK(1)"})

    def download(**query):
        csv = api.get(f"{job}/assignments.csv", params=query).content
        return pl.read_csv(io.BytesIO(csv), infer_schema=False)

    assert [item["customer_id"] for item in api.items(f"{job}/assignments")] == ids
    for id in odd:
        assert [it["customer_id"] for it in api.items(f"{job}/assignments", customer_id=id)] == [id]
    assert download(raw=True)["customer_id"].to_list() == ids
    safe = download()
    assert safe["customer_id"].to_list() == ["'=1+1", "'@SUM(A1)", "'-2+3", "a;'=1", *ids[4:]]
    assert set(safe.filter(segment="s1")["segment_name"]) == {"'=HYPERLINK(1)"}


def test_lists_are_newest_first_and_paged(api, table):
    ids = [api.upload(table.head(100 + extra)) for extra in range(5)]
    assert [it["id"] for it in api.items("/v1/datasets", limit=2)] == ids[::-1]

    first, second = (api.submit(id) for id in ids[:2])
    assert [it["id"] for it in api.items("/v1/jobs", limit=1)] == [second, first]
    assert [it["id"] for it in api.items("/v1/jobs", dataset_id=ids[0])] == [first]
    assert api.items("/v1/jobs", status="canceled") == []


def test_labels_and_metrics_are_in_the_database(service, finished, table):
    api, path = finished
    job = api.read(path)
    [(metrics,)] = service.sql(
        "SELECT CAST(metrics AS TEXT) FROM jobs WHERE id = :id", id=job["id"]
    )
    assert json.loads(metrics) == job["metrics"]
    assert service.stored_assignments(job["id"]) == table.height


def test_telco(api, public_data):
    job = api.run(public_data / "tables/telco.csv")
    assert len(api.items(f"/v1/jobs/{job['id']}/assignments")) == 7043
    assert {"churn", "stable"} <= verdicts(api, job)


def test_superstore(api, public_data):
    job = api.run(public_data / "logs/superstore.csv")
    assert len(api.items(f"/v1/jobs/{job['id']}/assignments")) == 793
    assert verdicts(api, job) == {"unknown"}


def test_complete_journey(api, public_data):
    products = api.upload(public_data / "logs/cj_products.parquet")
    job = api.run(public_data / "logs/cj_transactions.parquet", products_dataset_id=products)
    assert len(api.items(f"/v1/jobs/{job['id']}/assignments")) == 2469
