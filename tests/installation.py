"""A whole kinfold, run as its users run it: real commands, processes and sockets."""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest
import redis
from sqlalchemy import create_engine, make_url, text

SETUPS = ("embedded", "production")
KINFOLD = (sys.executable, "-m", "kinfold")
# Generous, since the first job of a run may have to compile on a busy machine.
PATIENCE = 180


def eventually(condition, seconds=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def clean_environment():
    return {name: it for name, it in os.environ.items() if not name.startswith("KINFOLD_")}


class Api(httpx.Client):
    """Plain HTTP with a key, and the few steps that most tests begin with."""

    def __init__(self, url, key):
        super().__init__(
            base_url=url, headers={"Authorization": f"Bearer {key}".strip()}, timeout=PATIENCE
        )
        self.key = key

    def expect(self, status, method, path, **arguments):
        response = self.request(method, path, **arguments)
        assert response.status_code == status, f"{response.status_code} {response.text}"
        return response.json() if response.content else None

    def read(self, path, **query):
        return self.expect(200, "GET", path, params=query or None)

    def upload(self, source, **query):
        """A path, bytes or a polars frame, as a new dataset's id."""
        if isinstance(source, Path):
            source = source.read_bytes()
        body = source if isinstance(source, bytes) else source.write_csv()
        return self.expect(201, "POST", "/v1/datasets", content=body, params=query)["id"]

    def submit(self, dataset_id, **options):
        return self.expect(202, "POST", "/v1/jobs", json={"dataset_id": dataset_id} | options)["id"]

    def wait(self, job_id):
        def ended():
            job = self.read(f"/v1/jobs/{job_id}", wait=30)
            return job["finished_at"] and job

        return eventually(ended)

    def run(self, source, **options):
        job = self.wait(self.submit(self.upload(source), **options))
        assert job["status"] == "succeeded", job["error"]
        return job

    def items(self, path, **query):
        items, query = [], {"limit": 5000} | query
        while True:
            page = self.read(path, **query)
            items += page["items"]
            if page["next_cursor"] is None:
                return items
            query["cursor"] = page["next_cursor"]


class Stalled(psutil.Process):
    """Suspended until it is resumed, but for an instant each second: slow, and not frozen."""

    def stall(self):
        self._resumed = threading.Event()
        self._stirring = threading.Thread(target=self._stir, daemon=True)
        self._stirring.start()
        self.suspend()

    def _stir(self):
        with suppress(psutil.NoSuchProcess):
            while not self._resumed.wait(1):
                super().resume()
                self.suspend()

    def resume(self):
        self._resumed.set()
        self._stirring.join()
        super().resume()


class Installation:
    def __init__(self, folder, settings, command=KINFOLD):
        self.folder = folder
        self.command = command
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir = folder / "data"
        self.log = folder / "kinfold.log"
        self.settings = {
            "KINFOLD_DATA_DIR": str(self.data_dir),
            "KINFOLD_API_KEY": secrets.token_hex(16),
        } | settings
        self.embedded = "KINFOLD_BROKER_URL" not in settings
        self.operator = Api(self.url, self.settings["KINFOLD_API_KEY"])
        self.database = create_engine(
            settings.get("KINFOLD_DATABASE_URL", f"sqlite:///{self.data_dir}/kinfold.db"),
            pool_pre_ping=True,
            connect_args={"timeout": PATIENCE} if self.embedded else {"prepare_threshold": None},
        )
        self._started = []
        self._seen = set()
        self._stalled = []

    def run(self, *arguments, **settings):
        return subprocess.run(
            [*self.command, *arguments],
            env=clean_environment() | self.settings | settings,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def spawn(self, *arguments, tied=False, **settings):
        with self.log.open("a") as log:
            process = psutil.Popen(
                [*self.command, *arguments],
                env=clean_environment() | self.settings | settings,
                cwd=self.folder,
                stdin=subprocess.PIPE if tied else subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._started.append(process)
        return process

    def start(self, workers=1):
        if not self.embedded:
            migrated = self.run("migrate")
            assert migrated.returncode == 0, migrated.stderr
            for _ in range(workers):
                self.worker = self.spawn("worker")
        self.start_api()

    def start_api(self):
        self.server = self.spawn("serve", "--port", str(self.port))

        def answers():
            assert self.server.poll() is None, self.log.read_text()
            return listening(self.port) and self.operator.get("/healthz").is_success

        eventually(answers)

    def new_tenant(self):
        """Keys are made in this process: `kinfold keys create` would cost each test a second."""
        return self.new_key(secrets.token_hex(6))

    def new_key(self, tenant, read_only=False):
        from kinfold.service import keys

        with self.backend() as backend:
            api = Api(self.url, keys.create(backend, tenant, read_only=read_only))
        api.tenant = tenant
        return api

    @contextmanager
    def backend(self, **settings):
        from kinfold.service.backend import Backend
        from kinfold.settings import Settings

        unset = dict.fromkeys(("database_url", "broker_url", "storage_url"))
        given = {name.removeprefix("KINFOLD_").lower(): it for name, it in self.settings.items()}
        backend = Backend(Settings(**unset | given | settings))
        try:
            yield backend
        finally:
            backend.db.engine.dispose()

    def sql(self, statement, **values):
        with self.database.begin() as connection:
            result = connection.execute(text(statement), values)
            return result.all() if result.returns_rows else None

    def stored_assignments(self, job_id):
        return sum(map(len, self.stored_rows("JOIN jobs ON pk = job_pk AND id = :id", id=job_id)))

    def stored_rows(self, joining="", **values):
        """The assignments in the database, a frame for each part."""
        query = f"SELECT content FROM result_parts {joining} WHERE result_parts.kind = 'rows'"
        return [pl.read_ipc_stream(content) for (content,) in self.sql(query, **values)]

    def files(self):
        """The blobs and scratch files."""
        folders = self.data_dir / "blobs", self.data_dir / "scratch"
        # os.walk, unlike a glob, passes over a folder that is removed under it.
        walked = (entry for folder in folders for entry in os.walk(folder))
        return {Path(parent, name) for parent, _, names in walked for name in names}

    def unread(self, api, request, *headers, body=b""):
        """A connection that has sent a request such as "GET /v1/jobs", and read nothing."""
        caller = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        lines = f"{request} HTTP/1.1", "Host: x", f"Authorization: Bearer {api.key}", *headers
        caller.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        return caller

    def callers(self):
        """The addresses of the API's open connections."""
        return {connection.raddr for connection in self.server.net_connections()}

    def processes(self, *words):
        """Our live processes, orphans included, whose command line has all these words."""
        for root in self._started:
            with suppress(psutil.NoSuchProcess):
                self._seen |= {psutil.Process(root.pid), *root.children(recursive=True)}
        found = []
        for process in self._seen:
            with suppress(psutil.NoSuchProcess):
                if is_running(process) and all(it in " ".join(process.cmdline()) for it in words):
                    found.append(process)
        return found

    def stalled_job(self, api, dataset_id):
        """A job that stays running until its child, also returned, is resumed or killed."""

        def attempt():
            child = eventually(lambda: self.processes("kinfold.service.jobs.child"))[0]
            with suppress(psutil.NoSuchProcess):
                self._stalled.append(child := Stalled(child.pid))
                child.stall()
            job = api.submit(dataset_id)
            eventually(lambda: api.read(f"/v1/jobs/{job}")["status"] != "queued")
            if is_running(child):
                return job, child
            # It was caught on its way out of the previous job, and has been replaced.
            api.wait(job)
            return None

        return eventually(attempt)

    def wait_until_warm(self):
        """The children alone: on a slow machine, sweeps under a short lease never look idle."""
        self.wait_until_idle("kinfold.service.")

    def wait_until_idle(self, *words):
        """Until none of these processes is starting or warming up."""

        def used():
            return sum(sum(process.cpu_times()[:2]) for process in self.processes(*words))

        before = -1
        while (now := used()) - before > 0.06:
            before = now
            time.sleep(0.5)

    def resume_all(self):
        stalled, self._stalled = self._stalled, []
        for process in (*stalled, *self.processes()):
            with suppress(psutil.NoSuchProcess):
                process.resume()

    def stop(self):
        """Stop in good order, and fail if any process is left over."""
        self.resume_all()
        try:
            for root in self._started:
                if root.poll() is None:
                    root.terminate()
            eventually(lambda: not self.processes(), 40)
        finally:
            for process in self.processes():
                process.kill()
            for root in self._started:
                root.wait()
            self._started.clear()
            self.database.dispose()


def server_url(name):
    url = os.environ.get(f"KINFOLD_TEST_{name}")
    if not url:
        pytest.skip(f"KINFOLD_TEST_{name} names no server")
    return url


@contextmanager
def own_database(server):
    name = f"kinfold_test_{secrets.token_hex(6)}"
    admin = create_engine(server, isolation_level="AUTOCOMMIT", pool_pre_ping=True)
    with admin.connect() as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        with admin.connect() as connection:
            force = "WITH (FORCE)" if admin.dialect.name == "postgresql" else ""
            connection.execute(text(f"DROP DATABASE {name} {force}"))
        admin.dispose()


@contextmanager
def own_key_prefix(server):
    prefix = f"kinfold-test-{secrets.token_hex(6)}:"
    try:
        yield prefix
    finally:
        with redis.Redis.from_url(server) as broker:
            for key in broker.scan_iter(f"{prefix}*"):
                broker.delete(key)


@contextmanager
def installation(setup, folder, *, command=KINFOLD, postgres=None, broker=None, **settings):
    """Configured but not started. Keywords are settings, without their KINFOLD_ prefix."""
    with ExitStack() as stack:
        if setup == "production":
            postgres, broker = postgres or server_url("POSTGRES"), broker or server_url("REDIS")
            settings = {
                "database_url": stack.enter_context(own_database(postgres)),
                "broker_url": broker,
                "broker_prefix": stack.enter_context(own_key_prefix(broker)),
                "secret_key": secrets.token_hex(32),
            } | settings
        named = {f"KINFOLD_{name.upper()}": str(value) for name, value in settings.items()}
        running = Installation(folder, named, command)
        stack.callback(running.stop)
        yield running
