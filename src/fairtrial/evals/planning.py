"""From suites to a plan. `validate` goes the same way, and stops short of running it."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from os.path import realpath
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from fairtrial.evals.attempts import ONCE, needed, series_of, trials_of
from fairtrial.evals.matrix import Cell, Matrix
from fairtrial.evals.request import Facts, Request
from fairtrial.evals.results.earlier import rows_to_keep
from fairtrial.evals.staging import Staging
from fairtrial.evals.suites.discovery import find_suites
from fairtrial.evals.suites.files import Files, Project
from fairtrial.evals.suites.loading import is_part_of_a_suite, load_suite, tags_of
from fairtrial.evals.suites.nouns import Suite
from fairtrial.evals.targets.casting import Casting
from fairtrial.evals.targets.catalog import FILE_NAMES, Catalog
from fairtrial.evals.targets.program import Surroundings
from fairtrial.formats import Findings, Origin
from fairtrial.model import Budget, InputError, Options, Plan, Problem
from fairtrial.sandbox.tools import inside

RESULTS = os.path.join(".agentv", "results")


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Reading a large suite makes millions of objects and no garbage, which is slow to search."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # With the next line, this counts them as old without a search.
        gc.unfreeze()
        if was_on:
            gc.enable()


@_without_collecting()
def plan_run(request: Request, options: Options, found: Findings) -> Plan:
    """Warnings go to `found`. Problems are raised, all at once."""
    project = Project(request.cwd, found)
    suites, cells = _read(request, project, found)
    if not cells and not found.problems:
        raise InputError(Problem("no test is selected", fix="Check --test-id and the tags."))
    earlier, kept = rows_to_keep(request)
    output = _output(request, earlier, suites, found)
    private = {output, earlier or output}
    private |= {realpath(root / RESULTS) for suite in suites for root in suite.files.roots}
    staging = Staging(project, cells, private)
    series = series_of(cells, staging, options.repeat)
    series = needed(series, series.keys() - kept.keys())
    trials = tuple(trials_of(series, found, carry_over=request.carry_over))
    options = _options(options, request, suites, cells, found)
    if found.problems:
        raise InputError(*shown(found.problems, request.cwd))
    facts = Facts(
        request,
        output,
        _labels(request, suites),
        {each.task.id: each.repeat for each in series.values() if each.repeat != ONCE},
        earlier,
        [row for key, row in kept.items() if key not in series],
    )
    return Plan(
        "eval",
        ", ".join(suite.name for suite in suites[:3]) + (", ..." if suites[3:] else ""),
        trials,
        options,
        str(project.root),
        hidden=tuple(sorted(staging.hidden)),
        private=tuple(sorted(private)),
        env_files=tuple(project.env_files),
        data=to_builtins(facts),
    )


@_without_collecting()
def validate(request: Request) -> tuple[list[Suite], Findings]:
    """What is wrong with targets, or comes of an unset variable, is only a warning here."""
    found, of_targets, result = Findings(), Findings(), Findings()
    project = Project(request.cwd, found, checking=True)
    of_targets.redact = found.redact
    catalogs = [path for path in request.paths if os.path.basename(path) in FILE_NAMES]
    for path in catalogs:
        _check_targets(os.path.join(request.cwd, path), project, of_targets)
    configs = [p for p in request.paths if os.path.abspath(p).endswith("/.agentv/config.yaml")]
    for path in configs:
        with found.catching():
            project.read_config(os.path.join(request.cwd, path))
    others = (path for path in request.paths if path not in (*catalogs, *configs))
    request = replace(request, paths=tuple(others))
    suites, cells = _read(request, project, of_targets)
    staging = Staging(project, cells, ())
    for cell in cells:
        staging.recipe(cell)
        staging.entrant(cell, repeated=False)
    excused = {p for p in found.problems if (p.file, p.line) in project.environment.unset}
    result.add(shown((p for p in found.problems if p not in excused), request.cwd))
    warnings = (*found.warnings, *excused, *of_targets.problems, *of_targets.warnings)
    result.add(shown(warnings, request.cwd), as_warnings=True)
    return suites, result


def _check_targets(path: str, project: Project, of_targets: Findings) -> None:
    """A file of targets that is named must at least be one."""
    catalog = Catalog(Files(project, path), path, project.found)
    catalog.labels()
    for label in (catalog := catalog.reporting_to(of_targets)).labels():
        if (target := catalog.target(label, Origin(path))) and target.provider != "replay":
            Casting(catalog).agent(target, Surroundings(str(project.root), ()), None)


def shown(problems: Iterable[Problem], cwd: str) -> list[Problem]:
    """By file and line, with paths from the current folder."""
    return [
        replace(each, file=each.file and each.file.removeprefix(f"{cwd}/"))
        for each in sorted(problems, key=lambda each: (each.file or "", each.line or 0))
    ]


def _read(
    request: Request, project: Project, of_targets: Findings
) -> tuple[list[Suite], list[Cell]]:
    suites = []
    required = {tag for tag in request.tags if "=" not in tag}
    paths = find_suites(request.paths, request.cwd, project.found)
    parts = set(filter(is_part_of_a_suite, paths)) if paths[1:] else set()
    for path in sorted(paths, key=parts.__contains__):
        if path in parts and Path(path) in project.hidden:
            continue  # A glob also matched the cases or the workspace of a suite that was read.
        with project.found.catching():
            tags = tags_of(path, project) if required or request.exclude_tags else set()
            if tags >= required and tags.isdisjoint(request.exclude_tags):
                suites.append(load_suite(path, project))
    matrix = Matrix(request, project, of_targets)
    return suites, [cell for suite in suites for cell in matrix.cells(suite)]


def _output(request: Request, earlier: str | None, suites: Sequence[Suite], found: Findings) -> str:
    # To the microsecond, since runs that are started together often share a millisecond.
    stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S-%fZ")
    output = realpath(os.path.join(request.cwd, request.output or earlier or f"{RESULTS}/{stamp}"))
    if os.path.isfile(output) or any(inside(realpath(s.files.suite), output) for s in suites):
        fix = "Give --output a folder of its own, since results are hidden from agents and graders."
        found.add([Problem("cannot take the results", output, fix=fix)])
    return output


def _labels(request: Request, suites: Sequence[Suite]) -> dict[str, str]:
    labels = {key: value for suite in reversed(suites) for key, value in suite.labels.items()}
    labels.update(tag.partition("=")[::2] for tag in request.tags if "=" in tag)
    return labels | ({"experiment": request.experiment} if request.experiment else {})


def _options(
    options: Options, request: Request, suites: list[Suite], cells: list[Cell], found: Findings
) -> Options:
    """The command line's options, with the suites' settings where it gives none."""
    if not request.workers_given:
        targets = {cell.column.target for cell in cells}
        of_targets = [found.integer(target.settings, "workers", least=1) for target in targets]
        limits = list(filter(None, (s.workers for s in suites))) or list(filter(None, of_targets))
        if limits:
            options = replace(options, workers=min(limits), fill_cluster=False)
    budgets = {cell.rules.budget for cell in cells}
    if options.budget == Budget() and (stated := list(filter(None, budgets))):
        total = sum(budget.usd for budget in stated)
        options = replace(options, budget=Budget(usd=total))
        for budget in stated if len(budgets) > 1 else ():
            message = f"budgets add up to one for the whole run, of ${total:g}"
            found.warn(message, budget.written_in, "budget_usd", "Give --budget to set another.")
    return options
