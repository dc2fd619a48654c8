"""The steps that a suite's author wrote: hook commands, extensions and `agent-rules`."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.evals.workspaces.bridge import Function, call, failure
from fairtrial.model import Access, Command, HarnessError, Problem, shell

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Site

EVENTS = {
    "beforeAll": "before_all",
    "beforeEach": "before_each",
    "afterEach": "after_each",
    "afterAll": "after_all",
}
RULE_KINDS = {
    "skills": (".claude/skills", ".agents/skills", ".codex/skills", ".pi/skills", "skills"),
    "hooks": (".claude/hooks", ".agents/hooks", ".codex/hooks", ".pi/hooks", "hooks"),
    "agents": (".agents/agents", ".codex/agents", "agents"),
    "rules": ("AGENTS.md", "CLAUDE.md", "rules"),
}
"""Each kind of agent rule, and where it is looked for in the workspace if none is listed."""

_RETURNED = ("metadata", "provider_context", "output", "agent_rules_paths")
_LONGEST_NOTE = 20_000


class Setting(Struct, frozen=True, omit_defaults=True):
    """The suite that a hook belongs to."""

    suite: str
    repo_root: str
    started_in: str
    builtin_allagents: bool = False


class Moment(Struct, frozen=True, omit_defaults=True):
    """The test that a hook is called for."""

    test_id: str = ""
    case_input: str | None = None
    case_metadata: dict[str, Any] | None = None


class Upkeep(Struct, frozen=True, omit_defaults=True):
    """A hook whose failure is an error of its own trials, and does not stop other suites."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []


class Step(Upkeep, frozen=True):
    setting: Setting
    event: str
    moment: Moment = Moment()

    def context(self, site: Site) -> dict[str, Any]:
        return {
            "workspace_path": site.paths.workspace,
            "test_id": self.moment.test_id,
            "eval_run_id": site.run_id,
            "case_input": self.moment.case_input,
            "case_metadata": self.moment.case_metadata,
        }

    @contextmanager
    def surroundings(self, site: Site, *reads: str) -> Iterator[Command]:
        """A command with no program yet, which has all that the author's code may count on."""
        setting = self.setting
        access = Access(reads=(setting.repo_root, os.path.dirname(setting.suite), *reads))
        command = Command((), setting.started_in, access=access, network=True, log=self.event)
        if not setting.builtin_allagents:
            yield command
            return
        from fairtrial.evals.plugins.stand_in import standing_in

        with standing_in(site, command) as changed:
            yield changed


class CommandHook(Step, frozen=True, kw_only=True):
    argv: tuple[str, ...]
    cwd: str
    timeout: float

    def run(self, site: Site) -> None:
        context = self.context(site)

        def value(match: re.Match[str]) -> str:
            found = context.get(match[1], match[0])
            is_text = not isinstance(found, dict)
            return found or "" if is_text else json.dumps(found, separators=(",", ":"))

        cwd, *argv = (re.sub(r"\{\{(\w+)\}\}", value, text) for text in (self.cwd, *self.argv))
        on_host = [self.cwd] if cwd == self.cwd else []
        with self.surroundings(site, *on_host) as command:
            stdin = json.dumps(context).encode()
            outcome = site.run(
                replace(command, argv=tuple(argv), cwd=cwd, stdin=stdin, timeout=self.timeout)
            )
        if outcome.exit_code != 0:
            fix = " Raise its timeout_ms." if outcome.timed_out else ""
            name = f"the {self.event} hook `{shlex.join(self.argv)[:200]}`"
            raise HarnessError(f"{name} {failure(outcome)}{fix}")
        keep(site.notes, {"output": outcome.stdout})


class Extension(Step, frozen=True, kw_only=True):
    file: str
    workspace_file_dir: str | None = None

    def run(self, site: Site) -> None:
        hook = next(name for name, event in EVENTS.items() if event == self.event)
        context = self.context(site) | {
            "hook_name": hook,
            "eval_dir": os.path.dirname(self.setting.suite),
            "workspace_file_dir": self.workspace_file_dir,
            "provider_context": site.notes.get("provider_context"),
            "agent_rules_paths": site.notes.get("agent_rules_paths"),
        }
        arguments = [{k: v for k, v in context.items() if v is not None}, {"hookName": hook}]
        function = Function(self.file, (hook, self.event), _RETURNED)
        with self.surroundings(site) as command:
            [returned] = call(site, function, [arguments], command)
        if isinstance(returned, dict):
            keep(site.notes, returned)


class AgentRules(Step, frozen=True, kw_only=True):
    """Copies the listed paths into the workspace, and reports where each kind of rule is."""

    listed: dict[str, list[str]]

    def run(self, site: Site) -> None:
        lines, paths = ["set -e"], {}
        for kind, usual in RULE_KINDS.items():
            folder = f".agentv/agent-rules/{kind}"
            paths[kind] = [f"{folder}/{os.path.basename(each)}" for each in self.listed[kind]]
            if self.listed[kind]:
                copy = shlex.join(["cp", "-RLf", *self.listed[kind], folder])
                lines += [f"mkdir -p {folder}", copy]
            else:
                lines += [f"if [ -e {each} ]; then echo {kind} {each}; fi" for each in usual]
        access = Access(reads=tuple(each for paths in self.listed.values() for each in paths))
        outcome = site.run(Command(shell("\n".join(lines)), access=access, log="agent-rules"))
        if outcome.exit_code != 0:
            raise HarnessError(f"agentv:agent-rules {failure(outcome)}")
        for kind, path in map(str.split, outcome.stdout.splitlines()):
            paths[kind].append(path)
        root = site.paths.workspace
        found = {kind: [f"{root}/{path}" for path in paths[kind]] for kind in paths}
        keep(site.notes, {"agent_rules_paths": found})


def keep(notes: dict[str, Any], returned: Mapping[str, Any]) -> None:
    """Add what a hook returned to what earlier ones did. Nothing that is there is changed."""
    for key in ("metadata", "provider_context"):
        if isinstance(returned.get(key), dict) and returned[key]:
            notes[key] = notes.get(key, {}) | returned[key]
    if isinstance(output := returned.get("output"), str) and output.strip():
        text = "\n".join(filter(None, (notes.get("hook_output"), output.rstrip())))
        is_cut = len(text) > _LONGEST_NOTE
        notes["hook_output"] = f"[cut; see the logs]{text[-_LONGEST_NOTE:]}" if is_cut else text
    rules = dict(notes.get("agent_rules_paths", {}))
    if isinstance(more := returned.get("agent_rules_paths"), dict):
        for kind in RULE_KINDS:
            if isinstance(more.get(kind), list) and more[kind]:
                rules[kind] = list(dict.fromkeys(map(str, rules.get(kind, []) + more[kind])))
    if rules:
        notes["agent_rules_paths"] = rules
        for key in ("metadata", "provider_context"):
            notes[key] = notes.get(key, {}) | {"agent_rules_paths": rules}
