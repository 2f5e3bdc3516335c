"""Generated requests, valid and not, get no 5xx and no answer outside the OpenAPI document."""

import subprocess
import sys

import pytest

from tests.crm.one_of_each import one_of_each

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
)
# Real ids, so that most requests get past the 404; deletions get made-up ones.
CONFIG = """
[[operations]]
exclude-method = "DELETE"
[operations.parameters]
"path.job_id" = "{job}"
"path.dataset_id" = "{dataset}"
"path.name" = "monthly"
"path.webhook_id" = "{webhook_id}"
"path.delivery_id" = "{delivery_id}"
"path.connection_id" = "{connection_id}"
"path.sync_id" = "{sync_id}"
"path.schedule_id" = "{schedule_id}"
"""
# Workers would call the addresses that these store. tests/crm sends them bad input instead.
TAKE_ADDRESSES = ("create_webhook", "create_connection", "change_connection")


@pytest.mark.slow
@pytest.mark.only_in("production")  # PostgreSQL refuses more values than SQLite does
def test_schemathesis(service, api, table, tmp_path):
    pytest.importorskip("schemathesis")
    dataset = api.upload(table)
    job = [api.wait(api.submit(dataset, series="monthly"))["id"] for _ in range(2)][-1]
    ids, _ = one_of_each(service, api, job)
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(job=job, dataset=dataset, **ids))
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {api.key}", "--checks", ",".join(CHECKS)),
        *("--phases", "examples,fuzzing", "--max-examples", "15", "--seed", "0"),
        *("--generation-database", "none", "--suppress-health-check", "all"),
        *(f"--exclude-operation-id={operation}" for operation in TAKE_ADDRESSES),
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
    assert {it["url"] for it in api.items("/v1/webhooks")} <= {f"{service.url}/hook"}
    addresses = {it["base_url"] for it in api.items("/v1/connections")}
    assert addresses <= {service.url, f"postgresql://127.0.0.1:{service.port}/none"}
