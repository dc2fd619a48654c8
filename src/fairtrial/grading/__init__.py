"""One file for each family of graders."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec

from fairtrial.grading.protocol import Grader, Work
from fairtrial.model import InputError, Problem

__all__ = ["Grader", "Work", "create"]


def create(name: str, settings: Mapping[str, Any]) -> Grader:
    """The grader that another package registers under `name`, in the group `fairtrial.graders`."""
    from importlib.metadata import entry_points

    installed = entry_points(group="fairtrial.graders")
    if name not in installed.names:
        fix = f"Installed graders: {', '.join(sorted(installed.names)) or 'none'}."
        raise InputError(Problem(f"there is no grader called '{name}'", fix=fix))
    try:
        grader: Grader = msgspec.convert(dict(settings), installed[name].load())
    except msgspec.ValidationError as error:
        raise InputError(f"the grader '{name}' refuses its settings: {error}") from error
    return grader
