"""A suite's `prompts`: templates that are crossed with all of its tests."""

from __future__ import annotations

import json
import re
from hashlib import sha256
from typing import Any, NamedTuple

from fairtrial.evals.suites.files import Files
from fairtrial.formats import Map, Origin, locate, place, read_json, read_text
from fairtrial.model import Command, HarnessError, InputError, Options, shell
from fairtrial.store import Store, to_json

_KINDS = ("raw", "prompt", "messages", "file", "command", "function", "function_file")
_SECONDS = 60


class Template(NamedTuple):
    id: str
    input: Any
    at: Origin


def read_prompts(suite: Map, files: Files) -> list[Template]:
    entries = files.found.items(suite, "prompts")
    if entries and all(isinstance(each, Map) and "role" in each for each in entries):
        entries = locate([entries], place(entries))
    templates = []
    for index, entry in enumerate(entries):
        at = place(entries, index)
        with files.found.catching(at):
            name, content = _read(entry, at, files)
            safe = re.sub(r"[^\w.-]+", "-", name.strip(), flags=re.ASCII).strip("-")[:48]
            templates.append(Template(safe or _digest(name), locate(content, at), at))
    return templates


def _read(entry: Any, at: Origin, files: Files) -> tuple[str, Any]:
    """A prompt's name and its template."""
    if isinstance(entry, str) and entry.startswith("file://"):
        return entry.removeprefix("file://"), _file(entry, at, files)
    if isinstance(entry, str | list) or (isinstance(entry, Map) and "role" in entry):
        return f"{'prompt' if isinstance(entry, str) else 'chat'}-{_digest(entry)}", entry
    kinds = [kind for kind in _KINDS if isinstance(entry, Map) and entry.get(kind) is not None]
    if len(kinds) != 1:
        raise InputError(f"a prompt needs exactly one of {', '.join(_KINDS[:-1])}")
    files.found.unknown(entry, ("id", "label", *_KINDS))
    name, content = _described(entry, kinds[0], files)
    return files.found.text(entry, "id", name), content


def _described(entry: Map, kind: str, files: Files) -> tuple[str, Any]:
    value = entry[kind]
    if kind in ("raw", "prompt", "messages"):
        return f"{'string' if isinstance(value, str) else 'chat'}-{_digest(value)}", value
    if kind == "command":
        argv = shell(value) if isinstance(value, str) else files.found.texts(entry, kind)
        return f"function-{_digest(value)}", _printed_by(list(argv), files)
    path = files.found.text(entry, kind, "").removeprefix("file://")
    if kind == "file":
        return path, _file(path, place(entry, kind), files)
    script = files.find(path, entry, kind)
    program = "python3" if path.endswith(".py") else "node"
    return path, _printed_by([program, script], files) if script else ""


def _file(reference: str, at: Origin, files: Files) -> Any:
    path = files.find(reference, at)
    if not path:
        return ""
    text = read_text(path)
    # Parsed first, so that a var with a quote in it cannot break the JSON.
    if path.lower().endswith(".json") and _is_json_list(text):
        return read_json(path)
    return text


def _is_json_list(text: str) -> bool:
    try:
        return isinstance(json.loads(text), list)
    except (ValueError, RecursionError):
        return False


def _printed_by(argv: list[str], files: Files) -> Any:
    """The text, or the JSON with a prompt in it, that the suite's own program prints."""
    from fairtrial.engine.steps import step
    from fairtrial.evals.workspaces.bridge import failure

    argv[-1:] = [files.look_for(last) or last for last in argv[-1:]]
    variables = files.project.environment.variables
    command = Command(tuple(argv or [""]), str(files.folder), variables, timeout=_SECONDS)
    try:
        with step(Store(), Options(sandbox="none"), trusted=True) as stage:
            outcome = stage.run(command)
    except HarnessError as error:
        raise InputError(str(error)) from error
    if outcome.exit_code != 0:
        raise InputError(f"the prompt's program {failure(outcome)}")
    try:
        printed = json.loads(outcome.stdout)
    except (ValueError, RecursionError):
        return outcome.stdout.strip()
    if isinstance(printed, dict):
        return next((printed[key] for key in _KINDS[:3] if key in printed), printed)
    return printed


def _digest(value: Any) -> str:
    return sha256(to_json(value)).hexdigest()[:12]
