"""Agents, graders and hooks as plain data, so that a plan can be stored and sent to a worker."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import msgspec
from msgspec import Struct

from fairtrial.model.errors import InputError, Problem


class Part(Struct, frozen=True):
    """A `msgspec.Struct` with behaviour, as the import path of its class and its fields.

    Stored runs name these paths, so moving such a class needs a store migration.
    """

    kind: str
    settings: dict[str, Any] = {}

    @classmethod
    def of(cls, part: object) -> Part:
        kind = type(part)
        if not isinstance(part, Struct) or "." in kind.__qualname__:
            fix = "Make it a `msgspec.Struct` at the top level of a module."
            raise InputError(Problem(f"{kind.__qualname__} cannot be stored in a plan", fix=fix))
        return cls(f"{kind.__module__}:{kind.__qualname__}", msgspec.to_builtins(part))

    def build(self) -> Any:
        return msgspec.convert(self.settings, load(self.kind))


def load(path: str) -> Any:
    """Import `module:name`. Tables of such paths keep unused code out of start-up."""
    module, _, name = path.partition(":")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError) as error:
        fix = "Install the package that provides it."
        raise InputError(Problem(f"cannot load {path}: {error}", fix=fix)) from error
