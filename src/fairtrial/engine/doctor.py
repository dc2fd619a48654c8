"""Trying each part of the engine on this machine."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from fairtrial.engine.steps import step
from fairtrial.gateway.providers import providers_in
from fairtrial.model import Access, Command, FairtrialError, Options, shell
from fairtrial.sandbox import cgroups, limits
from fairtrial.sandbox.output import LARGEST_LOG
from fairtrial.sandbox.tools import which
from fairtrial.store import Store

_PROGRAMS = (
    "git",
    "node",
    "chromium",
    "pi",
    "claude",
    "codex",
    "gemini",
    "opencode",
    "copilot",
    "mini",
)


class Finding(Struct, frozen=True):
    subject: str
    detail: str
    ok: bool | None = None
    """`None` for what only some runs need."""


def examine(store: Store, options: Options) -> Iterator[Finding]:
    try:
        yield from _try_sandbox(store, options)
    except (FairtrialError, OSError) as error:
        yield Finding("sandbox", str(error), False)
    for program in _PROGRAMS:
        yield Finding(program, which(program, os.environ) or "not on PATH")
    keys = ", ".join(provider.name for provider in providers_in(os.environ))
    yield Finding("provider keys", keys or "none in the environment; a run also reads .env")


def _try_sandbox(store: Store, options: Options) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as shown:
        canary = Path(shown, "canary")
        canary.write_text("seen")
        with step(store, options, private=[str(canary)]) as room:
            yield Finding("store", str(store.path), True)
            line = 'echo ran > proof; cat "$CANARY"'
            command = Command(shell(line), env={"CANARY": str(canary)}, access=Access((shown,)))
            sealed = "seen" not in room.run(command).stdout
            name, ran = room.shop.sandbox.name, room.read("proof") == b"ran\n"
            yield Finding("sandbox", f"{name} {'runs' if ran else 'cannot run'} programs", ran)
            yield Finding("hidden files", "out of reach" if sealed else "can be read", sealed)
            port = room.listen(lambda connection: connection.close())
            room.connect(port).close()
            private = room.wired().loopback.private
            yield Finding(
                "network", "a private loopback" if private else "the host's", private or None
            )
            yield Finding("limits", _limits(options), True)
            by_stat = "one stat for each file" if room.lent.trusted else "reading every file"
            yield Finding("changes", f"found by {by_stat}", True)


def _limits(options: Options) -> str:
    means = "cgroups" if cgroups.parents() else "watching /proc, as no cgroup is delegated"
    enforced = f"{limits.memory_mb(options.limits)} MB and {limits.PROCESSES} processes, by {means}"
    disk = f"{limits.SHARE_OF_FREE_DISK:.0%} of the free disk; {LARGEST_LOG >> 20} MB of each log"
    return f"{enforced}; {disk}" if os.path.isdir("/proc/self/task") else disk
