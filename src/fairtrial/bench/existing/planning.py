"""From a project folder and its features to a plan."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fairtrial.agents import Needs, Seat
from fairtrial.bench.deriving import check_derivable
from fairtrial.bench.features import Grading, read_features
from fairtrial.bench.judging import Judging
from fairtrial.bench.task_folder import SUFFIX, answers_in, project_here, task_files_in
from fairtrial.formats import Findings
from fairtrial.grading.browser.app import is_address, port_of
from fairtrial.grading.browser.grader import WebApp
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
    Reply,
    Task,
    Trial,
    trial_id,
)


class Request(Struct, frozen=True):
    """What the user asked of `bench judge`. It is kept in `Plan.data`."""

    project: str
    features: str | None = None
    prd: str | None = None
    label: str = "llm-judge"
    eval_id: str | None = None
    judging: Judging = Judging()

    @classmethod
    def of(cls, plan: Plan) -> Request:
        return msgspec.convert(plan.data, cls)

    def prds(self) -> list[Path]:
        if self.prd:
            return [Path(self.prd)]
        project = Path(self.project)
        # The task's own copy comes first, as the agent could edit the one in its workspace.
        beside = task_files_in(project.parent) if project.name.endswith(SUFFIX) else []
        return beside or task_files_in(project)


class Absent(Struct, frozen=True):
    """In the place of an agent: the work is done."""

    def needs(self, environ: Mapping[str, str]) -> Needs:
        return Needs()

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        return Reply()


def plan_judging(asked: Request, options: Options, found: Findings) -> Plan:
    root = project_here()
    request = _located(asked, root)
    project = Path(request.project)
    task_folder = project.parent if project.name.endswith(SUFFIX) else None
    env_files = tuple(dict.fromkeys(str(at / ".env") for at in (task_folder, root) if at))
    grading = Grading()
    hidden: tuple[str, ...] = ()
    if request.features:
        grading = read_features(Path(request.features), request.judging, env_files, found)
        hidden = (request.features, *answers_in(Path(request.features).parent))
    else:
        check_derivable(request.prds(), request.judging, env_files, found)
    _check(request, root, found)
    # The features may lie in the very folder that is judged.
    inside = (Path(path) for path in hidden if Path(path).is_relative_to(project))
    copy = Copy(str(project), without=tuple(f"/{path.relative_to(project)}" for path in inside))
    name = (task_folder or project).name
    task = Task(name, Prompt(""), Recipe((copy,)), grading.graders, protect=grading.protect)
    entrant = Entrant(project.name.removesuffix(SUFFIX), Part.of(Absent()))
    trials = tuple(
        Trial(trial_id(task.id, entrant.name, attempt), task, entrant, attempt)
        for attempt in range(1, options.repeat + 1)
    )
    siblings = (str(path) for path in project.parent.glob(f"*{SUFFIX}") if path != project)
    return Plan(
        "judge",
        project.name,
        trials,
        replace(options, allow_hosts=options.allow_hosts + _running_at(request, grading)),
        project=str(root),
        hidden=hidden,
        private=(*siblings, str(root / "runs"), str(root / "evals")),
        env_files=env_files,
        env_files_win=True,
        data=msgspec.to_builtins(request),
    )


def _located(request: Request, root: Path) -> Request:
    def find(flag: str, path: str | None, is_folder: bool = False) -> str | None:
        if path is None:
            return None
        is_there = os.path.isdir if is_folder else os.path.isfile
        if at := next(filter(is_there, (Path(path), root / path)), None):
            return str(at.resolve())
        wanted = "folder" if is_folder else "file"
        raise InputError(Problem(f"is not a {wanted}", path, fix=f"Check the path after {flag}."))

    return replace(
        request,
        project=find("--project", request.project, is_folder=True),
        features=find("--features", request.features),
        prd=find("--prd", request.prd),
        judging=replace(request.judging, profile=find("--profile", request.judging.profile)),
    )


def _check(request: Request, root: Path, found: Findings) -> None:
    name, url = request.eval_id, request.judging.base_url
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,99}", name):
        found.add([Problem("--eval-id must be a plain name", fix="Use letters, digits, - and _.")])
    elif name and (taken := root / "evals" / name).exists():
        found.add([Problem("already exists", str(taken), fix="Give another --eval-id.")])
    if url is not None and not is_address(url):
        fix = "Write it like http://127.0.0.1:3000."
        found.add([Problem("--base-url is not a web address", fix=fix)])


def _running_at(request: Request, grading: Grading) -> tuple[str, ...]:
    """The user has named an app that runs outside the sandbox, so the browser may reach it."""
    apps = [g.app for part in grading.graders if isinstance(g := part.build(), WebApp)]
    usual = None if request.judging.starts else "http://127.0.0.1:3000"
    url = request.judging.base_url or next((app.url for app in apps if app.elsewhere), usual)
    if not url or not is_address(url):
        return ()
    host = urlsplit(url).hostname or ""
    return (f"[{host}]:{port_of(url)}" if ":" in host else f"{host}:{port_of(url)}",)
