"""A commit of the starting files, so that an agent's or a grader's `git diff` works."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from fairtrial.workspace.repositories import NO_USER_SETTINGS, GitError, git

# The commit is a second copy of the files in every lent folder, so it has limits.
LARGEST_FILE = 1 << 20
LARGEST_TOTAL = 16 << 20

_AUTHOR = "baseline@fairtrial.invalid"
_ENVIRONMENT = {
    **NO_USER_SETTINGS,
    **{
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (
            ("NAME", "fairtrial"),
            ("EMAIL", _AUTHOR),
            ("DATE", "@946684800 +0000"),
        )
    },
    # Otherwise glibc hands zlib's memory back after each file, which triples the time.
    "MALLOC_TRIM_THRESHOLD_": str(8 << 20),
}
# One pack, not a file for each object, keeps the workspace quick to copy and to scan.
_ADD = ("-c", "core.bigFileThreshold=1", "-c", "core.compression=1", "add", "--all")


def commit_baseline(folder: Path) -> None:
    """Commit a trusted folder's files, unless it has a history of its own or is too large."""
    run = partial(git, folder, env=_ENVIRONMENT)
    is_new = not os.path.lexists(folder / ".git")
    if not shutil.which("git") or not (is_new or _ends_in_baseline(folder)):
        return
    if is_new:
        run("init", "--template=")
    names = run("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
    sizes = {name: os.lstat(f"{folder}/{name}").st_size for name in names}
    if sum(size for size in sizes.values() if size <= LARGEST_FILE) > LARGEST_TOTAL:
        if is_new:
            shutil.rmtree(folder / ".git")
        return
    _exclude(folder, [name for name, size in sizes.items() if size > LARGEST_FILE])
    with suppress(GitError):  # A nested repository with no commit cannot be added. The rest is.
        run(*_ADD, "--ignore-errors")
    commit = ("commit", "--quiet", "--allow-empty", "--no-verify", "--message=Baseline")
    run("-c", "maintenance.auto=false", "-c", "core.logAllRefUpdates=false", *commit)


def _ends_in_baseline(folder: Path) -> bool:
    """Whether the repository is empty, or its last commit is an earlier baseline."""
    if not (folder / ".git").is_dir():
        return False
    return git(folder, "log", "-1", "--format=%ae", "--ignore-missing", "HEAD") in ("", _AUTHOR)


def _exclude(folder: Path, names: list[str]) -> None:
    if names:
        (folder / ".git/info").mkdir(exist_ok=True)
        with open(folder / ".git/info/exclude", "ab") as file:
            for name in names:
                file.write(os.fsencode("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name) + "\n"))
