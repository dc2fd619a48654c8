"""A model, or an agent, that is asked for a verdict."""

from __future__ import annotations

from msgspec import Struct

from fairtrial.model import Model, Part


class Judge(Struct, frozen=True, omit_defaults=True):
    """Exactly one of `model` and `agent`."""

    name: str
    model: Model | None = None
    agent: Part | None = None
