"""Calls a function in a user's JavaScript, TypeScript or Python file, in a process of its own."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.model import Access, Command, HarnessError, InputError, Options, Outcome

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Stage

LONGEST_REPLY_MB = 256
LOADING_SECONDS = 300


class Function(Struct, frozen=True):
    file: str
    names: tuple[str, ...]
    """The first of these that the file exports is called. `default` is a default export."""
    fields: tuple[str, ...] = ()
    """If any are given, all else that the function returns is dropped."""


def call(
    stage: Stage, function: Function, calls: Sequence[Sequence[Any]], like: Command
) -> list[Any]:
    """What the function returns for each list of arguments. `like` sets all but the program.

    The reply comes in a file, so the function and its children may print what they like.
    """
    name = f"bridge-{os.urandom(4).hex()}"
    reply = f"{stage.paths.control}/{name}.reply"
    request = {"file": function.file, "names": function.names, "fields": function.fields}
    request_file = stage.put(f"{name}.json", json.dumps(request | {"calls": calls, "reply": reply}))
    path = like.env.get("PATH") or stage.environ.get("PATH")
    argv = (*_caller(stage, function.file, path), request_file)
    access = like.access | Access(reads=(os.path.dirname(function.file),))
    outcome = stage.run(replace(like, argv=argv, access=access))
    called = f"{function.file}:{function.names[0]}"
    try:
        answer = json.loads(stage.read(reply, LONGEST_REPLY_MB << 20) or b"")
    except ValueError:
        raise HarnessError(f"{called} gave no usable reply: it {failure(outcome)}") from None
    if "error" in answer:
        printed = f" It printed: {_tail(outcome.stderr)}" if outcome.stderr.strip() else ""
        raise HarnessError(f"{called} failed: {stage.redact(answer['error'])}.{printed}")
    if answer["variables"]:
        stage.flag(f"{called} set {', '.join(answer['variables'])}, which no later step sees")
    return list(answer["results"])


def call_now(
    function: Function, calls: Sequence[Sequence[Any]], environ: Mapping[str, str]
) -> list[Any]:
    """`call` while a suite is read, outside any run. Like a hook, the code is trusted."""
    from fairtrial.engine import step
    from fairtrial.store import Store

    like = Command((), os.getcwd(), dict(environ), timeout=LOADING_SECONDS)
    try:
        with step(Store(), Options(sandbox="none"), trusted=True) as site:
            return call(site, function, calls, like)
    except HarnessError as error:
        raise InputError(str(error)) from error


def failure(outcome: Outcome) -> str:
    """How a command went wrong, as the end of a sentence."""
    if outcome.timed_out:
        return f"ran out of time after {outcome.seconds:.1f} s."
    printed = _tail(outcome.stderr) or _tail(outcome.stdout)
    return f"exited with status {outcome.exit_code}" + (f": {printed}" if printed else ".")


def python(path: str | None) -> str:
    """The user's Python, which has the packages that their code needs."""
    from shutil import which

    return which("python3", path=path) or sys.executable


def _tail(text: str) -> str:
    text = text.strip()
    hint = "\nWithout the npm package, use --builtin-allagents."
    needs_hint = "npm err" in text.lower() and "allagents" in text
    return (text if len(text) <= 2000 else f"…{text[-2000:]}") + hint * needs_hint


def _caller(stage: Stage, file: str, path: str | None) -> tuple[str, str]:
    """A runtime for the file, and the script that calls into it."""
    if file.endswith(".py"):
        runtime, script = python(path), "caller.py"
    else:
        from shutil import which

        choices = ("bun", "node") if file.endswith("ts") else ("node", "bun")
        found = (which(name, path=path) for name in choices)
        runtime, script = next(filter(None, found), ""), "caller.mjs"
        if not runtime:
            raise HarnessError(f"{file} needs Node.js or Bun on PATH. Install one of them.")
    return runtime, stage.put(script, Path(__file__).with_name(script).read_bytes())
