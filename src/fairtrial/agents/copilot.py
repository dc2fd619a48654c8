"""GitHub Copilot CLI."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from fairtrial.agents import thinking
from fairtrial.agents.base import CliAgent
from fairtrial.agents.launch import Launch
from fairtrial.agents.logins import Login, config_folder
from fairtrial.agents.reader import Reader, call, tokens
from fairtrial.agents.routes import Route
from fairtrial.agents.untrusted import Json
from fairtrial.model import Event

_HOSTS = ("api.github.com", "*.githubcopilot.com")


class CopilotReader(Reader):
    def read(self, kind: str, event: Json) -> None:
        data = event["data"]
        if kind == "assistant.message":
            self.model = data["model"].text or self.model
            self.failure = None
            calls = [
                call(request["name"].text, request["toolCallId"], request["arguments"])
                for request in data["toolRequests"]
            ]
            thinking = Event("thinking", data["reasoningText"].text)
            self.turn([thinking, Event("text", data["content"].text), *calls])
        elif kind == "tool.execution_complete":
            text = data["result"]["content"].text or data["error"]["message"].text
            self.result(data["toolCallId"], text, failed=not data["success"])
        elif kind == "session.error":
            self.fail(data["message"].text)
        elif kind == "result":
            self.ended = True

    def finish(self, report: Json) -> None:
        for _, metrics in report["modelMetrics"].items():
            usage = metrics["usage"]
            used = tokens(
                prompt=usage["inputTokens"].count,
                output=usage["outputTokens"].count,
                cache_read=usage["cacheReadTokens"].count,
                cache_write=usage["cacheWriteTokens"].count,
                reasoning=usage["reasoningTokens"].count,
            )
            self.spend(used)


class Copilot(CliAgent, frozen=True):
    name = program = "copilot"
    reader = CopilotReader
    apis = ("chat", "responses", "anthropic")
    honours = ()
    levels = ("off", "none", "minimal", "low", "medium", "high", "xhigh", "max")
    tools: ClassVar = {
        "read": ("view",),
        "bash": ("bash", "read_bash", "write_bash", "stop_bash", "list_bash"),
        "edit": ("edit", "apply_patch"),
        "write": ("create", "apply_patch"),
        "grep": ("grep", "rg"),
        "find": ("glob",),
        "ls": ("glob",),
    }
    needs_model = True

    def private_files(self, environ: Mapping[str, str]) -> tuple[Path, ...]:
        return (config_folder(environ, "COPILOT_HOME", ".copilot") / "config.json",)

    def route(self, environ: Mapping[str, str]) -> Route:
        """`GH_TOKEN` is never taken: it can usually write to the user's repositories."""
        settings, token = self.settings, environ.get("COPILOT_GITHUB_TOKEN")
        if token and not (settings.provider or settings.base_url or settings.api_key_env):
            login = Login("your GitHub Copilot token", _HOSTS, {"token": token})
            return Route("github-copilot", settings.model, login=login)
        return super().route(environ)

    def prepare(self, launch: Launch) -> None:
        launch.report = f"{launch.folder}/usage.json"
        launch.add("--output-format", "json", "--allow-all", "--no-ask-user", "--no-auto-update")
        launch.add("--disable-builtin-mcps", "--usage-output-file", launch.report)
        launch.option("--model", launch.route.model)
        launch.option("--reasoning-effort", thinking.for_openai(self.settings.thinking))
        launch.option("--available-tools", ",".join(self.own_tools("skill")))
        launch.put("copilot-instructions.md", self.appended)
        launch.skills(self.settings.skills)
        # Only this spelling also trusts the workspace, without which its skills are skipped.
        launch.env |= {"COPILOT_HOME": launch.folder, "COPILOT_ALLOW_ALL": "true"}
        if launch.login:
            launch.env["COPILOT_GITHUB_TOKEN"] = launch.login["token"]
            return
        launch.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": launch.url(),
            "COPILOT_PROVIDER_API_KEY": launch.key,
            "COPILOT_PROVIDER_TYPE": "anthropic" if launch.api == "anthropic" else "openai",
            "COPILOT_PROVIDER_WIRE_API": "responses"
            if launch.api == "responses"
            else "completions",
        }
