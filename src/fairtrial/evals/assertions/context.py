"""What assertions need to know about their suite and their test."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from fairtrial.grading.judge import Judge
from fairtrial.model import Access


class Context(Struct, frozen=True):
    """The setting in which one test's assertions are read."""

    folder: Path
    """The suite's folder."""
    repo_root: Path
    search_roots: tuple[Path, ...]
    threshold: float
    judge: Callable[[str | None], Judge | None]
    """The judge for a target's label, or the default one. `None` if there is none to be had."""
    problems: Any
    files: set[Path]
    """Reading adds each file that a grader uses, so that agents can be kept from it."""
    rubric_prompt: Any = None
    preprocessors: Any = ()
    access: Access = Access()
    """Added to each script's own, for the image and limits of `workspace.docker`."""


class Turn(Struct, frozen=True):
    input: Any
    expected_output: list[dict[str, Any]] = []


class Facts(Struct, frozen=True):
    """The keys of `Task.data` that graders read. Messages are as a script grader gets them."""

    input: list[dict[str, Any]] = []
    expected_output: list[dict[str, Any]] = []
    criteria: str = ""
    metadata: dict[str, Any] = {}
    vars: dict[str, Any] = {}
    turns: list[Turn] = []
    window_size: int | None = None
