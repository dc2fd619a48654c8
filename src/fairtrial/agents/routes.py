"""How an agent reaches its model: through the gateway, or with a login of its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.agents.logins import Login, tokens_in
from fairtrial.agents.settings import AgentSettings
from fairtrial.gateway.providers import KNOWN, canonical, provider
from fairtrial.model import Api, Provider
from fairtrial.store.secrets import secrets_in

VERSIONS: dict[Api, str] = {"anthropic": "/v1", "gemini": "/v1beta"}
"""What some clients put in a base URL and others add themselves. A `Provider` never has it."""

_MAKERS = {"claude": "anthropic", "gemini": "google", "gpt": "openai", "deepseek": "deepseek"}


class Route(Struct, frozen=True):
    """It has either a `service` or a `login`."""

    provider: str
    model: str | None
    service: Provider | None = None
    login: Login | None = None
    definition: dict[str, Any] = {}
    """What else the CLI must be told about the provider, in its own form."""

    @property
    def priced_as(self) -> str:
        """A subscription's calls are priced as the same calls to its maker's API."""
        return self.provider.removesuffix("-codex")

    @property
    def secrets(self) -> tuple[str, ...]:
        """Those besides the service's key."""
        if self.login:
            return tokens_in(self.login.entry)
        headers = self.service.headers if self.service else {}
        named = {name.replace("-", "_"): value for name, value in headers.items()}
        return tuple(value.rpartition(" ")[2] for _, value in secrets_in(named))


def split_model(model: str, default: str) -> tuple[str, str]:
    """The provider and the model, from `provider/model` or from a name that tells its maker."""
    prefix, _, rest = model.partition("/")
    if rest and canonical(prefix) in KNOWN:
        return canonical(prefix), rest
    return _MAKERS.get(model.partition("-")[0], default), model


def service(
    name: str, settings: AgentSettings, environ: Mapping[str, str], api: Api | None
) -> Provider:
    """A provider with its key. An address alone gets no key: it may be anyone's server."""
    anonymous = settings.base_url and not (settings.provider or settings.api_key_env)
    found = provider(
        name,
        {} if anonymous else environ,
        base_url=settings.base_url,
        key_env=settings.api_key_env,
        api=api,
    )
    return unversioned(found)


def unversioned(found: Provider) -> Provider:
    return replace(found, base_url=found.base_url.removesuffix(VERSIONS.get(found.api, "")))
