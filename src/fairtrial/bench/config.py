"""Reading a workspace's `bench.toml`."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec import Struct

from fairtrial import agents
from fairtrial.agents import Agent, AgentSettings
from fairtrial.agents.command import CommandAgent
from fairtrial.bench import skills
from fairtrial.bench.task_folder import CONFIG, TaskFolder
from fairtrial.formats import Findings, Map, did_you_mean, read_text, read_toml
from fairtrial.sandbox.tools import inside

_FOR_ADAPTERS = ("agent", "thinking", "system_prompt", "append_system_prompt", "tools")
_KEYS = (
    *_FOR_ADAPTERS,
    *("name", "provider", "model", "required_skills", "command"),
    *("reads", "pass_env", "base_url", "api_key_env"),
)
_LOOKS_LIKE_A_FILE = r"\S+\.(?i:md|txt|prompt)|[.~]{0,2}/\S+"


class Workspace(Struct, frozen=True):
    key: str
    path: str
    name: str
    agent: str
    provider: str | None = None
    model: str | None = None
    kept: tuple[str, ...] = ()
    """What in the workspace is its configuration: no trial gets it, and no result replaces it."""


def read_workspace(
    task: TaskFolder, key: str, folder: Path, found: Findings
) -> tuple[Workspace, Agent] | None:
    """`None` if it has problems, which are added to `found`."""
    with found.catching():
        config = read_toml(folder / CONFIG)
        with found.catching(config):
            return _Reader(task, folder, config, found).read(key)
    return None


class _Reader:
    def __init__(self, task: TaskFolder, folder: Path, config: Map, found: Findings) -> None:
        self._task, self._folder, self._config, self._found = task, folder, config, found
        self._kept = [CONFIG]

    def read(self, key: str) -> tuple[Workspace, Agent]:
        self._found.unknown(self._config, _KEYS)
        line = self._text("command")
        name = "command" if line else (self._text("agent") or "pi").lower()
        agent = self._command(line) if line else agents.create(name, self._settings())
        title, provider, model = map(self._text, ("name", "provider", "model"))
        title = title or self._folder.name
        return Workspace(
            key, str(self._folder), title, name, provider, model, tuple(self._kept)
        ), agent

    def _command(self, line: str) -> Agent:
        for key in _FOR_ADAPTERS:
            if self._config.get(key):
                fix = f"Remove '{key}', or remove 'command'."
                self._found.error(f"a command cannot honour '{key}'", self._config, key, fix)
        # A command has no way to load skills, but it may read those that it requires.
        reads = self._reads() + tuple(map(str, self._required_skills()))
        base_url, api_key_env = self._text("base_url"), self._text("api_key_env")
        return CommandAgent(line, reads, self._texts("pass_env"), base_url, api_key_env)

    def _settings(self) -> AgentSettings:
        system_prompt = self._text("system_prompt")
        of_project = skills.skills_in(skills.project_folders(self._task.root)).values()
        tools = (tool.strip() for listed in self._texts("tools") for tool in listed.split(","))
        return AgentSettings(
            provider=self._text("provider"),
            model=self._text("model"),
            thinking=self._text("thinking"),
            system_prompt=system_prompt and self._prompt("system_prompt", system_prompt),
            append_system_prompt=tuple(
                self._prompt("append_system_prompt", value)
                for value in self._texts("append_system_prompt")
            ),
            tools=tuple(filter(None, tools)),
            skills=tuple(map(str, dict.fromkeys([*self._required_skills(), *of_project]))),
            base_url=self._text("base_url"),
            api_key_env=self._text("api_key_env"),
            reads=self._reads(),
            pass_env=self._texts("pass_env"),
        )

    def _prompt(self, key: str, value: str) -> str:
        """A value is the name of a file if there is such a file, and otherwise the text itself."""
        # The workspace comes last, since an agent's result may have put a file of that name there.
        path = self._locate(value, (self._task.path, self._task.root, self._folder))
        if path and path.is_file():
            if path.is_relative_to(self._folder):
                self._kept.append(path.relative_to(self._folder).parts[0])
            return read_text(path)
        if re.fullmatch(_LOOKS_LIKE_A_FILE, value):
            fix = "Give a path from the workspace, the task folder or the project."
            self._found.error(f"'{key}' names {value}, which is not a file", self._config, key, fix)
        return value

    def _reads(self) -> tuple[str, ...]:
        task, paths = self._task, []
        for value in self._texts("reads"):
            path = self._locate(value, (task.root, task.path, self._folder))
            if path is None:
                fix = "Give a path from the project, the task folder or the workspace."
                self._found.error(
                    f"'reads' names {value}, which does not exist", self._config, "reads", fix
                )
            elif any(inside(str(path.resolve()), shut) for shut in task.answers() + task.private()):
                fix = "Move it out of the workspaces and the hidden material."
                self._found.error(
                    f"'reads' names {value}, which no agent may see", self._config, "reads", fix
                )
            else:
                paths.append(str(path))
                task.look_into(path.resolve())
        return tuple(paths)

    def _required_skills(self) -> list[Path]:
        required = self._texts("required_skills")
        folders = skills.project_folders(self._task.root) + skills.user_folders()
        known = skills.skills_in(folders) if required else {}
        for name in required:
            if name not in known:
                fix = did_you_mean(name, known) or f"Add {folders[0]}/{name}/SKILL.md."
                message = f"the required skill '{name}' is not installed"
                self._found.error(message, self._config, "required_skills", fix)
        return [known[name] for name in required if name in known]

    def _locate(self, value: str, starts: tuple[Path, ...]) -> Path | None:
        paths = (os.path.normpath(os.path.join(at, os.path.expanduser(value))) for at in starts)
        return next(map(Path, filter(os.path.exists, paths)), None)

    def _text(self, key: str) -> str | None:
        return (self._found.text(self._config, key) or "").strip() or None

    def _texts(self, key: str) -> tuple[str, ...]:
        return tuple(text for text in self._found.texts(self._config, key) if text.strip())
