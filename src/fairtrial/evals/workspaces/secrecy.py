"""Keeps answers out of starting files where that can be done, and flags them where it cannot."""

from __future__ import annotations

import filecmp
import os
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fairtrial.evals.workspaces.hooks import Upkeep
from fairtrial.model import Part, Recipe
from fairtrial.store.files import StrPath

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Site

_later_commits: dict[tuple[str, ...], bool] = {}


class Answers:
    """A run's hidden paths, and the files among them that suites and tests are written in."""

    def __init__(self, hidden: Iterable[StrPath], test_files: Iterable[StrPath]) -> None:
        self._hidden = sorted(map(os.path.realpath, set(hidden)))
        self._test_files = sorted(map(os.path.realpath, set(test_files)))

    def conceal(self, recipe: Recipe, suite: Path) -> Recipe:
        """The recipe without hidden paths, if its template holds tests.

        In any other template, a file that a grader names may be the task's own. It is flagged.
        """
        if not recipe.copies:
            return recipe
        [copy] = recipe.copies
        source = os.path.realpath(copy.source)
        held = [path for path in _under(source, self._hidden) if not path.endswith("/.git")]
        if tests := _under(source, self._test_files):
            from fairtrial.evals.targets.folder import survey

            others = survey(source, os.path.realpath(suite.parent)).secret
            left_out = {*held, *tests, *(path.removeprefix(source) for path in others)}
            copy = replace(copy, without=(*copy.without, *sorted(left_out)))
            text = f"the template holds the suite {suite.name}; its tests and graders were left out"
        elif held:
            copy, names = replace(copy, verbatim=True), ", ".join(path[1:] for path in held[:5])
            text = f"the template shows what is otherwise hidden from agents: {names}"
        else:
            return recipe
        return replace(recipe, copies=(copy,), setup=(*recipe.setup, Part.of(Flag(text))))


def _under(folder: str, paths: list[str]) -> list[str]:
    """Those of the sorted paths that are in the folder, from the slash after its name."""
    first, end = (bisect_left(paths, folder + each) for each in "/0")  # `0` follows `/`.
    return [path.removeprefix(folder) for path in paths[first:end]]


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
