"""Series, transitions and scoring, over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import polars as pl
import pytest

from kinfold import Client, samples

LEAVERS = 75


@pytest.fixture(scope="module")
def months(service, table):
    """Two jobs of a series. In the second, 5% are replaced and twenty customers have changed."""
    api = service.new_tenant()
    first = api.run(table, series="monthly")
    api.expect(200, "PATCH", "/v1/series/monthly/segments/s1", json={"name": "Our regulars"})

    joiners = samples.customer_table(LEAVERS, seed=1).with_columns(
        customer_id="N" + pl.col("customer_id")
    )
    stayers = table[LEAVERS:]
    changed = samples.customer_table(20, seed=2).with_columns(stayers["customer_id"][:20])
    later = pl.concat([changed, stayers[20:], joiners]).sample(fraction=1, shuffle=True, seed=0)
    return api, first, api.run(later, series="monthly")


def assignments(api, job):
    return pl.DataFrame(api.items(f"/v1/jobs/{job['id']}/assignments"), infer_schema_length=None)


def test_keys_and_edited_names_carry_over(months):
    api, first, second = months
    both = assignments(api, second).join(assignments(api, first), on="customer_id", how="left")

    assert second["previous_job_id"] == first["id"]
    assert both["previous_segment"].equals(both["segment_right"])
    assert (both["segment"] == both["previous_segment"]).mean() >= 0.95
    assert set(both.filter(segment="s1")["segment_name"]) == {"Our regulars"}
    series = api.read("/v1/series/monthly")
    assert series["latest_job_id"] == second["id"]
    assert series["segments"] == api.read("/v1/series/monthly/segments")["segments"]


def test_transitions_count_and_list_who_moved_joined_and_left(months, table):
    api, first, second = months
    path = f"/v1/jobs/{second['id']}/transitions"
    both = assignments(api, second).join(assignments(api, first), on="customer_id")
    moved = both.filter(
        (pl.col("segment") != pl.col("segment_right"))
        | (pl.col("verdict") != pl.col("verdict_right"))
    )

    def listed(**query):
        return {item["customer_id"] for item in api.items(path, limit=7, **query)}

    totals = api.read(path)
    assert (totals["joined"], totals["left"], totals["moved"]) == (LEAVERS, LEAVERS, moved.height)
    assert sum(flow["customers"] for flow in totals["flows"]) == table.height + LEAVERS
    assert listed() == set(moved["customer_id"])
    worse = moved.filter(verdict_right="stable", verdict="churn")
    assert listed(from_verdict="stable", to_verdict="churn") == set(worse["customer_id"]) != set()
    assert listed(change="left") == set(table["customer_id"][:LEAVERS])
    assert listed(change="joined") == {f"N{id}" for id in table["customer_id"][:LEAVERS]}
    api.expect(409, "GET", f"/v1/jobs/{first['id']}/transitions")


@pytest.mark.parametrize("change", ["moved", "joined", "left"])
def test_transitions_as_a_file_say_what_is_at_stake(service, months, change, tmp_path):
    api, first, second = months
    with Client(service.url, api.key) as client:
        saved = pl.read_csv(
            client.download_transitions(second["id"], tmp_path / "t", change=change)
        )
    assert (
        saved.to_dicts() == api.items(f"/v1/jobs/{second['id']}/transitions", change=change) != []
    )
    source = assignments(api, first if change == "left" else second)
    fields = ["customer_id", "status", "value_at_risk"]
    assert set(saved[fields].rows()) <= set(source[fields].rows())


def test_ids_that_are_written_another_way_are_pointed_out(months, api, table):
    assert months[2]["warnings"] == []
    api.run(table, series="respelt")
    second = api.run(table.with_columns(pl.col("customer_id").str.to_lowercase()), series="respelt")
    assert [(it["code"], it["count"]) for it in second["warnings"]] == [
        ("unmatched_ids", table.height)
    ]


def test_a_month_without_labels_moves_nobody(api, table):
    api.run(table, series="gaps")
    second = api.run(table.drop("churn"), series="gaps")
    assert api.read(f"/v1/jobs/{second['id']}/transitions")["moved"] == 0
    assert second["metrics"]["hindsight"] is None


def test_stored_risks_are_judged_once_their_horizon_has_passed(api):
    business, july = samples.subscription_business(1000), date(2026, 7, 31)
    first, second = (
        api.run(business.subscribers(day), series="paying", churn={"as_of": str(day)})
        for day in (july, date(2026, 12, 31))
    )
    report, then = second["metrics"]["hindsight"], business.future(july)
    judged = assignments(api, first).join(then, on="customer_id")
    assert (report["customers"], report["left"]) == (then.height, then["left"].sum())
    assert report["expected"] == pytest.approx(judged["churn_risk"].sum(), abs=0.1)


def test_a_customers_history(months, table):
    api, first, second = months

    def jobs_with(customer):
        items = api.read("/v1/series/monthly/history", customer_id=customer)["items"]
        return [item["job_id"] for item in items]

    assert jobs_with(table["customer_id"][-1]) == [first["id"], second["id"]]
    assert jobs_with(table["customer_id"][0]) == [first["id"]]
    assert jobs_with("nobody") == []


def test_jobs_of_one_series_run_in_the_order_of_submission(api, table):
    dataset = api.upload(table.rename({"churn": "y"}))
    first = api.submit(dataset, series="burst", columns={"churn": "y"})
    ids = [first, *(api.submit(dataset, series="burst") for _ in range(2))]
    assert api.read(f"/v1/jobs/{ids[-1]}")["options"]["columns"]["churn"] == "y"
    assert [api.wait(id)["previous_job_id"] for id in ids] == [None, *ids[:2]]


def test_a_key_is_not_reused_after_its_job_is_deleted(api, table):
    def keys(job):
        return {it["key"] for it in api.read(f"/v1/jobs/{job['id']}/segments")["segments"]}

    first = api.run(table, series="restarted")
    used = keys(first)
    api.expect(204, "DELETE", f"/v1/jobs/{first['id']}")
    assert not used & keys(api.run(table, series="restarted"))


def test_scoring_fitted_customers_repeats_their_assignments(finished, table):
    api, job = finished
    records = table.drop("churn").select(reversed(table.drop("churn").columns)).to_dicts()
    scored = api.expect(200, "POST", f"{job}/scores", json={"records": records})

    fields = "customer_id", "segment", "segment_name", "verdict", "churn_risk"
    fitted = pl.DataFrame(api.items(f"{job}/assignments")).select(fields)
    assert pl.DataFrame(scored["items"]).select(fields).equals(fitted)
    assert scored["warnings"] == []
    assert all(1 <= len(item["reasons"]) <= 3 for item in scored["items"])


def test_concurrent_scoring_gives_each_caller_their_own_answer(finished, table):
    api, job = finished
    records = table.head(60).to_dicts()

    def score(batch):
        return api.expect(200, "POST", f"{job}/scores", json={"records": batch})["items"]

    with ThreadPoolExecutor(12) as pool:
        singly = [items[0] for items in pool.map(score, ([record] for record in records))]
    assert singly == score(records)


def test_scores_follow_renaming_a_later_job_and_deletion_at_once(service, api, table):
    body = {"json": {"records": table.head(40).to_dicts()}}

    def names(owner):
        scored = api.expect(200, "POST", f"{owner}/scores", **body)["items"]
        listed = api.read(f"{owner}/segments")["segments"]
        found = {item["segment"]: item["segment_name"] for item in scored}
        assert found.items() <= {it["key"]: it["name"] for it in listed}.items()
        return found

    series = "/v1/series/live"
    alone, first = (f"/v1/jobs/{api.run(table, **it)['id']}" for it in ({}, {"series": "live"}))
    for owner in (alone, first, series):
        assert names(owner)["s1"] != owner
        api.expect(200, "PATCH", f"{owner}/segments/s1", json={"name": owner})
        assert names(owner)["s1"] == owner
    assert service.new_tenant().expect(404, "POST", f"{series}/scores", **body)

    second = f"/v1/jobs/{api.run(table, series='live', n_segments=2)['id']}"
    assert names(series) == names(second) != names(first)
    api.expect(204, "DELETE", second)
    api.expect(404, "POST", f"{second}/scores", **body)
    assert names(series) == names(first)
    api.expect(204, "DELETE", first)
    assert api.expect(409, "POST", f"{series}/scores", **body)["code"] == "series_has_no_result"


def test_a_missing_column_is_named_and_a_new_category_is_reported(finished, table):
    api, job = finished
    record = table.row(0, named=True)

    lacking = {name: value for name, value in record.items() if name != "monthly_fee"}
    problem = api.expect(422, "POST", f"{job}/scores", json={"records": [lacking]})
    assert problem["column"] == "monthly_fee"
    scored = api.expect(200, "POST", f"{job}/scores", json={"records": [record | {"plan": "Gold"}]})
    assert ["plan"] in [warning["columns"] for warning in scored["warnings"]]
    api.expect(422, "POST", f"{job}/scores", json={"records": [record] * 10_001})


def test_a_worker_scores_a_dataset_as_the_api_scores_records(months):
    api, _, _ = months
    new = samples.customer_table(300, seed=5).drop("churn")
    path = "/v1/series/monthly/scores"
    job = api.wait(api.expect(202, "POST", path, json={"dataset_id": api.upload(new)})["id"])

    assert (job["kind"], job["status"]) == ("scoring", "succeeded")
    directly = api.expect(200, "POST", path, json={"records": new.to_dicts()})["items"]
    assert api.items(f"/v1/jobs/{job['id']}/assignments") == directly
    csv = pl.read_csv(api.get(f"/v1/jobs/{job['id']}/assignments.csv").content)
    assert csv["reasons"].to_list() == ["; ".join(item["reasons"]) for item in directly]
    lacking = api.upload(new.drop("age"))
    assert api.expect(422, "POST", path, json={"dataset_id": lacking})["column"] == "age"


def test_doubled_prices_are_drift_and_a_fresh_sample_is_not(finished):
    api, job = finished
    fresh = samples.customer_table(1000, seed=9)

    def warned(frame):
        scored = api.expect(200, "POST", f"{job}/scores", json={"records": frame.to_dicts()})
        return [warning["columns"] for warning in scored["warnings"]]

    assert warned(fresh) == []
    assert warned(fresh.with_columns(pl.col("monthly_fee") * 2)) == [["monthly_fee"]]
