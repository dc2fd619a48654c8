"""From a target's settings to an agent or a judge."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from shlex import quote
from typing import TYPE_CHECKING

from fairtrial.agents.protocol import Agent
from fairtrial.evals.suites.nouns import Test
from fairtrial.evals.targets.answers import Answer
from fairtrial.evals.targets.catalog import Catalog, Target
from fairtrial.evals.targets.command import PLACEHOLDER, PLACEHOLDERS, CliTarget, Healthcheck
from fairtrial.evals.targets.folder import some_of
from fairtrial.evals.targets.program import Program, Surroundings
from fairtrial.formats import Map, did_you_mean, place
from fairtrial.gateway.providers import KNOWN
from fairtrial.model import Access, Entrant, InputError, Part, Problem
from fairtrial.sandbox.tools import which

if TYPE_CHECKING:
    from fairtrial.evals.targets.recordings import Fixtures
    from fairtrial.grading.judge import Judge

MODEL_APIS = ("openai", "azure", "anthropic", "gemini", "openrouter", "agentv")
CODING_AGENTS = {
    **dict.fromkeys(("claude-cli", "claude-sdk"), "claude"),
    **dict.fromkeys(("codex-cli", "codex-sdk", "codex-app-server"), "codex"),
    **dict.fromkeys(("copilot-cli", "copilot-sdk"), "copilot"),
    **dict.fromkeys(("pi-cli", "pi-rpc", "pi-sdk", "pi-coding-agent"), "pi"),
    "gemini-cli": "gemini",
    "opencode": "opencode",
    "mini-swe-agent": "mini-swe-agent",
}
_RECORDINGS = ("mock", "replay", "copilot-log")
_KEPT_ANYWAY = ("log_dir", "log_format", "stream_log", "verbose", "keep_temp_files")
_COMMON_KEYS = (
    *("label", "provider", "description", "grader_target", "workers", "fallback_targets"),
    *("runtime", "hooks", "timeout_seconds", *_KEPT_ANYWAY),
)
_CLI_KEYS = ("command", "cwd", "files_format", "healthcheck", "batch_requests", "reads", "pass_env")
_USUAL_KEYS = [name for service in KNOWN.values() for name in service.key_envs]
_MOCK_ANSWER = '{"answer":"This mock target has no response."}'


class Casting:
    """Makes agents and judges of one catalog's targets, and reports what is wrong with them."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.found = catalog, catalog.found
        self._fixtures: dict[Target, Fixtures] = {}

    def agent(self, target: Target, around: Surroundings, test: Test | None) -> Agent:
        """The target, and after it its `fallback_targets`. Only a recording needs the test."""
        at = place(target.settings, "fallback_targets")
        labels = self.found.texts(target.settings, "fallback_targets")
        if not labels:
            return self._agent(target, around, test)
        from fairtrial.evals.targets.wrappers import Fallback

        chain = filter(None, [target, *(self.catalog.target(label, at) for label in labels)])
        return Fallback(
            tuple(Entrant(t.name, Part.of(self._agent(t, around, test))) for t in chain)
        )

    def judge(self, target: Target, around: Surroundings) -> Judge:
        from fairtrial.evals.targets import models
        from fairtrial.grading.judge import Judge

        if target.provider not in MODEL_APIS or target.settings.get("fallback_targets"):
            return Judge(target.name, agent=Part.of(self.agent(target, around, None)))
        self._check_keys(target, models.KEYS)
        return Judge(target.name, model=models.model_of(target, self.found))

    def folder(self, target: Target) -> str | None:
        """The folder whose copy it runs in when the suite has no workspace."""
        if target.provider in (*MODEL_APIS, *_RECORDINGS):
            return None
        if target.provider in CODING_AGENTS and not target.settings.get("cwd"):
            return None
        folder = target.path("cwd", self.found)
        if not os.path.isdir(folder):
            fix = "Give its path from the suite's folder."
            self.found.error(f"there is no folder {folder}", target.settings, "cwd", fix)
            return None
        return folder

    def commands(self, target: Target) -> str:
        """The lines that may run for it, as they are written."""
        at = place(target.settings, "fallback_targets")
        labels = self.found.texts(target.settings, "fallback_targets")
        lines = []
        for each in filter(None, [target, *(self.catalog.target(label, at) for label in labels)]):
            lines.append(str(each.settings.get("command") or ""))
            with suppress(InputError):
                lines.append(_custom_line(each))
        return PLACEHOLDER.sub("", "\n".join(lines))

    def time_limit(self, target: Target) -> float | None:
        """For all of a trial. A `cli` target keeps its own, for each call."""
        seconds = self.found.number(target.settings, "timeout_seconds", least=0)
        return seconds if target.provider in (*MODEL_APIS, *CODING_AGENTS) else None

    def reads(self, target: Target) -> tuple[str, ...]:
        written = map(os.path.expanduser, self.found.texts(target.settings, "reads"))
        paths = tuple(os.path.normpath(target.files.folder / path) for path in written)
        for path in paths:
            if not os.path.exists(path):
                fix = "Give its path from the suite's folder."
                self.found.error(f"{path} does not exist", target.settings, "reads", fix)
        return paths

    def healthcheck(self, target: Target) -> tuple[Part, ...]:
        found, check = self.found, self.found.mapping(target.settings, "healthcheck")
        if not check:
            return ()
        found.unknown(check, ("url", "command", "cwd", "timeout_seconds"))
        url = found.text(check, "url")
        line = None if url or not found.require(check, "command") else self._line(check)
        cwd = os.path.normpath(target.files.folder / found.text(check, "cwd", ""))
        usual = found.number(target.settings, "timeout_seconds") or 60
        seconds = found.number(check, "timeout_seconds", least=0) or usual
        return (Part.of(Healthcheck(target.name, url, line, cwd, seconds)),)

    def _agent(self, target: Target, around: Surroundings, test: Test | None) -> Agent:
        make: Callable[[Target, Surroundings, Test | None], Agent] = self._cli
        if target.provider in MODEL_APIS:
            make = self._model
        elif target.provider in CODING_AGENTS:
            make = self._coding_agent
        elif target.provider in _RECORDINGS:
            make = self._recording
        with self.found.catching(target.settings, "provider"):
            return make(target, around, test)
        return CliTarget("")  # The problem is reported, so this never runs.

    def _model(self, target: Target, around: Surroundings, test: Test | None) -> Agent:
        from fairtrial.evals.targets import models

        self._check_keys(target, models.KEYS)
        system_prompt = self.found.text(target.settings, "system_prompt")
        return models.ModelTarget(models.model_of(target, self.found), system_prompt)

    def _coding_agent(self, target: Target, around: Surroundings, test: Test | None) -> Agent:
        from fairtrial.evals.targets import coding

        self._check_keys(target, coding.KEYS)
        reads = (*self.reads(target), *(around.copy.packages if around.copy else ()))
        return coding.coding_agent(CODING_AGENTS[target.provider], target, reads, self.found)

    def _recording(self, target: Target, around: Surroundings, test: Test | None) -> Agent:
        from fairtrial.evals.targets import recordings

        if target.provider == "mock":
            self._check_keys(target, ("response",))
            text = self.found.text(target.settings, "response", _MOCK_ANSWER)
            return recordings.Recording(Answer(text))
        if target.provider == "copilot-log":
            self._check_keys(target, recordings.LOG_KEYS)
            return recordings.copilot_session(target, self.found)
        if test is None:
            raise InputError("a replay target cannot be a judge")
        if target not in self._fixtures:
            self._check_keys(target, recordings.REPLAY_KEYS)
            self._fixtures[target] = recordings.Fixtures(target, self.found)
        return self._fixtures[target].recording(test)

    def _cli(self, target: Target, around: Surroundings, test: Test | None) -> Agent:
        found, settings = self.found, target.settings
        is_custom = target.provider != "cli"
        line = _custom_line(target) if is_custom else ""
        self._check_keys(target, _CLI_KEYS)
        if settings.get("command") or (not is_custom and target.require("command", found)):
            line = self._line(settings)
        if line and not is_custom and "{OUTPUT_FILE}" not in line:
            message = "the command has no {OUTPUT_FILE}, so it can give no answer"
            found.warn(message, settings, "command", "End it with: > {OUTPUT_FILE}")
        program = Program(line, target.path("cwd", found), around)
        own = Access(reads=self.reads(target), pass_env=tuple(found.texts(settings, "pass_env")))
        names = (os.path.relpath(path, around.repo_root) for path in program.exposed())
        flags = [f"the command names {name}, so the agent could read it" for name in names]
        if around.shared:
            flags.append(
                f"the target and a grader both use {some_of(around.shared, around.repo_root)}"
            )
        return CliTarget(
            program.line,
            found.text(settings, "files_format", "{path}"),
            found.number(settings, "timeout_seconds", least=0) or None,
            program.access() | own,
            program.programs(),
            flags=tuple(flags),
            answers_on_stdout=is_custom and "{OUTPUT_FILE}" not in line,
        )

    def _line(self, owner: Map) -> str:
        line = self.found.text(owner, "command", "")
        for name in set(PLACEHOLDER.findall(line)).difference(PLACEHOLDERS):
            known = [f"{{{each}}}" for each in PLACEHOLDERS]
            fix = did_you_mean(f"{{{name}}}", known) or f"They are {', '.join(known)}."
            self.found.error(f"there is no placeholder {{{name}}}", owner, "command", fix)
        return line

    def _check_keys(self, target: Target, keys: tuple[str, ...]) -> None:
        found, settings = self.found, target.settings
        found.unknown(settings, (*_COMMON_KEYS, *keys))
        for key in (key for key in _KEPT_ANYWAY if settings.get(key)):
            found.warn(f"'{key}' has no effect: every trial's logs are in the store", settings, key)
        runtime = settings.get("runtime") or "host"
        if runtime not in ("host", {"mode": "host"}):
            found.warn("'runtime' has no effect: every target runs sealed", settings, "runtime")
        if "base_url" in target.unset and target.key_env not in (None, *_USUAL_KEYS):
            target.require("base_url", found)  # Or the key would go to a service it is not for.
        if target.key_env and keys is _CLI_KEYS:
            found.warn("'api_key' has no effect here", settings, fix="Use `pass_env`.")
        if target.provider == "agentv":
            found.warn("this target is asked as a plain model, with no tools", settings, "provider")


def _custom_line(target: Target) -> str:
    """The line that runs `.agentv/providers/<provider>.ts`."""
    if target.provider.startswith("vscode"):
        fix = "Use `provider: copilot-cli`."
        raise InputError(Problem("an editor's window cannot run in a sandbox", fix=fix))
    name, folder = target.settings["provider"], target.files.folder
    for root in (folder, *folder.parents):
        for kind in ("ts", "js", "mts", "mjs"):
            if (file := root / ".agentv/providers" / f"{name}.{kind}").is_file():
                runtime = "bun run" if which("bun", os.environ) else "node"
                return f"{runtime} {quote(str(file))} {{PROMPT}}"
    known = ("cli", *MODEL_APIS, *CODING_AGENTS, *_RECORDINGS)
    fix = did_you_mean(target.provider, known) or f"Use one of: {', '.join(known)}."
    raise InputError(Problem(f"there is no provider '{name}'", fix=fix))
