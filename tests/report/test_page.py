"""The web page in a real browser."""

import csv

import polars as pl
import pytest

from kinfold import samples

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.parametrize("service", ["embedded"], indirect=True)

MARKUP = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(1)>'


def enter(page, api):
    page.goto("/")
    page.get_by_label("API key").fill(api.key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Analyse a file")).to_be_visible()


def choose(page, content, name="customers.csv", place="Drop your file"):
    content = content if isinstance(content, bytes) else content.write_csv().encode()
    page.get_by_label(place).set_input_files({"name": name, "mimeType": "", "buffer": content})


def press(page, name):
    page.get_by_role("button", name=name).press("Enter")


def download(page, button):
    with page.expect_download() as started:
        press(page, button)
    return started.value.path().read_text()


def report_of(page):
    expect(page.get_by_role("button", name="Save report")).to_be_visible()
    page.wait_for_selector("#report[height]")
    return page.frame_locator("#report")


def test_from_upload_to_report_to_download(page, api, table):
    enter(page, api)
    named = table.with_columns(name="Zoë " + pl.col("customer_id"))
    choose(page, named.with_columns(pl.col("customer_id").replace("C00000001", "=1+1")))
    expect(page.get_by_label("Copy name to")).to_be_checked()
    expect(page.get_by_label("Copy churn to")).to_be_disabled()
    page.get_by_label("Copy payment to").check()
    expect(page.get_by_label("Use of churn")).to_have_value("churn")
    page.get_by_label("Use of region").select_option("Left out")
    page.get_by_label("Number of segments").fill("4")
    press(page, "Find segments")

    report = report_of(page)
    [job] = api.items("/v1/jobs")
    assert job["options"]["columns"]["exclude"] == ["region"]
    at_risk = api.items(f"/v1/jobs/{job['id']}/assignments", verdict="churn", status="active")
    expect(report.locator("h1")).to_contain_text(f"{len(at_risk)} active customers are at risk")
    expect(report.locator("article")).to_have_count(4)
    expect(report.locator("#file")).to_contain_text("region")
    expect(report.locator("article").first).to_have_css("border-top-width", "3px")

    page.get_by_text("Rename segments").press("Enter")
    page.get_by_label("Name of s1", exact=True).fill("Call first")
    page.keyboard.press("Enter")
    expect(report.locator("#s1 h3")).to_contain_text("Call first")

    listed = list(csv.DictReader(download(page, "at risk").splitlines()))
    assert [row["customer_id"].lstrip("'") for row in listed] == [
        it["customer_id"] for it in at_risk
    ]
    assert "Call first" in {row["segment_name"] for row in listed}
    calls = download(page, "call list")
    assert calls.startswith("\ufeffrank,customer_id,payment,name,") and ",Zoë C0" in calls
    everyone = download(page, "Download all").splitlines()
    assert len(everyone) == table.height + 1 and everyone[1].startswith("'=1+1,")
    assert download(page, "Save report") == api.get(f"/v1/jobs/{job['id']}/report?terms=page").text

    page.get_by_role("link", name="Earlier jobs").click()
    page.reload()
    page.get_by_role("link", name="customers.csv").click()
    expect(report_of(page).locator("#s1 h3")).to_contain_text("Call first")
    page.set_viewport_size({"width": 360, "height": 740})
    for root in (page.locator("html"), report.locator("html")):
        assert root.evaluate("it => it.scrollWidth") == 360

    assert page.evaluate("localStorage.length + document.cookie.length") == 0
    press(page, "Forget key")
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_refusals_are_answered_without_starting_again(page, api, table):
    page.refusals = [401, 422, 422, 422]
    page.goto("/")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    enter(page, api)

    awkward = table.with_columns(
        pl.col("churn").replace({"Yes": "A", "No": "B"}),
        pl.col("region").replace({"East": "東京都", "West": "大阪府", "North": "北海道"}),
        joined=pl.format("0{}/0{}/2020", pl.col("age") % 9 + 1, pl.col("age") % 7 + 1),
    )
    choose(page, awkward.write_csv().encode("utf-32-le"))
    reading = page.locator("#main-file")
    expect(reading.get_by_label("Encoding")).to_be_focused()
    page.keyboard.type("utf-32-le\n")
    expect(reading.get_by_label("Date format")).to_be_focused()
    reading.get_by_label("Date format").select_option("dmy")
    press(page, "Read again")

    page.get_by_label("Use of age").select_option("Left out")
    reading.get_by_label("Decimal mark").select_option(".")
    with page.expect_response(lambda response: response.status == 201):
        press(page, "Read again")
    press(page, "Find segments")
    expect(page.get_by_label("Value that means")).to_be_focused()
    expect(page.locator("#choices [role=alert]")).to_contain_text("'A', 'B'. Set “Value that")
    page.keyboard.type("A\n")
    report_of(page)
    [job], [dataset] = api.items("/v1/jobs"), api.items("/v1/datasets")
    assert job["dataset_id"] == dataset["id"]
    assert job["options"]["churn"]["positive"] == "A"
    assert job["options"]["columns"]["exclude"] == ["age"]


def test_a_dropped_file_with_the_wrong_parts_is_put_right(page, api, table):
    enter(page, api)
    renamed = table.with_columns(y="churn", x=pl.col("monthly_fee") * 2).with_columns(
        pl.col("churn").shuffle(0)
    )
    dropped = page.evaluate_handle(
        "csv => { let d = new DataTransfer(); d.items.add(new File([csv], 'a.csv')); return d }",
        renamed.write_csv(),
    )
    page.locator("#main-file .drop").dispatch_event("drop", {"dataTransfer": dropped})
    page.get_by_label("Use of customer_id").select_option("Left out")
    press(page, "Find segments")
    expect(page.locator("#choices [role=alert]")).to_contain_text("unless another column")

    page.get_by_label("Use of customer_id").select_option("Customer id")
    page.get_by_label("Use of y").select_option("Says who has left")
    page.get_by_label("Use of x").select_option("Recurring revenue")
    page.get_by_label("Use of age").select_option("Warns when low")
    press(page, "Find segments")
    report_of(page)
    [job] = api.items("/v1/jobs")
    chosen = job["options"]["columns"]
    assert (chosen["churn"], chosen["value"], chosen["exclude"]) == ("y", "x", ["churn"])
    assert job["options"]["churn"]["signals"] == {"age": "low"}
    expect(report_of(page).locator("main")).to_contain_text("“Used as: Warns when low or high”")

    page.go_back()
    press(page, "Remove")
    expect(page.get_by_role("button", name="Find segments")).to_be_hidden()
    assert len(api.items("/v1/datasets")) == 1


def test_markup_in_a_log_and_its_product_file_stays_text(page, api):
    log = samples.purchase_log(300).with_columns(pl.col("department").replace("Baby", MARKUP))
    products = log.select("product_id", "department", "category").unique()
    enter(page, api)
    lines = log.drop("department", "category").with_columns(pl.lit(1).alias(IMAGE))
    choose(page, lines, f"{IMAGE}.csv")
    choose(page, products, "products.csv", place="Add a product file")
    page.get_by_label("Use of category").select_option("Left out")
    expect(page.locator("#columns")).to_contain_text(IMAGE)
    counted = page.locator("#main-file .totals").text_content()
    assert counted.startswith("Counted: 300 customers, ")
    expect(page.locator("#main-file .status")).to_contain_text(IMAGE)
    press(page, "Find segments")

    report = report_of(page)
    [job] = api.items("/v1/jobs")
    assert job["options"]["columns"]["hierarchy"] == ["department", "product_id"]
    expect(report.locator("#totals")).to_have_text(counted)
    page.get_by_text("Rename segments").click()
    page.get_by_label("Name of s1", exact=True).fill(MARKUP + IMAGE)
    press(page, "Save names")
    expect(report.locator("#s1 h3")).to_contain_text(MARKUP + IMAGE)
    expect(report.locator("#tree")).to_contain_text(MARKUP)
    expect(report.locator(".masthead")).to_contain_text(IMAGE)
    expect(report.locator("#file")).to_contain_text(IMAGE)
    expect(report.locator("script, img")).to_have_count(0)
    page.get_by_role("link", name="Earlier jobs").click()
    expect(page.locator("#jobs")).to_contain_text(IMAGE)
    expect(page.locator("main script, main img")).to_have_count(0)


def test_a_waiting_job_can_be_canceled(page, service, api, table):
    """A series runs in order, so a job waits for as long as an earlier one seems to be running."""
    dataset = api.upload(table)
    first = api.wait(api.submit(dataset, series="held"))["id"]
    hold = "UPDATE jobs SET status = :status, due = 1e12 WHERE id = :id"
    service.sql(hold, status="running", id=first)
    try:
        waiting = api.submit(dataset, series="held")
        enter(page, api)
        page.goto(f"/#/jobs/{waiting}")
        expect(page.get_by_role("progressbar", name="Waiting for a worker")).to_be_visible()
        press(page, "Cancel")
        expect(page.get_by_role("heading", name="The job was canceled")).to_be_visible()
        assert api.read(f"/v1/jobs/{waiting}")["status"] == "canceled"
    finally:
        service.sql(hold, status="succeeded", id=first)


def test_the_api_docs_work_offline(page, service):
    page.goto("/docs#/Jobs/submit_job")
    expect(page.locator("#operations-Jobs-submit_job")).to_contain_text('"series": "monthly"')
    for path in ("/redoc", "/page/index.html", "/page/..%2Fmain.py", "/page/redoc.standalone.js"):
        assert service.operator.get(path).status_code == 404
