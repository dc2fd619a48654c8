"""mini-swe-agent. It prints no events, but saves its trajectory after each step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from fairtrial.agents import thinking
from fairtrial.agents.base import CliAgent
from fairtrial.agents.launch import Launch
from fairtrial.agents.reader import Reader, call, tokens
from fairtrial.agents.untrusted import Json
from fairtrial.model import Api, Event, Problem

_PREFIXES: dict[Api | None, str] = {"chat": "openai", "anthropic": "anthropic", "gemini": "gemini"}
_OWN_SYSTEM_PROMPT = "You are a helpful assistant that can interact with a computer."
_SKILLS = "Each of these files describes a skill. Read those that may help with the task:"


class MiniReader(Reader):
    def feed(self, line: bytes) -> None:
        """Its output is for people."""

    def finish(self, report: Json) -> None:
        for message in report["messages"]:
            extra = message["extra"]
            if extra["response"]:
                self._response(extra["response"])
            if message["role"].text == "tool":
                text, failed = extra["raw_output"].text, extra["returncode"]
                self.result(message["tool_call_id"], text, failed=failed, tool="bash")
        info = report["info"]
        self.version, status = info["mini_version"].text, info["exit_status"].text
        self.answer = info["submission"].text.strip() or self.answer
        self.ended = status == "Submitted"
        if status and not self.ended:
            *_, last = Json(), *report["messages"]
            self.fail(f"{status}: {last['extra']['exception_str'].text}".removesuffix(": "))

    def _response(self, response: Json) -> None:
        self.model, usage = response["model"].text, response["usage"]
        message = next(iter(response["choices"]), Json())["message"]
        events = [
            Event("thinking", message["reasoning_content"].text),
            Event("text", message["content"].content),
        ]
        for request in message["tool_calls"]:
            arguments = Json.parse(request["function"]["arguments"].text.encode())
            events.append(call(request["function"]["name"].text, request["id"], arguments))
        used = tokens(
            prompt=usage["prompt_tokens"].count,
            output=usage["completion_tokens"].count,
            cache_read=usage["prompt_tokens_details"]["cached_tokens"].count,
            reasoning=usage["completion_tokens_details"]["reasoning_tokens"].count,
        )
        self.turn(events, used)


class MiniSweAgent(CliAgent, frozen=True):
    name = "mini-swe-agent"
    program = "mini"
    reader = MiniReader
    apis = ("chat", "anthropic", "gemini")
    honours = ("system_prompt", "max_turns")
    levels = ("off", "none", "minimal", "low", "medium", "high", "xhigh")
    needs_model = tells_version = True

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        if self.settings.tools and "bash" not in self.settings.tools:
            yield Problem("mini-swe-agent's only tool is bash", fix="List it, or remove 'tools'.")

    def prepare(self, launch: Launch) -> None:
        import yaml

        launch.report = f"{launch.folder}/trajectory.json"
        launch.add("--agent-class", "default", "--output", launch.report, "--config", "mini.yaml")
        launch.option("--config", launch.put("trial.yaml", yaml.safe_dump(self._config(launch))))
        launch.prompt = ""
        launch.env |= {
            "MSWEA_CONFIGURED": "true",
            "MSWEA_GLOBAL_CONFIG_DIR": launch.folder,
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        }

    def _config(self, launch: Launch) -> dict[str, Any]:
        settings = self.settings
        skills = [_SKILLS, *(f"{skill}/SKILL.md" for skill in settings.skills)]
        parts = [
            settings.system_prompt or _OWN_SYSTEM_PROMPT,
            self.appended,
            "\n".join(skills) if settings.skills else "",
        ]
        system = "\n\n".join(filter(None, parts))
        call_with: dict[str, Any] = {
            "api_base": launch.url(versioned=launch.api == "gemini"),
            "api_key": launch.key,
        }
        if settings.thinking:
            call_with["reasoning_effort"] = thinking.for_openai(settings.thinking)
        if settings.thinking and launch.api == "chat":
            # LiteLLM would silently drop it for a model that it does not know.
            call_with["allowed_openai_params"] = ["reasoning_effort"]
        return {
            "run": {"task": launch.prompt},
            "agent": {
                "system_template": system.replace("{", "{{ '{' }}"),
                "step_limit": settings.max_turns or 0,
                "cost_limit": 0,
            },
            "model": {
                "model_name": f"{_PREFIXES[launch.api]}/{launch.route.model}",
                "model_kwargs": call_with,
            },
        }
