"""Checking what a script passes, as the command line checks its flags."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from fairtrial.model import InputError, Options
from fairtrial.store.files import StrPath

T = TypeVar("T")


def listed(values: StrPath | Iterable[StrPath]) -> tuple[str, ...]:
    """One text or path counts as a list of one, and not as its letters."""
    each = [values] if isinstance(values, str | os.PathLike) else values
    return tuple(os.fspath(value) for value in each)


def paths(values: StrPath | Iterable[StrPath]) -> tuple[str, ...]:
    return tuple(map(os.path.abspath, listed(values)))


def typed(value: Any, kind: type[T]) -> T:
    """A struct's constructor checks no types."""
    try:
        return msgspec.convert(msgspec.to_builtins(value, enc_hook=os.fspath), kind)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"{kind.__name__}: {error}") from None


def checked(options: Options) -> Options:
    options = typed(options, Options)
    for name, least in {"workers": 1, "repeat": 1, "retries": 0, "timeout": 0}.items():
        if (value := getattr(options, name)) is not None and value < least:
            raise InputError(f"Options: {name} must be at least {least}, not {value}")
    return options
