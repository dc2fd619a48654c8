"""The difference between two trees, in the form that git prints."""

from __future__ import annotations

import difflib
import os
from collections import Counter
from collections.abc import Iterator

from fairtrial.model import printable
from fairtrial.workspace.archive import changes_between
from fairtrial.workspace.tree import WORKSPACE, Tree

LARGEST_FILE = 16 << 20
LARGEST_DIFF = 32 << 20
_MOST_MATCHING_STEPS = 20_000_000
_INSTALLED = {"node_modules", "site-packages", ".venv"}
_NOISE = {".git", "__pycache__", ".pytest_cache"}


def unified_diff(start: Tree, end: Tree) -> str:
    pieces, size = [], 0
    installed: Counter[str] = Counter()
    for name in changes_between(start, end):
        parts = name.split("/")
        if not _NOISE.isdisjoint(parts):
            continue
        if depth := next((i + 1 for i, part in enumerate(parts) if part in _INSTALLED), 0):
            installed["/".join(parts[:depth])] += 1
        elif size > LARGEST_DIFF:
            pieces.append(f"[The diff is cut here, at {LARGEST_DIFF >> 20} MB.]\n")
            break
        else:
            pieces.append("".join(_file_diff(start, end, name)))
            size += len(pieces[-1])
    pieces += [
        f"[{n} changed files in {_quoted(at)}/ are not shown.]\n" for at, n in installed.items()
    ]
    return "".join(pieces)


def _file_diff(start: Tree, end: Tree, name: str) -> Iterator[str]:
    path, shown = WORKSPACE + b"/" + os.fsencode(name), _quoted(name)
    (old_mode, old), (new_mode, new) = _side(start, path), _side(end, path)
    yield f"diff --git a/{shown} b/{shown}\n"
    if not old_mode or not new_mode:
        yield f"new file mode {new_mode}\n" if new_mode else f"deleted file mode {old_mode}\n"
    elif old_mode != new_mode:
        yield f"old mode {old_mode}\nnew mode {new_mode}\n"
    before = f"a/{shown}" if old_mode else "/dev/null"
    after = f"b/{shown}" if new_mode else "/dev/null"
    if old is None or new is None:
        yield f"Binary files {before} and {after} differ\n"
        return
    for line in _hunks(old, new, before, after):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _hunks(old: list[str], new: list[str], before: str, after: str) -> Iterator[str]:
    # Matching takes time with the square of the repeats, which an agent's file could exploit.
    repeats = Counter(new)
    common = len(new) // 100 + 1 if len(new) >= 200 else len(new)
    steps = sum(repeats[line] for line in old if repeats[line] <= common)
    if steps * (1 + len(set(old) ^ repeats.keys()) // 4) <= _MOST_MATCHING_STEPS:
        yield from difflib.unified_diff(old, new, before, after)
        return
    yield from (f"--- {before}\n", f"+++ {after}\n", f"@@ -1,{len(old)} +1,{len(new)} @@\n")
    yield from (f"-{line}" for line in old)
    yield from (f"+{line}" for line in new)


def _side(tree: Tree, path: bytes) -> tuple[str, list[str] | None]:
    """Git's mode for a path, and its lines, or `None` if it is binary or too large."""
    entry = tree.get(path)
    if entry is None or entry.kind == "folder":
        return "", []
    if entry.kind == "link":
        return "120000", [entry.target.decode(errors="replace")]
    mode = "100755" if entry.mode & 0o100 else "100644"
    content = tree.read(path) if entry.size <= LARGEST_FILE else None
    if content is None or b"\0" in content[:8000]:
        return mode, None
    *lines, last = content.decode(errors="replace").split("\n")
    return mode, [f"{line}\n" for line in lines] + ([last] if last else [])


def _quoted(name: str) -> str:
    return printable(name).replace("\n", "\\n")
