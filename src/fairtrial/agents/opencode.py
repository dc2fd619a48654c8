"""OpenCode."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from fairtrial.agents import thinking
from fairtrial.agents.base import CliAgent
from fairtrial.agents.launch import Launch
from fairtrial.agents.logins import Login, Saved, config_folder, read_settings, saved_login
from fairtrial.agents.reader import Reader, call, tokens
from fairtrial.agents.untrusted import Json
from fairtrial.model import Api, Event

_PACKAGES: dict[Api, str] = {
    "chat": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "anthropic": "@ai-sdk/anthropic",
    "gemini": "@ai-sdk/google",
}
_SEEM_INSTALLED = """
for folder; do
    [ -e "$folder/package.json" ] && continue
    mkdir -p "$folder/node_modules" && echo "$0" > "$folder/package-lock.json"
done
"""


class OpenCodeReader(Reader):
    def read(self, kind: str, event: Json) -> None:
        part = event["part"]
        if kind == "step_start":
            self.began, self.ended = True, False
        elif kind in ("text", "reasoning"):
            self.turn([Event("text" if kind == "text" else "thinking", part["text"].text)])
        elif kind == "tool_use":
            tool, state = part["tool"].text, part["state"]
            self.turn([call(tool, part["callID"], state["input"])])
            failed = state["status"].text == "error" or state["metadata"]["exit"].count
            text = state["output"].text or state["error"].text
            self.result(part["callID"], text, failed=failed, tool=tool)
        elif kind == "step_finish":
            self.ended, self.failure = True, None
            self._count(part["tokens"])
        elif kind == "error":
            self.fail(event["error"]["data"]["message"].text or event["error"]["name"].text)

    def _count(self, used: Json) -> None:
        read, write = used["cache"]["read"].count, used["cache"]["write"].count
        reasoning = used["reasoning"].count
        prompt, output = used["input"].count + read + write, used["output"].count + reasoning
        usage = tokens(
            prompt=prompt, output=output, cache_read=read, cache_write=write, reasoning=reasoning
        )
        self.turn([], usage)


class OpenCode(CliAgent, frozen=True):
    name = program = "opencode"
    reader = OpenCodeReader
    levels = ("off", "minimal", "low", "medium", "high", "xhigh", "max")
    tools: ClassVar = {"write": ("edit",), "find": ("glob",), "ls": ("list", "glob")}
    needs_model = True

    def private_files(self, environ: Mapping[str, str]) -> tuple[Path, ...]:
        return (config_folder(environ, "XDG_DATA_HOME", ".local/share") / "opencode/auth.json",)

    def saved_key(self, environ: Mapping[str, str], provider: str) -> str:
        return Json(read_settings(*self.private_files(environ)))[provider]["key"].text

    def login(self, environ: Mapping[str, str], provider: str) -> Login | None:
        if provider != "openai" or environ.get("OPENAI_BASE_URL"):
            return None
        (file,) = self.private_files(environ)
        return saved_login("your ChatGPT login", ("chatgpt.com",), Saved(file, provider, provider))

    def prepare(self, launch: Launch) -> None:
        # With a title of its own, it makes no model call to find one.
        launch.add("run", "--format", "json", "--auto", "--thinking", "--title", "trial")
        launch.option("--variant", self.settings.thinking)
        launch.put_json("opencode.json", self._config(launch))
        launch.skills(self.settings.skills)
        _keep_from_installing(launch)
        launch.env |= {
            "OPENCODE_CONFIG_DIR": launch.folder,
            "OPENCODE_DB": f"{launch.folder}/opencode.db",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }
        if launch.login:
            launch.env["OPENCODE_AUTH_CONTENT"] = json.dumps({launch.route.provider: launch.login})

    def _config(self, launch: Launch) -> dict[str, Any]:
        settings, name, model = self.settings, launch.route.provider, launch.route.model
        agent: dict[str, Any] = {}
        if file := launch.put("system.md", settings.system_prompt):
            agent["prompt"] = f"{{file:{file}}}"
        config: dict[str, Any] = {"agent": {"build": agent}, "snapshot": False}
        if model:
            config["model"] = f"{name}/{model}"
        if file := launch.put("append.md", self.appended):
            config["instructions"] = [file]
        if tools := self.own_tools("skill"):
            allowed = [*tools, "external_directory", "doom_loop"]
            config["permission"] = {"*": "deny"} | dict.fromkeys(allowed, "allow")
        if launch.api:
            entry = _model(launch, settings.thinking)
            options = {"baseURL": launch.url(versioned=True), "apiKey": launch.key}
            service = {"npm": _PACKAGES[launch.api], "options": options, "models": {model: entry}}
            config["provider"] = {name: service}
        return config


def _model(launch: Launch, level: str | None) -> dict[str, Any]:
    """The variant is spelled out, since one that it lacks for a model is silently ignored."""
    if not level:
        return {}
    variant: dict[str, Any] = {"reasoningEffort": thinking.for_openai(level)}
    if launch.api == "anthropic":
        variant = thinking.for_anthropic(level, launch.route.model)
    elif launch.api == "gemini":
        variant = thinking.for_gemini(level, launch.route.model)
    return {"reasoning": True, "variants": {level: variant}}


def _keep_from_installing(launch: Launch) -> None:
    """It fetches its plugin library into each of its settings folders, unless that seems done."""
    lock = json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
    launch.shell(_SEEM_INSTALLED, lock, launch.folder, f"{launch.seat.paths.home}/.config/opencode")
