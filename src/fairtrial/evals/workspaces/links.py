"""A template may link to other parts of the project, such as shared skills, which no agent sees."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import PurePath

from msgspec.structs import replace

from fairtrial.evals.targets.folder import is_among, is_private, survey
from fairtrial.evals.workspaces.secrecy import Flag
from fairtrial.model import Copy, Part, Recipe
from fairtrial.sandbox.tools import SYSTEM, inside

_NOT_SEARCHED = (".git", "node_modules", ".venv")


class TemplateLinks:
    def __init__(self, root: str, hidden: Collection[str]) -> None:
        """All paths are real ones."""
        self._root, self._hidden = root, hidden
        self._follow = cache(self._followed)

    def followed_in(self, recipe: Recipe) -> Recipe:
        if not recipe.copies:
            return recipe
        copies, dead = self._follow(os.path.realpath(recipe.copies[0].source))
        text = f"the template links to what agents cannot see: {', '.join(dead[:5])}"
        flags = (Part.of(Flag(text)),) if dead else ()
        return replace(recipe, copies=(*recipe.copies, *copies), setup=(*recipe.setup, *flags))

    def _followed(self, template: str) -> tuple[list[Copy], list[str]]:
        """A copy in place of each link to another part of the project, and the links left dead."""
        copies, dead = [], []
        for link in sorted(_leading_out(template)):
            real, name = os.path.realpath(link), os.path.relpath(link, template)
            if self._may_be_shown(real) and not inside(link, real):
                secret = (path.removeprefix(real) for path in survey(real, real).secret)
                copies.append(Copy(real, name, tuple(sorted(secret))))
            elif inside(real, self._root) or not any(inside(real, each) for each in SYSTEM):
                dead.append(name)
        return copies, dead

    def _may_be_shown(self, path: str) -> bool:
        if not inside(path, self._root) or is_among(path, self._hidden):
            return False
        return not any(map(is_private, PurePath(path).relative_to(self._root).parts))


def _leading_out(template: str) -> Iterator[str]:
    pending = [template]
    while pending:
        folder = pending.pop()
        is_open = os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK)
        for entry in os.scandir(folder) if is_open else ():
            if entry.is_symlink():
                way = os.path.join(os.path.relpath(folder, template), os.readlink(entry))
                if os.path.normpath(way).startswith(("/", "..")) and os.path.exists(entry):
                    yield entry.path
            elif entry.is_dir() and entry.name not in _NOT_SEARCHED:
                pending.append(entry.path)
