"""Gemini CLI."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from fairtrial.agents import thinking
from fairtrial.agents.base import CliAgent
from fairtrial.agents.launch import Launch
from fairtrial.agents.logins import Login, config_folder, read_settings
from fairtrial.agents.reader import LONGEST_LINE, Reader, call, tokens
from fairtrial.agents.untrusted import Json
from fairtrial.model import Event

_HOSTS = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
_NO_SEARCH = """
[[rule]]
toolName = ["google_web_search", "web_fetch"]
decision = "deny"
priority = 999
"""


class GeminiReader(Reader):
    @cached_property
    def _words(self) -> bytearray:
        return bytearray()

    def read(self, kind: str, event: Json) -> None:
        if kind == "message" and event["role"].text == "assistant":
            self.began = True
            if len(self._words) < LONGEST_LINE:
                self._words.extend(event["content"].text.encode())
            return
        self._flush()
        if kind == "init":
            self.model = event["model"].text
        elif kind == "tool_use":
            self.turn([call(event["tool_name"].text, event["tool_id"], event["parameters"])])
        elif kind == "tool_result":
            text = event["output"].text or event["error"]["message"].text
            self.result(event["tool_id"], text, failed=event["status"].text != "success")
        elif kind == "error":
            self.add(Event("error", event["message"].text))
        elif kind == "result":
            self._end(event["stats"])
            if event["status"].text != "success":
                self.fail(event["error"]["message"].text)

    def finish(self, report: Json) -> None:
        self._flush()

    def _flush(self) -> None:
        """A message comes in pieces, and is whole when something else comes."""
        self.turn([Event("text", self._words.decode())])
        self._words.clear()

    def _end(self, stats: Json) -> None:
        self.ended = True
        prompt, output = stats["input_tokens"].count, stats["output_tokens"].count
        thoughts = max(stats["total_tokens"].count - prompt - output, 0)
        cached = stats["cached"].count
        self.settle(
            tokens(prompt=prompt, output=output + thoughts, cache_read=cached, reasoning=thoughts)
        )


class Gemini(CliAgent, frozen=True):
    name = program = "gemini"
    reader = GeminiReader
    provider = "google"
    apis = ("gemini",)
    honours = ("system_prompt", "max_turns")
    levels = ("off", "minimal", "low", "medium", "high")
    tools: ClassVar = {
        "read": ("read_file",),
        "bash": ("run_shell_command",),
        "edit": ("replace",),
        "write": ("write_file",),
        "grep": ("grep_search",),
        "find": ("glob",),
        "ls": ("list_directory",),
    }

    def private_files(self, environ: Mapping[str, str]) -> tuple[Path, ...]:
        return (config_folder(environ, "GEMINI_CLI_HOME", "") / ".gemini/oauth_creds.json",)

    def login(self, environ: Mapping[str, str], provider: str) -> Login | None:
        """Google's refresh tokens outlive their use, so the CLI may refresh its own copy."""
        if provider != self.provider or environ.get("GOOGLE_GEMINI_BASE_URL"):
            return None
        entry = read_settings(*self.private_files(environ))
        return Login("your Google login", _HOSTS, entry) if entry else None

    def prepare(self, launch: Launch) -> None:
        launch.add("--output-format", "stream-json", "--yolo", "--skip-trust")
        launch.option("--model", launch.route.model)
        launch.put_json(".gemini/settings.json", self._config(launch))
        launch.put(".gemini/GEMINI.md", self.appended)
        launch.skills(self.settings.skills, ".gemini/skills")
        launch.put(".gemini/policies/search.toml", None if launch.may_search else _NO_SEARCH)
        launch.env["GEMINI_CLI_HOME"] = launch.folder
        if file := launch.put("system.md", self.settings.system_prompt):
            launch.env["GEMINI_SYSTEM_MD"] = file
        if not launch.login:
            launch.env |= {"GOOGLE_GEMINI_BASE_URL": launch.url(), "GEMINI_API_KEY": launch.key}
            return
        launch.put_json(".gemini/oauth_creds.json", launch.login)
        if project := launch.seat.environ.get("GOOGLE_CLOUD_PROJECT"):
            launch.env["GOOGLE_CLOUD_PROJECT"] = project

    def _config(self, launch: Launch) -> dict[str, Any]:
        auth = "oauth-personal" if launch.login else "gemini-api-key"
        config: dict[str, Any] = {
            "security": {"auth": {"selectedType": auth}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"maxSessionTurns": self.settings.max_turns or -1},
        }
        if tools := self.own_tools("activate_skill"):
            config["tools"] = {"core": tools}
        if level := self.settings.thinking:
            override = {"generateContentConfig": thinking.for_gemini(level, launch.route.model)}
            match = {"overrideScope": "core"}
            config["modelConfigs"] = {
                "customOverrides": [{"match": match, "modelConfig": override}]
            }
        return config
