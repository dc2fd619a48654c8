"""Pi, under its present package name and its earlier one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from fairtrial.agents.base import CliAgent
from fairtrial.agents.installs import npm_package
from fairtrial.agents.launch import Launch
from fairtrial.agents.logins import read_settings
from fairtrial.agents.pi_catalog import catalog
from fairtrial.agents.pi_providers import PiProviders
from fairtrial.agents.protocol import Seat
from fairtrial.agents.reader import Reader, block, tokens
from fairtrial.agents.routes import Route
from fairtrial.agents.untrusted import Json
from fairtrial.formats import did_you_mean
from fairtrial.model import Paths, Problem, Prompt, Reply

_TOOLS = ("read", "bash", "edit", "write", "grep", "find", "ls")
_KEPT_SETTINGS = ("compaction", "defaultThinkingLevel", "retry", "thinkingBudgets", "transport")
_NEVER = 2**52


class PiReader(Reader):
    def feed(self, line: bytes) -> None:
        if not line.startswith(b'{"type":"message_update"'):  # Nearly all lines, and none needed.
            super().feed(line)

    def read(self, kind: str, event: Json) -> None:
        if kind == "message_end" and event["message"]["role"].text == "assistant":
            self._message(event["message"])
        elif kind == "tool_execution_end":
            text, tool = event["result"]["content"].content, event["toolName"].text
            self.result(event["toolCallId"], text, failed=event["isError"], tool=tool)
        elif kind in ("agent_start", "agent_end"):
            self.ended = kind == "agent_end"

    def _message(self, message: Json) -> None:
        used = message["usage"]
        read, write = used["cacheRead"].count, used["cacheWrite"].count
        usage = tokens(
            prompt=used["input"].count + read + write,
            output=used["output"].count,
            cache_read=read,
            cache_write=write,
            reasoning=used["reasoning"].count or None,
        )
        self.model, self.failure = message["model"].text, None
        self.turn([block(part) for part in message["content"]], usage)
        # Pi exits 0 after a provider's error. Only its last message tells if a retry got through.
        if message["stopReason"].text in ("error", "aborted"):
            self.fail(message["errorMessage"].text)


class Pi(CliAgent, frozen=True):
    name = program = "pi"
    reader = PiReader
    levels = ("off", "minimal", "low", "medium", "high", "xhigh", "max")

    def refusals(self) -> Iterator[Problem]:
        yield from super().refusals()
        tools = self.settings.tools
        for tool in tools:
            # An extension can add any tool, so only a near miss is taken for a mistake.
            if tool not in _TOOLS and tool.isalpha() and (fix := did_you_mean(tool, _TOOLS)):
                yield Problem(f"Pi has no tool '{tool}'", fix=fix)
        if self.settings.skills and tools and "read" not in tools and tools[0][:1] not in "+-":
            yield Problem("Pi offers skills only with its read tool", fix="Add read to 'tools'.")

    def problems(self, environ: Mapping[str, str]) -> Iterator[Problem]:
        yield from super().problems(environ)
        path = environ.get("PATH")
        if package := npm_package(self.argv[0], path):
            version, node = package.manifest["version"].text, catalog(self.argv[0], path).node
            oldest = package.manifest["engines"]["node"].text.removeprefix(">=")
            if node and _numbers(node) < _numbers(oldest):
                message = f"Pi {version} needs Node {oldest} or later, and PATH has Node {node}"
                yield Problem(message, fix="Put a newer Node first on PATH.")
            if self.settings.thinking == "max" and _numbers(version) < [0, 74]:
                yield Problem(f"Pi {version} has no thinking level 'max'", fix="Use xhigh.")

    def private_files(self, environ: Mapping[str, str]) -> tuple[Path, ...]:
        folder = self._providers(environ).folder
        return folder / "auth.json", folder / "models.json"

    def route(self, environ: Mapping[str, str]) -> Route:
        return self._providers(environ).route()

    def _providers(self, environ: Mapping[str, str]) -> PiProviders:
        return PiProviders(self.settings, self.argv, environ)

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        reply = super().act(seat, prompt)
        asked, chosen = self.settings.model or "", reply.model
        if asked and chosen and chosen not in asked:
            seat.flag(f"Pi took '{asked}' for a pattern, and chose the model '{chosen}'")
        return reply

    def prepare(self, launch: Launch) -> None:
        settings, route = self.settings, launch.route
        launch.add("--mode", "json", "--print", "--no-session")
        if route.model:
            launch.add("--provider", route.provider, "--model", route.model)
        launch.option("--thinking", settings.thinking)
        launch.option("--tools", ",".join(settings.tools))
        # Pi reads these flags' values as files where it can, so they always are files.
        launch.option("--system-prompt", launch.put("system.md", settings.system_prompt))
        for number, text in enumerate(settings.append_system_prompt):
            launch.option("--append-system-prompt", launch.put(f"append-{number}.md", text))
        for skill in launch.skills(settings.skills, "given"):
            launch.add("--skill", skill)
        _shut_out_parents(launch)
        _suggest_prices(launch)
        self._configure(launch)

    def _configure(self, launch: Launch) -> None:
        name, definition, auth = launch.route.provider, launch.route.definition, launch.login
        if not launch.login:
            definition = definition | {"baseUrl": launch.url(versioned=launch.api == "gemini")}
            definition["apiKey"] = launch.key
        elif auth.get("refresh") == "":
            auth = auth | {"expires": _NEVER}
        launch.put_json("models.json", {"providers": {name: definition} if definition else {}})
        launch.put_json("auth.json", {name: auth} if auth else {})
        own = read_settings(self._providers(launch.seat.environ).folder / "settings.json")
        kept = {key: own[key] for key in _KEPT_SETTINGS if key in own}
        # Without trust, newer versions silently skip the workspace's own skills and settings.
        launch.put_json("settings.json", kept | {"defaultProjectTrust": "always"})
        launch.env |= {"PI_CODING_AGENT_DIR": launch.folder, "PI_SKIP_VERSION_CHECK": "1"}


def _suggest_prices(launch: Launch) -> None:
    """Those that the user wrote into `models.json`."""
    route, kinds = launch.route, ("input", "output", "cacheRead", "cacheWrite")
    for model in Json(route.definition)["models"]:
        if route.service and (cost := model["cost"].arguments):
            from fairtrial.gateway.prices import Rate

            rate = Rate(*(cost.get(kind, 0) for kind in kinds))
            if all(isinstance(dollars, int | float) and dollars >= 0 for dollars in rate):
                prices = launch.seat.ticket.gateway.prices
                prices.suggest(route.service.name, model["id"].text, rate)


def _shut_out_parents(launch: Launch) -> None:
    """Pi takes instructions and skills from the folders above it, which only mounts can empty."""
    workspace = launch.seat.paths.workspace
    if workspace == Paths().workspace or os.path.dirname(workspace) == "/":
        return
    launch.add("--no-context-files", "--no-skills")
    for folder in (".pi/skills", ".agents/skills"):
        launch.add("--skill", os.path.join(workspace, folder))
    own = launch.seat.read("AGENTS.md") or launch.seat.read("CLAUDE.md") or b""
    launch.option("--append-system-prompt", launch.put("context.md", own.decode(errors="replace")))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
