"""A mount namespace that shows the whole worker, and the client's files at their own paths.

So prompts, links, virtual environments and the sandbox's rules all hold as they were written.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from os.path import exists, isdir, islink, realpath

from fairtrial.model import InputError, Problem
from fairtrial.sandbox.tools import inside, which


def grafting(
    tree: str, roots: Sequence[str], links: Mapping[str, str], kept: Sequence[str]
) -> list[str]:
    """The start of a command line. Roots come from `tree`, less the worker's `kept` folders."""
    bwrap = which("bwrap", os.environ)
    if not bwrap:
        message = "it takes bubblewrap to show the client's files where they are not shared"
        raise InputError(Problem(message, fix="Install bubblewrap there."))
    places = {root: ["--ro-bind", tree + root, root] for root in roots}
    for place, target in links.items():
        if not (islink(place) and os.readlink(place) == target):
            places[place] = ["--symlink", target, place]
    argv = [bwrap, *_rebuild("", places)]
    for folder in sorted(set(map(realpath, kept))):
        if any(inside(folder, root) and folder != root for root in roots):
            os.makedirs(tree + folder, exist_ok=True)
            argv += ["--bind", folder, folder]
    return [*argv, "--"]


def _rebuild(folder: str, places: Mapping[str, list[str]]) -> Iterator[str]:
    """Fill an empty folder. Mount points cannot be made in the worker's own."""
    names = {place[len(folder) + 1 :].partition("/")[0] for place in places}
    with suppress(OSError):
        names.update(os.listdir(f"{folder}/"))
    for path in (f"{folder}/{name}" for name in sorted(names)):
        below = {place: steps for place, steps in places.items() if inside(place, path)}
        if path in below:
            yield from below[path]
        elif not below and islink(path):
            yield from ("--symlink", os.readlink(path), path)
        elif all(_has_mount_point(*steps) for steps in below.values()):
            yield from ("--dev-bind-try", path, path)
            yield from (step for steps in below.values() for step in steps)
        else:
            yield from ("--dir", path, *_rebuild(path, below))


def _has_mount_point(kind: str, source: str, place: str) -> bool:
    fits = exists(place) and realpath(place) == place and isdir(place) == isdir(source)
    return kind == "--ro-bind" and fits
