"""A commit of the starting files, so that an agent's or a grader's `git diff` works."""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from fairtrial.workspace.repositories import NO_USER_SETTINGS, GitError, git

# The commit is a second copy of the files in every lent folder, so it has limits.
LARGEST_FILE = 1 << 20
LARGEST_TOTAL = 16 << 20

_AUTHOR = "baseline@fairtrial.invalid"
_HEADER = f"commit HEAD\ncommitter fairtrial <{_AUTHOR}> 946684800 +0000\ndata 9\nBaseline\n"
# Without the variable, glibc hands zlib's memory back after each file, which triples the time.
_git = partial(git, env={**NO_USER_SETTINGS, "MALLOC_TRIM_THRESHOLD_": str(8 << 20)})
# Unlike `git add`, this makes one pack, which keeps the workspace quick to copy and to scan.
_IMPORT = (
    *("-c", "core.compression=1", "-c", "core.logAllRefUpdates=false", "-c", "core.fsync=none"),
    *("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--depth=0"),
)


def commit_baseline(folder: Path) -> None:
    """Commit a trusted folder's files, unless it has a history of its own or is too large."""
    is_new = not os.path.lexists(folder / ".git")
    if not shutil.which("git") or not (is_new or (folder / ".git").is_dir()):
        return
    if is_new:
        _git(folder, "init", "--template=")
    author = "" if is_new else _git(folder, "log", "-1", "--format=%ae", "--ignore-missing", "HEAD")
    if author not in ("", _AUTHOR):
        return
    files = dict(_unignored(folder))
    small = {name: info for name, info in files.items() if info.st_size <= LARGEST_FILE}
    if sum(info.st_size for info in small.values()) > LARGEST_TOTAL:
        if is_new:
            shutil.rmtree(folder / ".git")
        return
    _keep_status_clean(folder, sorted(files.keys() - small.keys()))
    header = _HEADER + ("from HEAD^0\ndeleteall\n" if author else "")
    changes = (_change(f"{folder}/{name}", name, info.st_mode) for name, info in small.items())
    _git(folder, *_IMPORT, stdin=b"".join((header.encode(), *changes)))
    _git(folder, "read-tree", "HEAD")


def _unignored(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    listed = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listed.split("\0")[:-1]:
        with suppress(FileNotFoundError, NotADirectoryError):
            yield name.rstrip("/"), os.lstat(f"{folder}/{name}")


def _change(path: str, name: str, mode: int) -> bytes:
    """One entry of the commit, in the language of `git fast-import`."""
    quoted = os.fsencode(name.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n"))
    if stat.S_ISLNK(mode):
        kind, content = b"120000", os.fsencode(os.readlink(path))
    elif stat.S_ISREG(mode):
        with open(path, "rb", buffering=0) as file:
            kind, content = b"755" if mode & stat.S_IXUSR else b"644", file.readall()
    else:
        with suppress(GitError):  # A nested repository is recorded by its commit, if it has one.
            head = _git(Path(path), "--git-dir=.git", "rev-parse", "--verify", "HEAD")
            return b'M 160000 %b "%b"\n' % (head.encode(), quoted)
        return b""
    return b'M %b inline "%b"\ndata %d\n%b\n' % (kind, quoted, len(content), content)


def _keep_status_clean(folder: Path, left_out: list[str]) -> None:
    """Have git pass over what was left out, and compare the rest byte for byte, as committed."""
    info = folder / ".git/info"
    info.mkdir(exist_ok=True)
    (info / "attributes").write_text("* -text -filter -ident\n")
    with open(info / "exclude", "ab") as file:
        for name in left_out:
            file.write(os.fsencode("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name) + "\n"))
