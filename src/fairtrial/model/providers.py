"""Where model calls go."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

Api = Literal["chat", "responses", "anthropic", "gemini"]


class Provider(Struct, frozen=True):
    """A model service and its real key. It exists in memory only: never in a plan or a record."""

    name: str
    api: Api
    base_url: str
    key: str | None = None
    headers: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"Provider({self.name!r})"


class Model(Struct, frozen=True, omit_defaults=True):
    """A model that the harness calls itself, as a judge or as a target."""

    provider: str
    name: str
    base_url: str | None = None
    key_env: str | None = None
    """The variable that holds the key, if it is not the provider's usual one."""
    api: Api | None = None
    settings: dict[str, Any] = {}
    """Such as `temperature` and `max_tokens`."""
