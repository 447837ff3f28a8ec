"""The tracer and the service, on simulated answers. The service runs as its own process, on loopback."""

import asyncio
import contextlib
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from measure import ms, seconds, show
from methods import simulated_model
from peers import COMMAND, pybkt

import knowtrace as kt
from knowtrace.core.belief import update

EXAMPLE = Path(__file__).parents[1] / "examples" / "answers.csv"
CONNECTIONS, SECONDS = 32, 3

empty = FastAPI()


@empty.post("/v1/answers")
async def nothing() -> None:
    pass


def bare_update(known: float, correct: int, learn: float, forget: float, guess: float, slip: float) -> float:
    if correct:
        posterior = known * (1.0 - slip) / (known * (1.0 - slip) + (1.0 - known) * guess)
    else:
        posterior = known * slip / (known * slip + (1.0 - known) * (1.0 - guess))
    return posterior * (1.0 - forget) + (1.0 - posterior) * learn


def tracer(settings: Any) -> None:
    answers = kt.simulate(plain := kt.fit(EXAMPLE), 500, 20)["student", "skill", "correct"].rows()

    def bare() -> None:
        for _, _, correct in answers:
            bare_update(0.4, correct, 0.1, 0.0, 0.2, 0.1)

    def own() -> None:
        for _, _, correct in answers:
            update(0.4, 0.6, 0, correct, 0.1, 0.0, 0.2, 0.1)

    def observe(live: kt.Tracer) -> None:
        for student, skill, correct in answers:
            live.observe(student, skill, correct)

    richer = kt.fit(EXAMPLE, ability=True)
    taken = {
        "a bare function that only updates one belief": seconds(bare) / len(answers),
        "knowtrace's own update, which also survives long runs": seconds(own) / len(answers),
        "`observe`, plain model": seconds(observe, lambda: kt.Tracer(plain)) / len(answers),
        "`observe`, with ability": seconds(observe, lambda: kt.Tracer(richer)) / len(answers),
    }
    if settings.pybkt:
        taken["pyBKT's roster"] = pybkt(settings.pybkt, EXAMPLE, "roster")["seconds"]
    least = min(taken.values())
    rows = [[name, f"{each * 1e6:,.2f} µs", f"{each / least:,.1f}x"] for name, each in taken.items()]
    show("The tracer", ["", "each answer", "against the bare function"], rows)


@contextlib.contextmanager
def served(*command: Any) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"KNOWTRACE_TOKEN": "benchmark"}
    with subprocess.Popen([*command, "--port", str(port)], env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while True:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)) or server.poll() is not None:
                        break
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()


def load(port: int, path: str, body: Callable[[], Any], connections: int, duration: float = SECONDS) -> list[float]:
    """Each request's seconds. The client is bare, so that it leaves the server its core."""
    taken, end = [], time.perf_counter() + duration

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.perf_counter() < end:
            content = b"" if (sent := body()) is None else json.dumps(sent).encode()
            head = (
                f"{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer benchmark\r\nContent-Type: application/json\r\n"
            )
            start = time.perf_counter()
            writer.write(f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content)
            reply = await reader.readuntil(b"\r\n\r\n")
            rest = await reader.readexactly(int(reply.partition(b"content-length: ")[2].partition(b"\r")[0]))
            if not reply.startswith(b"HTTP/1.1 200"):
                raise SystemExit(reply + rest)
            taken.append(time.perf_counter() - start)
        writer.close()

    async def clients() -> None:
        await asyncio.gather(*(client() for _ in range(connections)))

    asyncio.run(clients())
    return taken


def service(settings: Any) -> None:
    ids, plain = itertools.count(), simulated_model(200)
    richer = kt.fit(kt.simulate(plain, 100), ability=True)

    def answer(student: str | None = None) -> dict[str, Any]:
        n = next(ids)
        skills = [f"skill {n * 7 // 5000 % 200}"]
        return {"id": str(n), "student": student or f"s{n * 13 % 1000}", "skills": skills, "correct": n % 3 % 2}

    uvicorn = sys.executable, "-m", "uvicorn", "--app-dir", Path(__file__).parent, "--no-access-log", "live:empty"
    with served(*uvicorn) as port:
        baseline = len(load(port, "POST /v1/answers", answer, CONNECTIONS)) / SECONDS
    columns = []
    for index, model in enumerate([plain, richer]):
        model.save(path := settings.scratch / "served.json")
        with served(*COMMAND, "serve", path, "--db", settings.scratch / f"served{index}.db") as port:

            def latency(student: str, port: int = port) -> str:
                taken = load(port, "POST /v1/answers", lambda: answer(student), 1, 0.1)
                return f"{statistics.median(taken) * 1000:.2f} ms"

            def batches(student: str | None, port: int = port) -> list[float]:
                return load(
                    port, "POST /v1/answers/batch", lambda: {"answers": [answer(student) for _ in range(1000)]}, 1
                )

            rate = len(load(port, "POST /v1/answers", answer, CONNECTIONS)) / SECONDS
            history, question = len(batches("veteran")) * 1000, {"student": "veteran", "skills": ["skill 1"]}
            columns.append([
                f"{rate:,.0f}, **{rate / baseline:.2f}x** the empty endpoint's {baseline:,.0f}",
                f"{1000 / statistics.median(batches(None)):,.0f}",
                latency("newcomer"),
                f"{latency('veteran')} after {history:,}",
                ms(statistics.median(load(port, "GET /v1/mastery?student=veteran", lambda: None, 1, 0.3))),
                ms(statistics.median(load(port, "POST /v1/predict", question.copy, 1, 0.3))),
            ])  # fmt: skip
    names = [
        f"single answers a second, {CONNECTIONS} connections",
        "answers a second, in batches of 1,000",
        "latency, new student",
        "latency, after many answers",
        "`GET /v1/mastery` for that student",
        "`POST /v1/predict` for that student",
    ]
    show("The service, on SQLite", ["", "plain model", "with ability"], list(zip(names, *columns, strict=True)))
