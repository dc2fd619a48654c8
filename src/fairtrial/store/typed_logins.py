"""Logins that are typed into a suite or a target, and that no variable names.

A stored plan has a fingerprint in place of each, by which it is found again in the user's files.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from fairtrial.model import InputError, Plan
from fairtrial.store.files import from_json, to_json
from fairtrial.store.runs import RunFolder
from fairtrial.store.secrets import Secrets, is_worth_hiding, secrets_in

_WORD = r"[\w.~+/=%-]*\d[\w.~+/=%-]*"
_LOGIN = (
    rf"""(?i)://[^/\s:@]*:([^/\s@"'\\$<{{]+)@|://([\w.~%-]{{20,}})@"""
    rf"|(?:[?&][\w-]{{0,40}}(?:key|token|secret|sig|password)="
    rf"|\b(?:Bearer|Authorization: ?(?:Basic|token)) +|-(?:key|token|secret): *)({_WORD})"
)
_ADDRESSES = ("url", "base_url", "key", "env", "headers", "config")
_PROGRAMS = ("line", "argv", "command", "check")
_TEXTS = ("system_prompt", "append_system_prompt", "response")
_SETTINGS_FILES = (".yaml", ".yml", ".toml", ".json", ".jsonl")
_LARGEST_FILE = 16 << 20


def conceal_typed_logins(plan: Plan, secrets: Secrets) -> None:
    """Add a plan's logins to `secrets`, unless they are what a task is about."""
    tasks = {id(trial.task): trial.task for trial in plan.trials}.values()
    agents = {id(trial.entrant): trial.entrant.agent for trial in plan.trials}.values()
    graders = [part.settings for task in tasks for part in task.graders]
    others: list[object] = [part.settings for part in agents]
    for task in tasks:
        hooks = (*task.before, *task.after, *task.recipe.setup, *task.recipe.teardown)
        others += (hook.settings for hook in hooks)
        others += (repository.url for repository in task.recipe.repositories)
        others.append({"env": task.access.env})
    grading = {*_texts(graders)}
    given = _logins({text for text in _texts(others) if text[0] not in _TEXTS})
    checked = _logins({text for text in grading if text[0] in (*_ADDRESSES, *_PROGRAMS)})
    if not (given or checked):
        return
    prompts = to_json([task.prompt for task in tasks]).decode()
    expected = "\n".join(text for setting, _, text in grading if setting not in _ADDRESSES)
    for login in given | checked:
        if login not in prompts:
            # A grader may look for it in the agent's work, which must therefore stay as it is.
            secrets.add_typed(login, only_in_plan=login in expected, is_given=login in given)


def restored_plan(folder: RunFolder, secrets: Secrets, amend: Callable[[Plan], Plan]) -> Plan:
    """A stored plan with its secrets' values. Raises `InputError` if one is not to be found.

    One that `amend` drops, as with a check that has been changed since, is not missed.
    """
    file, stored = folder.plan_file, folder.plan_file.read_bytes()
    secrets.recall(stored, _words_in_files(folder))
    lost: dict[bytes, InputError] = {}
    plan = amend(from_json(secrets.restore(stored, str(file), lost), Plan, file))
    for placeholder, error in lost.items():
        if placeholder in to_json(plan):
            raise error
    return plan


def _texts(value: object, setting: str = "", name: str = "") -> Iterator[tuple[str, str, str]]:
    """Each text, with the outermost setting that tells its use and with its own name."""
    if isinstance(value, str):
        yield setting, name, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            is_telling = key in _ADDRESSES or key in _PROGRAMS or key in _TEXTS
            yield from _texts(inner, setting or (key if is_telling else ""), str(key))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _texts(inner, setting)


def _logins(texts: set[tuple[str, str, str]]) -> set[str]:
    found: set[str] = set()
    for setting, name, text in texts:
        if ":" in text or "Bearer" in text:
            found.update(match[match.lastindex or 0] for match in re.finditer(_LOGIN, text))
        if setting in ("key", "env", "headers") and re.fullmatch(_WORD, text[:1000]):
            found.update(value for _, value in secrets_in({name.replace("-", "_"): text}))
    return set(filter(is_worth_hiding, found))


def _words_in_files(folder: RunFolder) -> Iterator[str]:
    """What may be a login, in the files that a run was planned from."""
    plan = folder.plan()
    for path in map(Path, (*plan.hidden, *plan.private)):
        with suppress(OSError):
            for file in path.iterdir() if path.is_dir() else [path]:
                is_small = os.path.isfile(file) and file.stat().st_size < _LARGEST_FILE
                if is_small and file.suffix.lower() in _SETTINGS_FILES:
                    text = file.read_text(errors="replace")
                    yield from _logins({("", "", text)})
                    yield from re.findall(r"[\w.~+/=%-]{8,}", text)
