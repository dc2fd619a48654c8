"""The difference between two trees, in the form that git prints."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from operator import ne

from fairtrial.model import printable
from fairtrial.workspace.archive import changes_between
from fairtrial.workspace.tree import WORKSPACE, Tree

LARGEST_FILE = 16 << 20
LARGEST_DIFF = 32 << 20
_CONTEXT = 3
_MOST_MATCHING_STEPS = 20_000_000
_INSTALLED = {"node_modules", "site-packages", ".venv"}
_UNENDED = "\\ No newline at end of file\n"
_NOISE = {".git", "__pycache__", ".pytest_cache"}


def unified_diff(start: Tree, end: Tree) -> str:
    pieces, size = [], 0
    installed: Counter[str] = Counter()
    for name in changes_between(start, end):
        parts = name.split("/")
        if not _NOISE.isdisjoint(parts):
            continue
        if inside := _INSTALLED.intersection(parts):
            installed["/".join(parts[: 1 + min(map(parts.index, inside))])] += 1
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
    elif old != new:
        yield f"--- {before}\n+++ {after}\n"
        yield from _hunks(old, new)


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    """Only what lies between the first and the last difference is matched, which is slow."""
    same_before = _alike(old, new)
    same_after = _alike(old[same_before:][::-1], new[same_before:][::-1])
    skipped, dropped = max(0, same_before - _CONTEXT), max(0, same_after - _CONTEXT)
    old, new = old[skipped : len(old) - dropped], new[skipped : len(new) - dropped]
    for steps in _steps(old, new):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = steps[0], steps[-1]
        yield f"@@ -{_span(skipped, old_start, old_end)} +{_span(skipped, new_start, new_end)} @@\n"
        for kind, old_start, old_end, new_start, new_end in steps:
            sign = " " if kind == "equal" else "-"
            yield from [sign + line for line in old[old_start:old_end]]
            if kind != "equal":
                yield from ["+" + line for line in new[new_start:new_end]]


def _steps(old: list[str], new: list[str]) -> Iterable[Sequence[tuple[str, int, int, int, int]]]:
    """For each hunk, its stretches of old and new lines."""
    if not set(old).isdisjoint(new):
        # Matching takes time with the square of the repeats, which an agent's file could exploit.
        repeats = Counter(new)
        common = len(new) // 100 + 1 if len(new) >= 200 else len(new)
        steps = sum(repeats[line] for line in old if repeats[line] <= common)
        if steps * (1 + len(set(old) ^ repeats.keys()) // 4) <= _MOST_MATCHING_STEPS:
            from difflib import SequenceMatcher

            return SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)
    return [[("replace", 0, len(old), 0, len(new))]]


def _alike(old: list[str], new: list[str]) -> int:
    """How many lines both start with."""
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def _span(skipped: int, start: int, end: int) -> str:
    first = skipped + start + (end > start)
    return str(first) if end - start == 1 else f"{first},{end - start}"


def _side(tree: Tree, path: bytes) -> tuple[str, list[str] | None]:
    """Git's mode for a path, and its lines, or `None` if it is binary or too large."""
    entry = tree.get(path)
    if entry is None or entry.kind == "folder":
        return "", []
    if entry.kind == "link":
        return "120000", _lines(entry.target)
    mode = "100755" if entry.mode & 0o100 else "100644"
    content = tree.read(path) if entry.size <= LARGEST_FILE else None
    if content is None or b"\0" in content[:8000]:
        return mode, None
    return mode, _lines(content)


def _lines(content: bytes) -> list[str]:
    *lines, last = content.decode(errors="replace").split("\n")
    return [f"{line}\n" for line in lines] + ([f"{last}\n{_UNENDED}"] if last else [])


def _quoted(name: str) -> str:
    return printable(name).replace("\n", "\\n")
