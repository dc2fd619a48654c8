"""What the gateway adds to a model call's first byte, and how many streams it holds at once.

The provider is the tests' scripted model. It and the gateway each have a process of their own.
"""

from __future__ import annotations

import multiprocessing
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

from benchmarks.timing import report
from fairtrial.model import Budget
from tests.support.gateway import Desk, model_request, send
from tests.support.scripted_model import Say, ScriptedModel

CALLS = 300
STREAMS = 200


def provide(pipe: Connection) -> None:
    """Streams of the model `held` stop halfway until the benchmark lets them all go on."""
    release = threading.Event()
    with ScriptedModel(
        lambda r: Say("Hello.", hold=release if r.model == "held" else None)
    ) as model:
        pipe.send((model.port, model.environ()))
        pipe.recv()
        release.set()
        pipe.recv()


def relay(pipe: Connection, environ: dict[str, str]) -> None:
    with Desk(environ) as plain, Desk(environ, budget=Budget(usd=1e6)) as budgeted:
        tickets = [plain.admit(), budgeted.admit(), plain.admit()]
        pipe.send([(ticket.port, ticket.token) for ticket in tickets])
        pipe.recv()
        tickets[-1].close()
        pipe.send(tickets[-1].usage)


def first_byte(port: int, target: str, body: bytes, token: str) -> float:
    """Milliseconds from connecting to the first byte of the model's own output."""
    started = time.perf_counter()
    with send(port, "POST", target, body, {"Authorization": f"Bearer {token}"}) as reply:
        reply.read(1)
        elapsed = time.perf_counter() - started
        if not reply.read().endswith(b"[DONE]\n\n"):
            sys.exit(f"a call ended early, with status {reply.status}")
    return elapsed * 1000


def time_first_bytes(job: str, provider: int, port: int, token: str, kilobytes: int) -> None:
    turns = [{"role": "user", "content": "word " * 200}] * kilobytes
    usage = {"include_usage": True}
    path, body = model_request(model="gpt-4o", stream=True, messages=turns, stream_options=usage)
    added = [
        first_byte(port, f"/model/openai{path}", body, token) - first_byte(provider, path, body, "")
        for _ in range(CALLS)
    ]
    report(f"added to the first byte, {job} (median)", statistics.median(added), 5, "ms")
    report("  95th percentile", statistics.quantiles(added, n=20)[-1], unit="ms")


def hold_streams(port: int, token: str, provider: Connection, gateway: Connection) -> None:
    path, body = model_request(model="held", stream=True)
    all_open = threading.Barrier(STREAMS, lambda: provider.send("go on"), timeout=60)

    def stream(_: int) -> bool:
        with send(port, "POST", f"/model/openai{path}", body, {"api-key": token}) as reply:
            reply.read(1)
            all_open.wait()
            return reply.read().endswith(b"[DONE]\n\n")

    started = time.perf_counter()
    with ThreadPoolExecutor(STREAMS) as pool:
        whole = sum(pool.map(stream, range(STREAMS)))
    seconds = time.perf_counter() - started
    gateway.send("count")
    counted = gateway.recv().input_tokens
    if (whole, counted) != (STREAMS, STREAMS * 100):
        sys.exit(f"of {STREAMS} streams, {whole} came whole and {counted} tokens were counted")
    report(f"{STREAMS} streams open at once, all whole and all counted", seconds)


def start(work: Callable[..., None], *arguments: object) -> Connection:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=work, args=(theirs, *arguments), daemon=True).start()
    return ours


def main() -> None:
    provider = start(provide)
    port, environ = provider.recv()
    gateway = start(relay, environ)
    plain, budgeted, crowded = gateway.recv()
    time_first_bytes("1 kB request", port, *plain, kilobytes=1)
    time_first_bytes("400 kB request", port, *plain, kilobytes=400)
    time_first_bytes("400 kB, dollar budget", port, *budgeted, kilobytes=400)
    hold_streams(*crowded, provider, gateway)


if __name__ == "__main__":
    main()
