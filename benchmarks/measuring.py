"""Time and peak memory, and a service to measure."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from kinfold import Client, samples
from tests.installation import Installation, installation


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: int
    result: Any


def measure(
    work: Callable[[], Any], processes: Callable[[], Iterable[psutil.Process]], repeats: int = 1
) -> Cost:
    """The median time of `work`, and the highest summed resident memory of `processes`."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while True:
            with suppress(psutil.Error):
                peak = max(peak, sum(process.memory_info().rss for process in processes()))
            if done.wait(0.1):
                return

    threading.Thread(target=watch, daemon=True).start()
    times = []
    try:
        for _ in range(repeats):
            started = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - started)
    finally:
        done.set()
    return Cost(median(times), round(peak / 2**20), result)


def measure_command(*command: object, repeats: int = 1, **options: Any) -> Cost:
    running: list[psutil.Process] = []

    def run() -> str:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = psutil.Popen([str(part) for part in command], **pipes, **options)
        running[:] = [process]
        output, _ = process.communicate()
        assert process.returncode == 0, output
        return output

    return measure(run, lambda: running, repeats)


def setups() -> list[str]:
    return ["embedded", *(["production"] if "KINFOLD_TEST_POSTGRES" in os.environ else [])]


@contextmanager
def warm_service(
    setup: str = "embedded", workers: int = 1, **settings: object
) -> Iterator[tuple[Installation, Client]]:
    """A service that has been up for a while and has run a job."""
    with TemporaryDirectory() as folder, installation(setup, Path(folder), **settings) as site:
        site.start(workers)
        with Client(site.url, site.operator.key, timeout=3600) as client:
            client.run(samples.customer_table(300))
            site.wait_until_idle()
            yield site, client


def whole_job(client: Client, file: Path, products: Path | None = None) -> str:
    """From the upload to the downloaded CSV, which lands beside `file`. Returns the job's id."""
    job = client.run(file, products=products)
    client.download(job.id, file.with_name("assignments.csv"))
    return job.id
