"""Real server processes and a real PostgreSQL, all on loopback and all started here."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

TOKEN = "a-token-for-tests"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Service:
    def __init__(self, model, folder, url, *options, token=TOKEN):
        port = free_port()
        model.save(path := folder / f"model-{port}.json")
        self.log, self.url = folder / f"log-{port}.txt", f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "knowtrace", "serve", path, "--db", url, "--port", str(port), *options]
        with self.log.open("w") as log:
            environment = os.environ | {"KNOWTRACE_TOKEN": token}
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment, start_new_session=True)
        self.http, deadline = httpx.Client(base_url=self.url, trust_env=False, timeout=60), time.monotonic() + 60
        while not self.is_up():
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.05)
        token = token or re.search(r"token is: (\S+)", self.log.read_text())[1]
        self.http.headers["Authorization"] = f"Bearer {token}"

    def is_up(self):
        try:
            return self.http.get("/healthz").status_code == 200
        except httpx.TransportError:
            return False

    def post(self, id, student="ana", skill="percentages", correct=1, **more):
        return self.http.post(
            "/v1/answers", json={"id": id, "student": student, "skills": [skill], "correct": correct, **more}
        )

    def mastery(self, student="ana"):
        return {row["skill"]: row for row in self.http.get("/v1/mastery", params={"student": student}).json()["skills"]}

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Postgres:
    """A cluster of its own, so that a test can stop it. PostgreSQL refuses to run as root."""

    @staticmethod
    def programs():
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
        return next((Path(path).resolve().parent for path in found if path), None)

    def __init__(self):
        self.folder, self.port, self.count = Path(tempfile.mkdtemp()), free_port(), 0
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "-D", "data", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def run(self, program, *arguments):
        subprocess.run(
            [self.programs() / program, *arguments],
            cwd=self.folder,
            user=self.user,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-p {self.port} -h 127.0.0.1 -k {self.folder}")

    def stop(self):
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self):
        self.count += 1
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "tests", f"test{self.count}")
        return f"postgresql://tests@127.0.0.1:{self.port}/test{self.count}"
