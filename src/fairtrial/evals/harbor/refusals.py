"""The parts of a Harbor task that fairtrial does not run. Each is named, never passed over."""

from __future__ import annotations

import os
import re
from pathlib import Path

from fairtrial.formats import Findings, Map, problem_at, read_text
from fairtrial.model import Problem

_FIX = "Leave this task out, or run it with Harbor."
_FILES = {
    "environment/docker-compose.yaml": "a Compose environment",
    "environment/docker-compose.yml": "a Compose environment",
    "tests/docker-compose.yaml": "a Compose verifier",
    "tests/docker-compose.yml": "a Compose verifier",
    "trajectory.json": "resuming from a trajectory",
}
_IN_ENVIRONMENT = ("gpus", "tpu", "mcp_servers", "skills_dir", "healthcheck")


def refusal(what: str, node: Map, key: str) -> Problem:
    return problem_at(f"{what} is not supported", node, key, _FIX)


def refuse(found: Findings, what: str, node: Map, key: str) -> None:
    found.add([refusal(what, node, key)])


def check_environment(environment: Map, found: Findings) -> None:
    for key in filter(environment.get, _IN_ENVIRONMENT):
        refuse(found, f"'{key}'", environment, key)
    if found.choice(environment, "os", ("linux", "windows")) == "windows":
        refuse(found, "a Windows task", environment, "os")


def check_folder(folder: Path, found: Findings) -> None:
    for name, what in _FILES.items():
        if (folder / name).exists():
            found.add([Problem(f"{what} is not supported", str(folder / name), fix=_FIX)])
    for part in ("tests", "solution"):
        for path in (folder / part, *(folder / part).rglob("*")):
            if path.is_symlink() and not _is_safe(path, folder):
                fix = "Put a copy in its place."
                message = "must link to something in the task, and not to a folder that holds it"
                found.add([Problem(message, str(path), fix=fix)])
            elif path.name == ".harborignore":
                _warn(found, "has no effect: every file is copied", path)
    dockerfile = folder / "environment/Dockerfile"
    if dockerfile.is_file() and re.search(r"(?im)^\s*ENTRYPOINT\b", read_text(dockerfile)):
        _warn(
            found, "its ENTRYPOINT is not run, so nothing that it starts will be there", dockerfile
        )


def _is_safe(link: Path, task: Path) -> bool:
    target = Path(os.path.realpath(link))
    return link.exists() and target.is_relative_to(task) and not link.is_relative_to(target)


def _warn(found: Findings, message: str, path: Path) -> None:
    found.add([Problem(message, str(path))], as_warnings=True)
