"""Serving a trial's app from its sandbox, for a person to click through."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from fairtrial.bench.features import read_document
from fairtrial.bench.planning import task_of
from fairtrial.engine import step
from fairtrial.engine.listeners import Listeners
from fairtrial.formats import Findings, Map
from fairtrial.grading.browser.app import App, port_of, read_app
from fairtrial.grading.browser.grader import NOTE
from fairtrial.grading.browser.launch import NotStarted, Running, running
from fairtrial.grading.browser.project import Project
from fairtrial.model import Access, InputError, Plan, Problem, Record, Snapshot
from fairtrial.sandbox.relay import relay
from fairtrial.sandbox.stage import Stage
from fairtrial.store import Store

_MOST_PORTS = 8


def preview(
    store: Store,
    plan: Plan,
    record: Record,
    workspace: Snapshot,
    port: int | None,
    say: Callable[[str], None],
) -> None:
    """Until the app exits or the user interrupts. It runs on a throwaway copy."""
    with (
        step(
            store,
            plan.options,
            project=plan.project,
            private=plan.private + plan.hidden,
            env_files=plan.env_files,
            snapshot=workspace,
        ) as stage,
        ExitStack() as stack,
    ):
        try:
            up = stack.enter_context(running(stage, _app(stage, plan, record), Access()))
        except NotStarted as error:
            raise InputError(f"The app of {record.id} did not start: {error}") from None
        url = stack.enter_context(_opened(stage, up, port, say))
        say(f"Serving {record.id} at {url} (Ctrl-C to stop)")
        while not (ended := up.service.outcome()):
            time.sleep(0.1)
        say(f"The app exited with status {ended.exit_code}.\n{ended.stderr[-1500:]}".strip())


def _app(stage: Stage, plan: Plan, record: Record) -> App:
    """As it was started for judging, if it was."""
    judged = msgspec.convert(record.notes.get(NOTE, {}), App)
    if judged.start:
        return judged
    stated, found = App(), Findings()
    if file := _features_file(plan):
        document = read_document(file)
        if isinstance(document, Map):
            stated = read_app(found.mapping(document, "app"), found)
    found.raise_problems()
    return Project(stage).complete(stated, App())


def _features_file(plan: Plan) -> Path | None:
    if plan.door == "bench":
        return task_of(plan).features_file
    file = plan.data.get("features") if plan.door == "judge" else None
    return Path(file) if file else None


@contextmanager
def _opened(
    stage: Stage, up: Running, port: int | None, say: Callable[[str], None]
) -> Iterator[str]:
    """The app's address on this machine. Its pages may also call its services, by their ports."""
    if stage.ticket.shared:
        yield up.url
        return
    with ExitStack() as stack:
        listeners = Listeners()
        stack.callback(listeners.close)

        def forward(outer: int, inner: int) -> int:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", outer)))
            listener.setblocking(False)
            serve = partial(relay, partial(stage.connect, inner))
            stack.enter_context(listeners.serving(listener, serve))
            return int(listener.getsockname()[1])

        own = port_of(up.url)
        try:
            opened = forward(own if port is None else port, own)
        except OSError as error:
            if port is not None:
                message = f"port {port} cannot be used: {error.strerror}"
                raise InputError(Problem(message, fix="Give another --port.")) from None
            opened = forward(0, own)
        for other in up.other_ports[:_MOST_PORTS]:
            try:
                say(f"Its service is at port {forward(other, other)}")
            except OSError:
                say(f"Port {other} is in use here, so pages cannot call that service directly")
        parts = urlsplit(up.url)
        yield parts._replace(netloc=f"{parts.hostname}:{opened}").geturl()
