"""Codex CLI."""

from __future__ import annotations

import json
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from fairtrial.agents import thinking
from fairtrial.agents.base import CliAgent
from fairtrial.agents.launch import Launch
from fairtrial.agents.logins import Login, Saved, config_folder, read_settings, saved_login
from fairtrial.agents.reader import Reader, call, tokens
from fairtrial.agents.untrusted import Json
from fairtrial.model import Event, Problem

_ARGUMENTS = {
    "command_execution": "command",
    "file_change": "changes",
    "web_search": "query",
    "todo_list": "items",
}
_EXTRA_TOOLS = ("multi_agent", "goals", "image_generation")


class CodexReader(Reader):
    _started: frozenset[str] = frozenset()

    def read(self, kind: str, event: Json) -> None:
        item = event["item"]
        if kind == "item.started" and (start := _call(item)):
            self._started |= {item["id"].text}
            self.turn([start])
        elif kind == "item.completed":
            self._complete(item["type"].text, item)
        elif kind == "turn.failed":
            self.fail(event["error"]["message"].text)
        elif kind == "turn.completed":
            self.ended, usage = True, event["usage"]
            total = tokens(
                prompt=usage["input_tokens"].count,
                output=usage["output_tokens"].count,
                cache_read=usage["cached_input_tokens"].count,
                cache_write=usage["cache_write_input_tokens"].count,
                reasoning=usage["reasoning_output_tokens"].count,
            )
            self.settle(total)

    def _complete(self, kind: str, item: Json) -> None:
        if kind in ("agent_message", "reasoning"):
            self.turn([Event("thinking" if kind == "reasoning" else "text", item["text"].text)])
        elif start := _call(item):
            if item["id"].text not in self._started:
                self.turn([start])
            self._started -= {item["id"].text}
            text = item["aggregated_output"].text or item["result"]["content"].content
            failed = item["status"].text in ("failed", "declined")
            self.result(item["id"], text, failed=failed, tool=start.tool or "")


def _call(item: Json) -> Event | None:
    kind = item["type"].text
    if kind == "mcp_tool_call":
        return call(
            f"mcp__{item['server'].text}__{item['tool'].text}", item["id"], item["arguments"]
        )
    if not (key := _ARGUMENTS.get(kind)):
        return None
    arguments = {key: _unwrapped(item[key].text) if key == "command" else item[key].value}
    if first := next(iter(item["changes"]), None):
        arguments["path"] = first["path"].text
    return call(kind, item["id"], Json(arguments))


def _unwrapped(command: str) -> str:
    """What the model asked for, without the `bash -lc` that Codex puts around it."""
    with suppress(ValueError):
        match shlex.split(command) if len(command) < 100_000 else None:
            case [_, "-lc" | "-c", line]:
                return line
    return command


class Codex(CliAgent, frozen=True):
    name = program = "codex"
    reader = CodexReader
    apis = ("responses",)
    honours = ("system_prompt", "sandbox_mode", "approval_policy")
    levels = ("off", "none", "minimal", "low", "medium", "high", "xhigh", "max")

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        yield from self.one_of(
            "sandbox_mode", ("read-only", "workspace-write", "danger-full-access")
        )
        yield from self.one_of("approval_policy", ("never", "on-request", "on-failure"))
        tools = set(self.settings.tools)
        if tools and not ("bash" in tools and tools & {"edit", "write"}):
            fix = "List bash and edit, or remove 'tools'."
            yield Problem("codex always has a shell and a tool that edits files", fix=fix)

    def private_files(self, environ: Mapping[str, str]) -> tuple[Path, ...]:
        return (config_folder(environ, "CODEX_HOME", ".codex") / "auth.json",)

    def saved_key(self, environ: Mapping[str, str], provider: str) -> str:
        if provider != self.provider:
            return ""
        saved = Json(read_settings(*self.private_files(environ)))
        return environ.get("CODEX_API_KEY") or saved["OPENAI_API_KEY"].text

    def login(self, environ: Mapping[str, str], provider: str) -> Login | None:
        if provider != self.provider or environ.get("OPENAI_BASE_URL"):
            return None
        (file,) = self.private_files(environ)
        saved = Saved(file, "tokens", "openai", "access_token", "refresh_token", expires=None)
        return saved_login("your ChatGPT login", ("chatgpt.com", "*.chatgpt.com"), saved)

    def prepare(self, launch: Launch) -> None:
        settings = self.settings
        launch.add("exec", "--json", "--skip-git-repo-check", "--ephemeral")
        launch.option("--sandbox", settings.sandbox_mode or "danger-full-access")
        launch.option("--model", launch.route.model)
        launch.add("-")
        launch.skills(settings.skills)
        # It makes no `apply_patch` program if its folder lies in the temporary one.
        launch.env |= {"CODEX_HOME": launch.folder, "TMPDIR": f"{launch.seat.paths.tmp}/codex"}
        launch.shell('mkdir -p "$0"', launch.env["TMPDIR"])
        config = {
            "approval_policy": settings.approval_policy or "never",
            "model_reasoning_effort": thinking.for_openai(settings.thinking),
            "model_instructions_file": launch.put("system.md", settings.system_prompt),
            "developer_instructions": self.appended or None,
            "web_search": None if launch.may_search and not settings.tools else "disabled",
            "analytics.enabled": False,
            "features.plugins": False,
            "features.apps": False,
        }
        if settings.tools:
            config |= {f"features.{extra}": False for extra in _EXTRA_TOOLS}
        if launch.login:
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            launch.put_json("auth.json", {"tokens": launch.login, "last_refresh": now})
        else:
            launch.env["OPENAI_API_KEY"] = launch.key
            config |= {
                "model_provider": "gateway",
                "model_providers.gateway.name": "gateway",
                "model_providers.gateway.base_url": launch.url(),
                "model_providers.gateway.env_key": "OPENAI_API_KEY",
                "model_providers.gateway.wire_api": "responses",
            }
        launch.put("config.toml", _toml(config))


def _toml(config: Mapping[str, object]) -> str:
    """JSON's strings and booleans are TOML's too, but for one control code."""
    pairs = [(key, value) for key, value in config.items() if value is not None]
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in pairs)
    return "".join(lines).replace("\x7f", r"\u007f")
