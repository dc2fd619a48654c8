"""Defining tasks and agents in Python, and running them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fairtrial import agents as adapters
from fairtrial.agents import Agent, AgentSettings
from fairtrial.agents.command import CommandAgent
from fairtrial.api.arguments import checked, listed, paths, typed
from fairtrial.api.result import Result
from fairtrial.api.runs import start
from fairtrial.engine import Progress
from fairtrial.grading import Grader
from fairtrial.grading.checks import DEFAULT_TIMEOUT, ShellCheck
from fairtrial.model import (
    Copy,
    Entrant,
    InputError,
    Options,
    Part,
    Plan,
    Problem,
    Prompt,
    Recipe,
    Task,
    Trial,
    trial_id,
)
from fairtrial.store import Store
from fairtrial.store.files import StrPath

_LISTS = {
    **dict.fromkeys(("append_system_prompt", "tools", "command", "pass_env"), listed),
    **dict.fromkeys(("skills", "reads"), paths),
}


def task(
    id: str,
    prompt: str,
    *,
    files: StrPath | None = None,
    graders: Sequence[Grader] = (),
    threshold: float = 1.0,
    timeout: float | None = None,
) -> Task:
    """The agent's workspace is a copy of the folder `files`, less any hidden material in it."""
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold of task '{id}' must be from 0 to 1, not {threshold}.")
    recipe = Recipe((Copy(os.path.abspath(files)),) if files else ())
    return Task(id, Prompt(prompt), recipe, tuple(map(Part.of, graders)), threshold, timeout)


def check(
    line: str,
    *,
    name: str | None = None,
    hidden: StrPath | None = None,
    junit: str | None = None,
    network: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
) -> Grader:
    """A shell line that passes by exiting with 0. It finds `hidden` at `$FAIRTRIAL_HIDDEN`."""
    if not line.strip():
        raise InputError("A check's line is empty, so it would always pass.")
    folder = os.path.abspath(hidden) if hidden else None
    return ShellCheck(name or line, line, folder, junit, network, timeout)


def agent(name: str, **settings: Any) -> Agent:
    """One of the supported agents, such as `pi` or `claude`. See `AgentSettings` for the rest."""
    settings |= {key: read(settings[key]) for key, read in _LISTS.items() if key in settings}
    return adapters.create(name, typed(AgentSettings(**settings), AgentSettings))


def command(
    line: str, *, reads: StrPath | Iterable[StrPath] = (), pass_env: Iterable[str] = ()
) -> Agent:
    """A shell line as an agent. It gets the prompt on standard input, and prints its answer."""
    return CommandAgent(line, paths(reads), listed(pass_env))


def run(
    tasks: Iterable[Task],
    agents: Mapping[str, Agent],
    options: Options | None = None,
    *,
    title: str = "python",
    hidden: StrPath | Iterable[StrPath] = (),
    store: Store | None = None,
    progress: Progress | None = None,
) -> Result:
    """Try every agent on every task. It blocks, but needs neither the main thread nor a loop."""
    tasks, options, hidden = list(tasks), checked(options or Options()), paths(hidden)
    if missing := [path for path in hidden if not os.path.exists(path)]:
        raise InputError(*(Problem("is to be hidden, but does not exist", at) for at in missing))
    entrants = [Entrant(name, Part.of(each)) for name, each in agents.items()]
    trials = tuple(
        Trial(trial_id(each.id, entrant.name, attempt), each, entrant, attempt)
        for each in tasks
        for attempt in range(1, options.repeat + 1)
        for entrant in entrants
    )
    if not trials:
        raise InputError("A run needs at least one task and one agent.")
    graders = (part.build() for each in tasks for part in each.graders)
    answers = {g.hidden for g in graders if isinstance(g, ShellCheck) and g.hidden}
    plan = Plan(
        "api",
        title,
        trials,
        options,
        project=str(Path.cwd()),
        hidden=tuple(sorted({str(Path(path).resolve()) for path in (*answers, *hidden)})),
        env_files=(os.path.abspath(".env"),),
    )
    return start(plan, store, progress)
