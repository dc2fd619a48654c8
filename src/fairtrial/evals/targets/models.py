"""Targets that are a bare model behind an API."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from fairtrial.agents.protocol import Needs, Seat
from fairtrial.evals.suites.messages import IMAGES
from fairtrial.formats import Findings
from fairtrial.gateway import chat
from fairtrial.model import Api, Event, HarnessError, Message, Model, Prompt, Reply

if TYPE_CHECKING:
    from fairtrial.evals.targets.catalog import Target

KEYS = (
    *("base_url", "model", "api_format", "version", "system_prompt", "max_retries"),
    *("temperature", "max_output_tokens", "thinking_budget", "reasoning_effort"),
)
_DEFAULT_MODELS = {"gemini": "gemini-2.5-flash"}


class ModelTarget(Struct, frozen=True, omit_defaults=True):
    model: Model
    system_prompt: str | None = None

    def needs(self, environ: Mapping[str, str]) -> Needs:
        problems = tuple(chat.problems(self.model, environ))
        return Needs(models=((self.model.provider, self.model.name),), problems=problems)

    def act(self, seat: Seat, prompt: Prompt) -> Reply:
        system = [Message("system", self.system_prompt)] if self.system_prompt else []
        messages = [*system, *(prompt.messages or [Message("user", prompt.text)])]
        images = [Path(path).read_bytes() for path in prompt.files if path.lower().endswith(IMAGES)]
        if (seconds := seat.seconds_left()) == 0:
            return Reply(timed_out=True)
        try:
            answer = chat.ask(
                seat.ticket, self.model, messages, seat.environ, images=images, timeout=seconds
            )
        except chat.Refused as refusal:
            return Reply(failure=str(refusal))
        except HarnessError as error:
            if isinstance(error.__cause__, TimeoutError):
                return Reply(timed_out=True)
            raise
        seat.emit(Event("text", answer.text, usage=answer.usage))
        return Reply(answer.text, model=answer.model)


def model_of(target: Target, found: Findings) -> Model:
    written, provider = target.settings, target.provider
    if provider not in _DEFAULT_MODELS:
        target.require("model", found)
    name = found.text(written, "model", _DEFAULT_MODELS.get(provider, ""))
    if provider == "agentv":
        provider, _, name = name.partition(":")
    settings: dict[str, Any] = {
        "temperature": found.number(written, "temperature", least=0),
        "max_tokens": found.integer(written, "max_output_tokens", least=1),
        "thinking_budget": found.integer(written, "thinking_budget", least=0),
        "reasoning_effort": found.text(written, "reasoning_effort"),
        "retries": found.integer(written, "max_retries", least=0),
    }
    url, api = found.text(written, "base_url", "").strip().rstrip("/"), api_of(target, found)
    if provider == "openai" and url and not re.search(r"/v1$|/openai/deployments/", url):
        url += "/v1"
    if provider == "azure":
        url, api = _azure_address(url), api or "responses"
        if (version := found.text(written, "version", "v1")) != "v1":
            settings["api_version"] = version
    given = {key: value for key, value in settings.items() if value is not None}
    return Model(provider, name, url or None, target.key_env, api, given)


def api_of(target: Target, found: Findings) -> Api | None:
    written = found.choice(target.settings, "api_format", ("chat", "completions", "responses"))
    return None if written is None else "responses" if written == "responses" else "chat"


def _azure_address(url: str) -> str:
    """A resource's name will do."""
    return f"https://{url}.openai.azure.com" if url and "://" not in url else url
