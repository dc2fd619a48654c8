"""Claude Code."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from fairtrial.agents.base import CliAgent
from fairtrial.agents.launch import Launch
from fairtrial.agents.logins import Login, Saved, config_folder, host_of, saved_login
from fairtrial.agents.reader import Reader, block, tokens
from fairtrial.agents.untrusted import Json
from fairtrial.model import Usage


class ClaudeReader(Reader):
    _message_id = ""

    def read(self, kind: str, event: Json) -> None:
        message = event["message"]
        if kind == "system" and event["subtype"].text == "init":
            self.model, self.version = event["model"].text, event["claude_code_version"].text
        elif kind == "assistant" and message["model"].text != "<synthetic>":
            # Each block of a message is an event of its own, and repeats the message's usage.
            repeated, self._message_id = message["id"].text == self._message_id, message["id"].text
            usage = None if repeated else _usage(message["usage"])
            self.turn([block(part) for part in message["content"]], usage)
        elif kind == "user":
            for part in message["content"]:
                if part["type"].text == "tool_result":
                    text = part["content"].content
                    self.result(part["tool_use_id"], text, failed=part["is_error"])
        elif kind == "result":
            self.ended = True
            self.settle(_usage(event["usage"]))
            if event["is_error"]:
                self.fail(event["result"].text or event["subtype"].text)
            else:
                self.answer = event["result"].text


def _usage(usage: Json) -> Usage:
    read, write = usage["cache_read_input_tokens"].count, usage["cache_creation_input_tokens"].count
    prompt, output = usage["input_tokens"].count + read + write, usage["output_tokens"].count
    return tokens(prompt=prompt, output=output, cache_read=read, cache_write=write)


class Claude(CliAgent, frozen=True):
    name = program = "claude"
    reader = ClaudeReader
    provider = "anthropic"
    apis = ("anthropic",)
    honours = ("system_prompt", "max_turns", "bypass_permissions")
    levels = ("off", "low", "medium", "high", "xhigh", "max")
    tools: ClassVar = {
        "read": ("Read",),
        "bash": ("Bash",),
        "edit": ("Edit",),
        "write": ("Write",),
        "grep": ("Grep",),
        "find": ("Glob",),
        "ls": ("Glob",),
    }
    tells_version = True

    def private_files(self, environ: Mapping[str, str]) -> tuple[Path, ...]:
        return (config_folder(environ, "CLAUDE_CONFIG_DIR", ".claude") / ".credentials.json",)

    def login(self, environ: Mapping[str, str], provider: str) -> Login | None:
        if provider != self.provider:
            return None
        title = "your Claude login"
        hosts = (host_of(environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"),)
        if token := environ.get("CLAUDE_CODE_OAUTH_TOKEN"):
            return Login(title, hosts, {"accessToken": token})
        (file,) = self.private_files(environ)
        keys = ("accessToken", "refreshToken", "expiresAt", ".oauth_refresh.lock")
        return saved_login(title, hosts, Saved(file, "claudeAiOauth", "anthropic", *keys))

    def prepare(self, launch: Launch) -> None:
        settings = self.settings
        launch.add("--print", "--output-format", "stream-json", "--verbose")
        launch.add("--no-session-persistence")
        if settings.bypass_permissions:
            launch.add("--dangerously-skip-permissions")
        launch.option("--model", launch.route.model)
        launch.option("--max-turns", settings.max_turns)
        launch.option("--tools", ",".join(self.own_tools("Skill")))
        launch.option("--system-prompt-file", launch.put("system.md", settings.system_prompt))
        launch.option("--append-system-prompt-file", launch.put("append.md", self.appended))
        if settings.thinking == "off":
            launch.env["MAX_THINKING_TOKENS"] = "0"
        else:
            launch.option("--effort", settings.thinking)
        launch.link("skills", settings.skills)
        launch.env |= {
            "CLAUDE_CONFIG_DIR": launch.folder,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # It retries even a 401, by default for minutes.
            "CLAUDE_CODE_MAX_RETRIES": launch.seat.environ.get("CLAUDE_CODE_MAX_RETRIES", "4"),
        }
        if not launch.login:
            launch.env |= {"ANTHROPIC_BASE_URL": launch.url(), "ANTHROPIC_API_KEY": launch.key}
            return
        launch.env["CLAUDE_CODE_OAUTH_TOKEN"] = launch.login["accessToken"]
        if url := launch.seat.environ.get("ANTHROPIC_BASE_URL"):
            launch.env["ANTHROPIC_BASE_URL"] = url
