"""Finding, all at once, what would keep a run from giving true results."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from shlex import quote
from typing import TypeVar

from msgspec.structs import replace

from fairtrial.agents.protocol import Needs
from fairtrial.agents.registry import not_installed
from fairtrial.engine.room import Context
from fairtrial.engine.seat import AgentRoom
from fairtrial.engine.workshop import Workshop
from fairtrial.model import Command, HarnessError, InputError, Part, Problem, Trial
from fairtrial.sandbox.policy import View
from fairtrial.sandbox.tools import inside, which
from fairtrial.store import to_json

T = TypeVar("T")

_CAN_READ = "{{ [ -f {0} ] || [ -d {0} ]; }} && [ -r {0} ]"
_MOST_PROBES = 16
"""Trials that differ in what they may read share one policy, so a sample of them is probed."""


def problems_of(shop: Workshop, trials: Sequence[Trial], *, agents: bool = True) -> list[Problem]:
    """Without `agents`, only what grading stored work needs."""
    tasks = list({id(trial.task): trial.task for trial in trials}.values())
    problems = problems_of_starts(shop, trials, agents=agents)
    parts = [part for task in tasks for part in (*task.graders, *task.after)]
    models: list[tuple[str, str]] = []
    has_a_cli = False
    if agents:
        for entrant in _distinct(trial.entrant for trial in trials):
            needs = _needs(shop, entrant.agent)
            models += needs.models
            has_a_cli |= bool(needs.providers and needs.programs)
            for problem in (*needs.problems, *_missing(shop, needs)):
                problems.append(replace(problem, message=f"{entrant.name}: {problem.message}"))
    for part in (parts := list(_distinct(parts))):
        problems += part.build().problems(shop.environ)
    models += _models_in(shop, [part.settings for part in parts])
    problems += shop.gateway.problems(models)
    problems += (
        Problem(f"--pass-env names {name}, which is not set", fix="Set it, or drop the flag.")
        for name in shop.options.pass_env
        if name not in shop.environ
    )
    if (models or has_a_cli) and not problems:
        shop.gateway.warm_up()
    if agents and not problems and shop.sandbox.seals:
        unlike = {to_json((t.entrant, t.task.access)): t for t in trials}
        for trial in islice(unlike.values(), _MOST_PROBES):
            problems += probe(shop, trial, shop.agent(trial.entrant.agent)[1])
    return problems


def problems_of_starts(shop: Workshop, trials: Sequence[Trial], *, agents: bool) -> list[Problem]:
    """Those of ids, bases and trusted hooks, which are this machine's even with a cluster."""
    ids = Counter(trial.id for trial in trials)
    problems = [Problem(f"two trials have the id {name}") for name, n in ids.items() if n > 1]
    if agents:
        problems += _missing_files(shop, trials)
        tasks = (trial.task for trial in trials)
        hooks = (p for t in tasks for p in (*t.before, *t.recipe.setup, *t.recipe.teardown))
        for part in _distinct(hooks):
            problems += part.build().problems(shop.environ)
    return problems


def probe(shop: Workshop, trial: Trial, needs: Needs) -> list[Problem]:
    """Look, from inside the agent's real sandbox, for what must and must not be there."""
    with shop.folders.lend(shop.empty) as lent:
        seat = AgentRoom(
            Context(shop, lent, Path(shop.scratch), workdir=trial.task.access.workdir),
            trial,
            needs,
            120,
        )
        witnesses = list(_witnesses(shop.policy.view(seat.access, grading=False)))
        tests = [_CAN_READ.format(quote(path)) for path in witnesses]
        tests += [f"! command -v {quote(program)} >/dev/null" for program in needs.programs]
        script = "".join(f"if {test}; then echo {n}; fi\n" for n, test in enumerate(tests))
        try:
            with seat:
                outcome = seat.run(Command(("/bin/sh",), stdin=os.fsencode(script), log="probe"))
        except HarnessError as error:
            return [Problem(f"the sandbox does not work: {error}", fix="See `fairtrial doctor`.")]
    if outcome.exit_code != 0:
        return [Problem(f"the sandbox does not work: {outcome.stderr.strip()}")]
    name = trial.entrant.name
    found = [Problem(f"{name} could read this hidden path", path) for path in witnesses]
    fix = "Put its install on PATH, or name it under `reads`."
    found += [
        Problem(f"{name}: `{p}` is not there in the sandbox", fix=fix) for p in needs.programs
    ]
    return [found[int(number)] for number in outcome.stdout.split()]


def _witnesses(view: View) -> Iterator[str]:
    """Each denied file, and something in each denied folder, since a mask leaves its name."""
    places = [mount.place for mount in view.mounts]
    for path in view.denied:
        candidates: Iterable[str] = [path] if os.path.isfile(path) else []
        with suppress(OSError), os.scandir(path) as children:
            candidates = [child.path for child in islice(children, len(places) + 1)]
        for candidate in candidates:
            if not any(inside(candidate, place) or inside(place, candidate) for place in places):
                yield candidate
                break


def _needs(shop: Workshop, agent: Part) -> Needs:
    try:
        return shop.agent(agent)[1]
    except InputError as error:
        return Needs(problems=tuple(error.problems))


def _models_in(shop: Workshop, settings: object) -> Iterator[tuple[str, str]]:
    """Those that graders ask, at any depth: a `Model`, or the models of a judge's agent."""
    match settings:
        case {"model": {"provider": str(provider), "name": str(name)}}:
            yield provider, name
        case {"name": str(), "agent": {"kind": str(kind), "settings": dict(own)}}:
            yield from _needs(shop, Part(kind, own)).models
        case dict():
            yield from _models_in(shop, list(settings.values()))
        case list() | tuple():
            for inner in settings:
                yield from _models_in(shop, inner)


def _missing(shop: Workshop, needs: Needs) -> Iterator[Problem]:
    for program in needs.programs:
        if not which(program, shop.environ) and not needs.access.image:
            yield not_installed(program)
    for name in needs.access.pass_env:
        if name not in shop.environ:
            yield Problem(f"pass_env names {name}, which is not set", fix="Set it, or remove it.")


def _missing_files(shop: Workshop, trials: Sequence[Trial]) -> Iterator[Problem]:
    sources = {copy.source for trial in trials for copy in trial.task.recipe.copies}
    for path in sorted({*sources, *shop.options.caches}):
        if not os.path.exists(path):
            yield Problem("is to be copied into the workspace, but does not exist", path)


def _distinct(values: Iterable[T]) -> Iterable[T]:
    return {to_json(value): value for value in values}.values()
