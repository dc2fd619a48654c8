"""From a Harbor task folder to a `Task`."""

from __future__ import annotations

import os
import re
from itertools import dropwhile
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from fairtrial.agents.reference import SOLVER, Oracle
from fairtrial.evals.harbor import SETTINGS
from fairtrial.evals.harbor.refusals import check_environment, check_folder, refusal
from fairtrial.evals.harbor.settings import Settings
from fairtrial.evals.harbor.verifier import REWARDS, Collector, Verifier
from fairtrial.formats import Findings, Map, read_text, read_toml
from fairtrial.model import (
    Access,
    Image,
    InputError,
    Machine,
    Mount,
    Options,
    Part,
    Problem,
    Prompt,
    Task,
)

_ARTIFACTS = "/logs/artifacts"
_MACHINE = Machine("save", folders=("/logs/agent", _ARTIFACTS, REWARDS))
_TEN_MINUTES, _ONE_MINUTE = 600.0, 60.0
_SOONEST = 0.001


def without_canary(instruction: str) -> str:
    """Tasks start with a marker that keeps them out of training data. Agents do not get it."""
    marker = re.compile(r"(?i)\s*(?:#.*canary.*|<!--.*canary.*-->\s*)")
    lines = dropwhile(marker.fullmatch, instruction.split("\n"))
    return "\n".join(dropwhile(lambda line: not line.strip(), lines))


class TaskFolder:
    """Its problems go to `found`, unless they keep the rest from being read."""

    def __init__(self, path: Path, found: Findings, options: Options | None) -> None:
        self.path, self._found, self._settings = path, found, Settings(found, options)
        self._document = document = read_toml(path / SETTINGS)
        self.name = found.text(found.mapping(document, "task"), "name", path.name)
        self._agent, self._verifier, self._environment = (
            found.mapping(document, key) for key in ("agent", "verifier", "environment")
        )

    def task(self, threshold: float) -> Task:
        found, agent = self._found, self._agent
        check_folder(self.path, found)
        if self._document.get("steps"):
            raise InputError(refusal("a multi-step task", self._document, "steps"))
        separate = self._is_separate()
        listed = tuple(self._settings.artifacts(self._document, separate=separate))
        machine = replace(_MACHINE, artifacts=(_ARTIFACTS, *listed) if separate else ())
        access = self._access(self._environment, self.path / "environment", machine)
        online = self._settings.network(agent, self._environment) == "public"
        return Task(
            self.name,
            self._prompt(),
            graders=(Part.of(self._grader(access, separate, threshold)),),
            threshold=threshold,
            timeout=found.number(agent, "timeout_sec", least=_SOONEST),
            access=self._as(agent, access, "save"),
            protect=(),
            network=None if online else "none",
            data={"path": str(self.path)},
        )

    def oracle(self) -> Oracle:
        self._require(self.path / "solution" / SOLVER, "The oracle agent runs it.")
        env = self._settings.variables(self._found.mapping(self._document, "solution"))
        return Oracle(Mount(str(self.path / "solution"), "/solution", writable=True), env=env)

    def _prompt(self) -> Prompt:
        file = self.path / "instruction.md"
        if not (text := without_canary(read_text(file))):
            self._found.add([Problem("is empty", str(file), fix="Say what the agent is to do.")])
        return Prompt(text)

    def _is_separate(self) -> bool:
        table = self._verifier
        mode = self._found.choice(table, "environment_mode", ("shared", "separate"))
        if mode == "shared" and "environment" in table:
            message, fix = "a shared verifier has no environment of its own", "Remove one of them."
            self._found.error(message, table, "environment_mode", fix)
        return mode == "separate" or "environment" in table

    def _grader(self, agents: Access, separate: bool, threshold: float) -> Verifier:
        found, table, tests = self._found, self._verifier, self.path / "tests"
        own = found.mapping(table, "environment")
        has_image = separate and ("docker_image" in own or (tests / "Dockerfile").is_file())
        access = agents
        if has_image:
            access = self._access(own, tests, _machine_of(agents), add_files=False)
        elif own:
            access = self._access(
                own.over(self._environment), self.path / "environment", _machine_of(agents)
            )
        if not has_image:
            self._require(tests / "test.sh", "It grades the task.")
            access |= Access(mounts=(Mount(str(tests), "/tests", writable=True),))
        access = self._as(table, access, "artifacts" if separate else "restore")
        network = self._settings.network(table, own or self._environment)
        return Verifier(
            access | Access(env=self._settings.variables(table)),
            found.number(table, "timeout_sec", _TEN_MINUTES, least=_SOONEST),
            network != "no-network",
            threshold,
            tuple(self._collector(each, agents) for each in found.mappings(table, "collect")),
            protects=found.flag(table, "protect", True) and not separate,
        )

    def _collector(self, entry: Map, agents: Access) -> Collector:
        found = self._found
        self._settings.only_main(entry)
        found.require(entry, "command")
        timeout = found.number(entry, "timeout_sec", _ONE_MINUTE, least=_SOONEST)
        return Collector(found.text(entry, "command", ""), timeout, self._as(entry, agents, "save"))

    def _access(
        self, environment: Map, context: Path, machine: Machine, *, add_files: bool = True
    ) -> Access:
        found = self._found
        check_environment(environment, found)
        name, builds = found.text(environment, "docker_image"), (context / "Dockerfile").is_file()
        if name:
            builds = add_files and not builds and context.is_dir() and any(context.iterdir())
        elif not any(context.glob("docker-compose.y*ml")):
            self._require(context / "Dockerfile", "Or name a docker_image in task.toml.")
        workdir = found.text(environment, "workdir")
        if workdir and not workdir.startswith("/"):
            found.wrong(environment, "workdir", "an absolute path")
        image = Image(
            name or self.name,
            str(context) if builds else None,
            machine=replace(machine, workdir=workdir and os.path.normpath(workdir)),
            build_timeout=found.number(environment, "build_timeout_sec", _TEN_MINUTES, least=1),
        )
        settings = self._settings
        return Access(
            env=settings.variables(environment), image=image, limits=settings.limits(environment)
        )

    def _as(
        self, phase: Map, access: Access, changes: Literal["save", "restore", "artifacts"]
    ) -> Access:
        """The same machine, for a phase's user."""
        assert access.image
        outputs = () if changes == "save" else (REWARDS,)
        machine = replace(_machine_of(access), changes=changes, outputs=outputs)
        user = self._found.text(phase, "user")
        return replace(access, image=replace(access.image, user=user, machine=machine))

    def _require(self, file: Path, why: str) -> None:
        if not file.is_file():
            self._found.add([Problem("is missing", str(file), fix=f"Add it. {why}")])


def _machine_of(access: Access) -> Machine:
    assert access.image and access.image.machine
    return access.image.machine
