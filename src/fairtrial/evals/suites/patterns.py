"""Globs, with the `{a,b}` that JavaScript's have."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def is_glob(text: str) -> bool:
    return bool(re.search(r"[*?\[{]", text))


def matches(text: str, patterns: Iterable[str]) -> bool:
    return any(
        text == pattern or any(fnmatchcase(text, each) for each in _spellings(pattern))
        for pattern in patterns
    )


def expand(pattern: str, folder: str) -> list[str]:
    """The absolute paths that a path or a glob names, sorted."""
    path = os.path.normpath(os.path.join(folder, os.path.expanduser(pattern)))
    if os.path.exists(path):
        return [path]
    from glob import glob

    found = (
        name for each in _spellings(pattern) for name in glob(each, root_dir=folder, recursive=True)
    )
    return sorted({os.path.normpath(os.path.join(folder, name)) for name in found})


def _spellings(pattern: str) -> list[str]:
    braces = _BRACES.search(pattern)
    if not braces:
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [each for word in braces[1].split(",") for each in _spellings(before + word + after)]
