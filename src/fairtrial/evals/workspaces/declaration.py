"""Reads `workspace`, `extensions` and a target's `hooks`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.evals.workspaces.hooks import (
    EVENTS,
    RULE_KINDS,
    AgentRules,
    CommandHook,
    Extension,
    Moment,
    Setting,
    Step,
)
from fairtrial.evals.workspaces.repos import RepoReader, path_at
from fairtrial.evals.workspaces.upkeep import Requirements
from fairtrial.formats import Findings, Map, locate, place
from fairtrial.model import Access, Copy, Image, Limits, Repository

_KEYS = ("scope", "template", "repos", "hooks", "env", "docker", "plugins")
_REJECTED = {
    "pool": "Delete it: workspaces are always reused.",
    **dict.fromkeys(("mode", "path", "static", "static_path"), "Use --workspace-path DIR."),
}
_AGENT_RULES = "agentv:agent-rules"
_MEGABYTES = {"": 2**-20, "k": 2**-10, "m": 1, "g": 2**10, "t": 2**20}


class Declaration(Struct, frozen=True):
    """One workspace, with every path made absolute."""

    exists: bool
    shared: bool
    copies: tuple[Copy, ...]
    repositories: tuple[Repository, ...]
    preparation: tuple[object, ...]
    """Hooks that come before any of the author's own."""
    steps: dict[str, list[Step]]
    """The author's hooks and extensions, in order, for each event that has any."""
    resets: dict[str, str]
    has_after_each_command: bool
    graders: Access

    def at(self, event: str, moment: Moment) -> list[Step]:
        return [replace(step, moment=moment) for step in self.steps.get(event, ())]


class Reader:
    def __init__(self, setting: Setting, found: Findings, environ: Mapping[str, str]) -> None:
        self.setting, self.found = setting, found
        self.folder = Path(setting.suite).parent
        self.hidden: set[Path] = set()
        self.repos = RepoReader(self.folder, found, environ, self.hidden)

    def read(
        self, of_suite: Map | None, of_test: Map | None, entries: Sequence[Any], target: Map | None
    ) -> Declaration:
        found = self.found
        workspace = self._merged(of_suite or Map(), of_test or Map())
        for key in _REJECTED.keys() & workspace.keys():
            found.error(f"'workspace.{key}' is not supported", workspace, key, _REJECTED[key])
        found.unknown(workspace, (*_KEYS, *_REJECTED))
        hooks, resets = self._hooks(found.mapping(workspace, "hooks"))
        of_target, target_resets = self._hooks(target or Map())
        extensions = self._extensions(entries, self._own_folder(workspace))
        steps = {}
        for event in EVENTS.values():
            own, targets = hooks.get(event, []), of_target.get(event, [])
            middle = [*(each for each in extensions if each.event == event), *own]
            steps[event] = [*middle, *targets] if event.startswith("before") else targets + middle
        copies, repositories = self._template(workspace), self.repos.read(workspace)
        plugins = self._plugins(workspace, copies, repositories)
        return Declaration(
            exists=of_suite is not None or of_test is not None or bool(entries),
            shared=found.choice(workspace, "scope", ("suite", "attempt"), "suite") == "suite",
            copies=copies,
            repositories=repositories,
            preparation=(*self._requirements(workspace), *plugins),
            steps={event: listed for event, listed in steps.items() if listed},
            resets=target_resets | resets,
            has_after_each_command="after_each" in hooks,
            graders=self._docker(self.found.mapping(workspace, "docker")),
        )

    def _merged(self, of_suite: Map, of_test: Map) -> Map:
        """The test's keys replace the suite's, except that hooks merge field by field."""
        if not (of_suite and of_test):
            return of_test or of_suite
        mapping = self.found.mapping
        general, own = mapping(of_suite, "hooks"), mapping(of_test, "hooks")
        hooks = own.over(general)
        for event in EVENTS.values():
            if event in general and event in own:
                hooks[event] = mapping(own, event).over(mapping(general, event))
        merged = of_test.over(of_suite)
        merged["hooks"] = hooks
        return merged

    def _own_folder(self, workspace: Map) -> str | None:
        """The folder of the file that holds the workspace, unless that is the suite."""
        file = place(workspace).file
        if not file or Path(file).absolute() == Path(self.setting.suite):
            return None
        return os.path.dirname(os.path.abspath(file))

    def _template(self, workspace: Map) -> tuple[Copy, ...]:
        text = self.found.text(workspace, "template")
        if not text:
            return ()
        if not os.path.exists(path := self._existing(text, workspace, "template")):
            return ()
        return (Copy(os.path.dirname(path) if os.path.isfile(path) else path, without=(".git",)),)

    def _requirements(self, workspace: Map) -> list[Requirements]:
        env = self.found.mapping(workspace, "env")
        keys = ("required_commands", "required_python_modules")
        self.found.unknown(env, keys)
        commands, modules = (tuple(self.found.texts(env, key)) for key in keys)
        return [Requirements(commands, modules)] if commands or modules else []

    def _plugins(
        self, workspace: Map, copies: Sequence[Copy], repositories: Sequence[Repository]
    ) -> list[object]:
        if workspace.get("plugins") is None:
            return []
        from fairtrial.evals.workspaces.plugins import read_plugins

        plugins = self.found.mapping(workspace, "plugins")
        template = copies[0].source if copies else None
        return [read_plugins(plugins, template, repositories, self.folder, self.found)]

    def _docker(self, docker: Map) -> Access:
        found = self.found
        if not docker or not found.require(docker, "image"):
            return Access()
        found.unknown(docker, ("image", "timeout", "memory", "cpus"))
        if "timeout" in docker:
            fix = "Script graders have the suite's timeout_seconds."
            found.warn("'docker.timeout' has no effect", docker, "timeout", fix)
        memory = None
        if text := found.text(docker, "memory"):
            if size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)i?b?", text.strip().lower()):
                memory = max(1, round(float(size[1]) * _MEGABYTES[size[2]]))
            else:
                found.wrong(docker, "memory", "a size such as 512m or 4g")
        limits = Limits(memory_mb=memory, cpus=found.number(docker, "cpus", least=0.01))
        return Access(image=Image(found.text(docker, "image", "")), limits=limits)

    def _hooks(self, hooks: Map) -> tuple[dict[str, list[Step]], dict[str, str]]:
        """The command and the kind of reset, for each event that has one."""
        found = self.found
        found.unknown(hooks, ("enabled", *EVENTS.values()))
        commands: dict[str, list[Step]] = {}
        resets = {}
        for event in EVENTS.values() if found.flag(hooks, "enabled", True) else ():
            hook = found.mapping(hooks, event)
            found.unknown(hook, ("command", "cwd", "timeout_ms", "reset"))
            reset = found.choice(hook, "reset", ("none", "fast", "strict"), "none")
            if reset != "none" and event.endswith("_each"):
                resets[event] = reset
            elif reset != "none":
                found.warn(f"'reset' has no effect in {event}", hook, "reset")
            if hook.get("command") is not None:
                commands[event] = [self._command(event, hook)]
        return commands, resets

    def _command(self, event: str, hook: Map) -> CommandHook:
        found, command = self.found, hook["command"]
        argv = command.split() if isinstance(command, str) else found.texts(hook, "command")
        if not argv:
            found.error("the hook's command is empty", hook, "command", "Name a program.")
        cwd = found.text(hook, "cwd", ".")
        if not cwd.startswith("{{workspace_path}}"):
            cwd = str(path_at(cwd, hook, "cwd" if "cwd" in hook else "command", self.folder))
        default = 60_000 if event.startswith("before") else 30_000
        seconds = found.number(hook, "timeout_ms", default, least=1) / 1000
        return CommandHook(self.setting, event, argv=tuple(argv), cwd=cwd, timeout=seconds)

    def _extensions(self, entries: Sequence[Any], workspace_folder: str | None) -> list[Step]:
        steps: list[Step] = []
        for index, entry in enumerate(entries):
            at = place(entries, index)
            text = entry.strip() if isinstance(entry, str) else ""
            if isinstance(entry, Map) and entry.get("id") == _AGENT_RULES:
                steps.append(self._agent_rules(entry))
            elif match := re.fullmatch(rf"{_AGENT_RULES}(?::(\w+))?", text):
                steps.append(self._agent_rules(locate({"hook": match[1]}, at)))
            elif match := re.fullmatch(r"file://(?P<file>.+):(?P<hook>\w+)", text):
                steps.append(self._extension(locate(match.groupdict(), at), workspace_folder))
            else:
                fix = f"Write file://PATH:HOOK, with one of {', '.join(EVENTS)}; or {_AGENT_RULES}."
                self.found.error(f"{str(entry)[:80]!r} is not an extension", at, fix=fix)
        return steps

    def _extension(self, entry: Map, workspace_folder: str | None) -> Extension:
        file = self._existing(entry["file"], entry, "file")
        self.hidden.add(Path(file))
        event = self._event(entry)
        return Extension(self.setting, event, file=file, workspace_file_dir=workspace_folder)

    def _agent_rules(self, entry: Map) -> AgentRules:
        self.found.unknown(entry, ("id", "hook", *RULE_KINDS))
        listed = {
            kind: [self._existing(text, entry, kind) for text in self.found.texts(entry, kind)]
            for kind in RULE_KINDS
        }
        return AgentRules(self.setting, self._event(entry), listed=listed)

    def _event(self, entry: Map) -> str:
        return EVENTS[self.found.choice(entry, "hook", EVENTS, "beforeAll")]

    def _existing(self, text: str, node: Map, key: str) -> str:
        path = path_at(text, node, key, self.folder)
        if not os.path.exists(path):
            self.found.error(f"{path} does not exist", node, key, "Give its path from this file.")
        return str(path)
