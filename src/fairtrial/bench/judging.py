"""Who judges features in a browser, by the user's flags and variables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from fairtrial import agents
from fairtrial.agents import AgentSettings
from fairtrial.engine.workshop import environment_of
from fairtrial.gateway.providers import KNOWN, canonical
from fairtrial.model import Model, Part, Plan

if TYPE_CHECKING:
    from fairtrial.grading.judge import Judge

_MODEL, _BASE, _KEY = (f"WEB_EVAL_JUDGE_{name}" for name in ("MODEL", "API_BASE", "API_KEY"))
_USUAL_MODEL = "gpt-4o-mini"


class Judging(Struct, frozen=True, omit_defaults=True):
    """What the user asked for. Variables are read anew by each command, so `regrade` sees them."""

    model: str | None = None
    """`NAME`, or `PROVIDER/NAME`."""
    agent: str | None = None
    settings: AgentSettings = AgentSettings()
    seconds: float | None = None
    votes: int = 1
    explores: bool = True
    sees_images: bool = True
    steps_only: bool = False
    sets_up: bool = True
    profile: str | None = None
    """A file that replaces the `app` block."""
    base_url: str | None = None
    starts: bool = True
    most_derived: int = 8

    def is_named(self, env_files: Sequence[str]) -> bool:
        """As opposed to a key that is only there for the agents."""
        return self._is_named(environment(env_files))

    def judge(self, environ: Mapping[str, str]) -> Judge | None:
        """Raises `InputError` for an agent that cannot be set up as asked."""
        from fairtrial.grading.judge import Judge

        if self.agent:
            provider, name = self._split(self.model)
            agent = agents.create(self.agent, replace(self.settings, provider=provider, model=name))
            judge = Judge("/".join(filter(None, (self.agent, name))), agent=Part.of(agent))
            return replace(judge, seconds=self.seconds or judge.seconds)
        if not (self._is_named(environ) or any(map(environ.get, _openai_variables()))):
            return None
        model = self._model(environ)
        return Judge(model.name, model)

    def _is_named(self, environ: Mapping[str, str]) -> bool:
        return bool(self.model or self.agent or any(map(environ.get, (_MODEL, _BASE, _KEY))))

    def _model(self, environ: Mapping[str, str]) -> Model:
        asked = self.model or environ.get(_MODEL) or environ.get("OPENAI_MODEL") or _USUAL_MODEL
        base_url = environ.get(_BASE) or None
        # At a router, a provider's name is part of the model's.
        provider, name = ("openai", asked) if base_url else self._split(asked)
        provider, settings = provider or "openai", {}
        if provider == "openai":
            # Later models refuse a temperature, and votes at 0 would all be the same.
            is_steady = self.votes == 1 and (name or "").startswith("gpt-4")
            settings = {"json": True} | ({"temperature": 0} if is_steady else {})
        key_env = _KEY if environ.get(_KEY) else None
        return Model(provider, name or asked, base_url, key_env, settings=settings)

    def _split(self, model: str | None) -> tuple[str | None, str | None]:
        prefix, _, name = (model or "").partition("/")
        is_provider = canonical(prefix) in KNOWN or self.agent
        if name and is_provider and not self.settings.provider:
            return canonical(prefix), name
        return self.settings.provider, model


def environment(env_files: Sequence[str]) -> dict[str, str]:
    return environment_of(Plan("", "", (), env_files=tuple(env_files), env_files_win=True))


def _openai_variables() -> tuple[str, ...]:
    return KNOWN["openai"].key_envs + KNOWN["openai"].url_envs
