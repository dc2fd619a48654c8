"""Keeps answers out of starting files where that can be done, and flags them where it cannot."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fairtrial.evals.workspaces.hooks import Upkeep
from fairtrial.model import Part, Recipe

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Site

_later_commits: dict[tuple[str, ...], bool] = {}


def conceal(recipe: Recipe, suite: Path, hidden: Iterable[Path], *, flag: bool = True) -> Recipe:
    """The recipe with `hidden` paths left out of each copied folder that holds the suite.

    A grader in any other template was put there for the agent, and stays.
    """
    copies = []
    for copy in recipe.copies:
        source = Path(copy.source).resolve()
        if suite.resolve().is_relative_to(source):
            paths = (path.resolve() for path in (suite, *hidden))
            inside = {f"/{path.relative_to(source)}" for path in paths if source in path.parents}
            history = () if ".git" in copy.without else ("/.git",)
            copy = replace(copy, without=(*copy.without, *history, *sorted(inside)))
        copies.append(copy)
    if tuple(copies) == recipe.copies:
        return recipe
    note = Flag(f"the workspace's folder holds the suite {suite.name}; its files were left out")
    return replace(recipe, copies=tuple(copies), setup=recipe.setup + (Part.of(note),) * flag)


class Flag(Upkeep, frozen=True):
    text: str

    def run(self, site: Site) -> None:
        site.flag(self.text)


class Audit(Upkeep, frozen=True):
    """Flags the running suite, and repositories that hooks left with commits past their HEAD."""

    suite: str
    repo_root: str
    hooks_ran: bool

    def run(self, site: Site) -> None:
        if not site.folder:
            return
        name = os.path.basename(self.suite)
        for top, folders, files in os.walk(site.folder):
            here = Path(top)
            shown = here.relative_to(site.folder)
            if name in files and self._is_suite(here / name):
                site.flag(f"the workspace holds the running suite, at {shown / name}")
            elif ".git" in folders and self._has_other_version(here):
                site.flag(f"the workspace holds a version of the running suite, in {shown}")
            if ".git" in folders and self.hooks_ran and _has_later_commits(here):
                site.flag(f"a hook left the repository {shown} with commits past its HEAD")
            folders[:] = [each for each in folders if each not in (".git", "node_modules")]

    def _is_suite(self, file: Path) -> bool:
        return (
            file.is_file() and os.path.isfile(self.suite) and filecmp.cmp(file, self.suite, False)
        )

    def _has_other_version(self, repository: Path) -> bool:
        """Whether its commit has a file at the suite's own path, which may not be checked out."""
        from fairtrial.workspace.repositories import GitError, git

        path = os.path.relpath(self.suite, self.repo_root)
        try:
            git(repository, "cat-file", "-e", f"HEAD:{path}")
        except GitError:
            return False
        return not self._is_suite(repository / path)


def _has_later_commits(repository: Path) -> bool:
    """Remembered by the names of its objects, since a long history takes seconds to search."""
    from fairtrial.workspace.repositories import GitError, git, holds_later_commits

    try:
        head = git(repository, "rev-parse", "--verify", "HEAD")
    except GitError:
        return False
    objects = (name for _, _, names in os.walk(repository / ".git/objects") for name in names)
    state = (head, *sorted(objects))
    if state not in _later_commits:
        _later_commits[state] = holds_later_commits(repository)
    return _later_commits[state]
