"""Claude Code."""

from __future__ import annotations

import re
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
        if kind == "system" and event["subtype"].text == "init":
            self.model, self.version = event["model"].text, event["claude_code_version"].text
        elif kind == "assistant" and event["message"]["model"].text != "<synthetic>":
            self._message(event["message"])
        elif kind == "stream_event" and (output := event["event"]["usage"]["output_tokens"].count):
            self.spend(Usage(output_tokens=output, source="agent"))
        elif kind == "user":
            for part in event["message"]["content"]:
                if part["type"].text == "tool_result":
                    text = part["content"].content
                    self.result(part["tool_use_id"], text, failed=part["is_error"])
        elif kind == "result":
            self._end(event)

    def _message(self, message: Json) -> None:
        """Each block is an event of its own, with the usage as it stood before any output."""
        repeated, self._message_id = message["id"].text == self._message_id, message["id"].text
        used = message["usage"]
        read, write = used["cache_read_input_tokens"], used["cache_creation_input_tokens"]
        usage = _usage(used["input_tokens"], read, write, None)
        self.turn([block(part) for part in message["content"]], None if repeated else usage)

    def _end(self, event: Json) -> None:
        self.ended, total = True, Usage()
        for _, used in event["modelUsage"].items():
            read, write = used["cacheReadInputTokens"], used["cacheCreationInputTokens"]
            total += _usage(used["inputTokens"], read, write, used["outputTokens"].count)
        self.settle(total)
        if event["is_error"]:
            self.fail(event["result"].text or event["subtype"].text)
        else:
            self.answer = event["result"].text


def _usage(fresh: Json, read: Json, write: Json, output: int | None) -> Usage:
    prompt = fresh.count + read.count + write.count
    return tokens(prompt=prompt, output=output, cache_read=read.count, cache_write=write.count)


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
        if not launch.may_search:
            launch.add("--disallowed-tools", "WebSearch")
        launch.option("--system-prompt-file", launch.put("system.md", settings.system_prompt))
        launch.option("--append-system-prompt-file", launch.put("append.md", self.appended))
        if settings.thinking == "off":
            launch.env["MAX_THINKING_TOKENS"] = "0"
        else:
            launch.option("--effort", settings.thinking)
        skills = [Path(skill).name for skill in launch.skills(settings.skills)]
        if launch.prompt.lstrip().startswith("/") and not _is_command(launch, skills):
            launch.prompt = f" {launch.prompt}"
        launch.env |= {
            "CLAUDE_CONFIG_DIR": launch.folder,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # It retries even a 401, by default for minutes.
            "CLAUDE_CODE_MAX_RETRIES": launch.seat.environ.get("CLAUDE_CODE_MAX_RETRIES", "4"),
        }
        if not launch.login:
            launch.env |= {"ANTHROPIC_BASE_URL": launch.url(), "ANTHROPIC_API_KEY": launch.key}
            return
        launch.add("--include-partial-messages")  # Only these count output while it works.
        launch.env["CLAUDE_CODE_OAUTH_TOKEN"] = launch.login["accessToken"]
        if url := launch.seat.environ.get("ANTHROPIC_BASE_URL"):
            launch.env["ANTHROPIC_BASE_URL"] = url


def _is_command(launch: Launch, skills: list[str]) -> bool:
    """Whether the prompt calls a skill. Claude Code would swallow one like "/app is broken" too."""
    word = re.match(r"\s*/([\w:-]+)(\s|$)", launch.prompt)
    if not word:
        return False
    name = word[1]
    files = (f".claude/skills/{name}/SKILL.md", f".claude/commands/{name.replace(':', '/')}.md")
    return name in skills or any(launch.seat.read(file, 1) for file in files)
