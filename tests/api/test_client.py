import socket
import threading
from contextlib import suppress
from datetime import date

import polars as pl
import pytest

from kinfold import Client, samples
from kinfold.client import ApiError
from tests.installation import free_port


@pytest.fixture
def client(service, api):
    with Client(service.url, api.key) as client:
        yield client


def test_from_a_path_to_a_list_of_customers_to_call(client, table, tmp_path):
    table.write_csv(tmp_path / "customers.csv")
    seen = []
    job = client.run(tmp_path / "customers.csv", progress=lambda _, done: seen.append(done))

    assert seen == sorted(seen) and seen[-1] == 1
    to_call = list(client.assignments(job.id, verdict="churn", status="active", limit=100))
    assert len(to_call) == client.segments(job.id).summary["churn"].active > 100
    saved = client.download(job.id, tmp_path / "call.csv", verdict="churn", status="active")
    assert pl.read_csv(saved)["customer_id"].to_list() == [it.customer_id for it in to_call]
    [scored] = client.score(job.id, table.head(1).to_dicts()).items
    assert scored.segment == next(client.assignments(job.id)).segment


def test_dataframes_give_what_the_file_gives(client):
    log = samples.purchase_log(300)
    frames = log, log.to_pandas(), log.to_pandas().set_index("customer_id")
    one, *others = (list(client.assignments(client.run(frame).id)) for frame in frames)
    assert others == [one, one]
    [scored] = client.score(
        next(client.jobs()).id, log.filter(customer_id="C00000001").to_dicts()
    ).items
    assert scored.customer_id == "C00000001"


def test_records_and_a_dataset_are_scored_as_of_a_given_day(client):
    log, day = samples.purchase_log(300), date(2028, 1, 1)
    job = client.run(log)
    scoring = client.wait(client.score_dataset(job.id, job.dataset_id, as_of=day).id)
    scored = client.score(job.id, log.to_dicts(), as_of=day).items
    assert list(client.assignments(scoring.id)) == scored
    assert scoring.options.churn.as_of == day
    assert {it.status for it in scored} == {"lapsed"}


def test_a_series(client, table):
    first, second = (client.run(rows, series="monthly") for rows in (table, table[10:]))
    client.rename(first.id, "s1", "Regulars")

    assert client.series("monthly").latest_job_id == second.id
    assert client.transitions(second.id).left == len(list(client.movers(second.id, change="left")))
    assert "Regulars" in [segment.name for segment in client.segments(second.id).segments]
    assert client.erase("C00000020").assignments == 2
    assert client.history("monthly", "C00000020") == []
    client.delete_job(first.id)
    assert [job.id for job in client.jobs(series="monthly")] == [second.id]


def test_a_dataset_is_scored_and_its_results_outlive_it(client, table):
    job, dataset = client.run(table), client.upload(table.head(50))
    scoring = client.wait(client.score_dataset(job.id, dataset.id).id)
    client.delete_dataset(dataset.id)

    scored = list(client.assignments(scoring.id))
    assert scored == client.score(job.id, table.head(50).to_dicts()).items
    with pytest.raises(ApiError, match="no dataset"):
        client.score_dataset(job.id, dataset.id)


def test_a_refusal_carries_the_servers_words(client, table):
    with pytest.raises(ApiError, match="chrun") as refusal:
        client.run(table, columns={"churn": "chrun"})
    assert (refusal.value.status, refusal.value.column) == (422, "chrun")


def test_no_server_is_an_error_that_names_the_address():
    with pytest.raises(ApiError, match=r"No answer from http://127\.0\.0\.1"):
        Client(f"http://127.0.0.1:{free_port()}", "key", retries=1).job("job_1")


def test_an_upload_whose_answer_is_lost_is_retried_and_kept_once(service, api, table):
    def relay(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def lose_the_first_answer(listener):
        for losing in (True, False):
            caller, _ = listener.accept()
            with caller, socket.create_connection(("127.0.0.1", service.port)) as server:
                threading.Thread(target=relay, args=(caller, server), daemon=True).start()
                if losing:
                    server.recv(1)
                    caller.shutdown(socket.SHUT_RDWR)
                else:
                    relay(server, caller)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=lose_the_first_answer, args=(listener,), daemon=True).start()
        with Client(f"http://127.0.0.1:{listener.getsockname()[1]}", api.key) as client:
            dataset = client.upload(table)
    assert [(it["id"], it["rows"]) for it in api.items("/v1/datasets")] == [(dataset.id, 1500)]
