"""Uploads are read in child processes, so that no file takes the API's memory or its GIL."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from kinfold import logs
from kinfold.errors import Unavailable
from kinfold.service.datasets import reader
from kinfold.service.memory import REST_SECONDS, RETURNING
from kinfold.tables.table import Table

_KEEP_BELOW_MB = 256


class _Reader:
    """It exits when its input closes."""

    def __init__(self) -> None:
        self._process = psutil.Popen(
            [sys.executable, "-P", "-c", f"from {reader.__name__} import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | RETURNING | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )

    def ask(self, order: reader.Order) -> Table | Exception:
        try:
            pickle.dump((order, logs.tags()), self._process.stdin)
            self._process.stdin.flush()
            answer: Table | Exception = pickle.load(self._process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            self.close()
            return Unavailable(
                "reader_lost",
                "The process that read the file was stopped, or ran out of memory. Try again, or "
                "send fewer rows or columns.",
            )
        return answer

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def is_slim(self) -> bool:
        return self.is_alive and self._process.memory_info().rss < _KEEP_BELOW_MB * 2**20

    def close(self) -> None:
        with suppress(psutil.NoSuchProcess, OSError), self._process:
            self._process.kill()


class Readers:
    """One for each read under way. At rest one slim one is kept, so that none waits for imports."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Reader] = []
        self._rest = threading.Timer(REST_SECONDS, self.keep_one)
        atexit.register(self._close)

    def read(self, order: reader.Order) -> Table:
        with self._lock:
            self._rest.cancel()
            self._idle = [it for it in self._idle if it.is_alive]
            taken = self._idle.pop() if self._idle else _Reader()
        answer = taken.ask(order)
        with self._lock:
            self._idle.append(taken)
            self._rest.cancel()
            self._rest = threading.Timer(REST_SECONDS, self.keep_one)
            self._rest.daemon = True
            self._rest.start()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def keep_one(self) -> None:
        with self._lock:
            kept = next((it for it in self._idle if it.is_slim), None) or _Reader()
            surplus, self._idle = {*self._idle} - {kept}, [kept]
        for it in surplus:
            it.close()

    def _close(self) -> None:
        self._lock.acquire()  # for good, so that no timer starts another
        for it in self._idle:
            it.close()


READERS = Readers()
