"""What assertions need to know about their suite and their test."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from fairtrial.formats import Findings, Map, place
from fairtrial.model import Access

if TYPE_CHECKING:
    from fairtrial.grading.judge import Judge


class Context(Struct, frozen=True):
    """The setting in which one test's assertions are read."""

    folder: Path
    """The suite's folder."""
    repo_root: Path
    search_roots: tuple[Path, ...]
    threshold: float
    judge: Callable[[str | None], Judge | None]
    """The judge for a target's label, or the default one. `None` if there is none to be had."""
    problems: Findings
    files: set[Path]
    """Reading adds each file that a grader uses, so that agents can be kept from it."""
    rubric_prompt: Any = None
    preprocessors: Any = ()
    access: Access = Access()
    """Added to each script's own, for the image and limits of `workspace.docker`."""
    judges: Callable[[], Mapping[str, Judge]] = dict
    """Every target that is ready for use, for a script that names one through its proxy."""
    environ: Mapping[str, str] = {}
    programs: set[tuple[str, str]] = set()
    """Reading adds the settings of each program as text, with the folder in which it runs."""

    def find(self, reference: str, node: object, key: str | None = None) -> Path | None:
        """A file or folder by the search roots, or else beside the file that names it."""
        name = reference.removeprefix("file://")
        declaring = place(node, key).file
        roots = (*self.search_roots, *([Path(declaring).parent] if declaring else ()))
        tries = [self.folder / name, *(root / name.lstrip("/") for root in roots)]
        found = next(filter(os.path.exists, tries), None)
        if found is None:
            fix = "Give its path from the suite's folder, or from a folder above it."
            self.problems.error(f"'{name}' is not found", node, key, fix)
        return found and Path(os.path.abspath(found))

    def keys(self, node: Map, known: Collection[str]) -> Map:
        """`node` with `maxTotal` as `max_total`, after a warning for each key that is not known."""
        if all(key in known for key in node):
            return node
        renamed = Map(node.origin)
        for key, value in node.items():
            name = snake_case(key)
            renamed.put(name if name in known else key, value, place(node, key))
        self.problems.unknown(renamed, known)
        return renamed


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


def snake_case(key: str) -> str:
    """A key that starts with a capital is a name, and stays."""
    return key if key[:1].isupper() else re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key)
