"""What a sealed command sees. Each kind of wall enforces the same answer.

Nothing is shown unless a rule shows it. The most specific rule wins, except that hidden and
private paths win over everything but a `Mount`.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from os.path import dirname, realpath

from msgspec import Struct

from fairtrial.model import Access, Image, Limits, Mount
from fairtrial.sandbox.tools import SYSTEM, Tools, inside

_MOST_LINKS = 40
_MOST_VIEWS = 256
_LOGINS = (".ssh", ".aws", ".gnupg", ".netrc", ".git-credentials", ".npmrc", ".pypirc")


class View(Struct, frozen=True, eq=False):
    shown: tuple[str, ...]
    """Real host paths, read-only at their own place."""
    links: tuple[tuple[str, str], ...]
    """Each host link on the way to a shown path, and its target."""
    masked: tuple[tuple[str, str], ...]
    """Each place that must look empty, and the host path behind it, which may not exist yet."""
    mounts: tuple[Mount, ...]
    denied: frozenset[str]
    """All that must stay out of reach, for the probe."""
    gpu: bool = False
    image: Image | None = None
    limits: Limits = Limits()

    def places(self) -> Iterator[tuple[str, str | None]]:
        """Where in the sandbox something appears, and its host path unless it is a link."""
        yield from ((path, path) for path in self.shown)
        yield from ((path, None) for path, _ in self.links)
        yield from ((mount.place, mount.source) for mount in self.mounts)

    def shows(self, path: str) -> bool:
        """Whether a path and all below it are in plain view."""
        covered = any(inside(path, mask) or inside(mask, path) for mask in self.denied)
        return not covered and any(inside(path, place) for place, _ in self.places())


class Policy:
    """The rules of one run."""

    def __init__(
        self,
        environ: Mapping[str, str],
        *,
        project: str | None = None,
        hidden: Iterable[str] = (),
        private: Iterable[str] = (),
    ) -> None:
        home = realpath(environ.get("HOME") or os.path.expanduser("~"))
        self._personal = {home, realpath(project or home)} - {"/"}
        logins = (f"{home}/{name}" for name in _LOGINS)
        in_project = (f"{project}/{name}" for name in (".env", ".codex-private") if project)
        self.private = {realpath(path) for path in (*private, *logins, *in_project)}
        self.hidden = {realpath(path) for path in hidden}
        # A repository's history holds every file that was ever committed to it.
        holders = {folder for path in self.hidden for folder in _ancestors(dirname(path))}
        self.hidden |= {f"{at}/.git" for at in holders if os.path.lexists(f"{at}/.git")}
        self.tools = Tools(environ, self._personal)
        self._everyday = resolve([*SYSTEM, *self.tools.on_path()])
        self._views: dict[tuple[object, ...], View] = {}

    def view(self, access: Access, *, grading: bool) -> View:
        """Graders see hidden material wherever their access leads to it."""
        key = (access.reads, access.mounts, access.hidden, access.gpu, access.image, access.limits)
        if (view := self._views.get((grading, *key))) is None:
            if len(self._views) > _MOST_VIEWS:
                self._views.clear()
            view = self._views[grading, *key] = self._view(access, grading)
        return view

    def _view(self, access: Access, grading: bool) -> View:
        denied = self.private | {realpath(path) for path in access.hidden}
        if not grading:
            denied |= self.hidden
        mounts = tuple(
            Mount(realpath(mount.source), os.path.normpath(mount.place), mount.writable)
            for mount in dict.fromkeys(access.mounts)
        )
        everyday, links = (set(), {}) if access.image else self._everyday
        reads, more_links = resolve(access.reads)
        allowed = {path for path in everyday | reads if denied.isdisjoint(_ancestors(path))}

        closed = {path for path in self._personal if path not in allowed}
        shown = sorted(path for path in allowed if not _in_view(dirname(path), allowed, closed))
        shut = closed | denied
        masked = {path: path for path in shut if _in_view(dirname(path), allowed, shut)}
        for mount in mounts:
            for path in denied:
                if _in_view(dirname(path), (mount.source,), denied):
                    masked[mount.place + path[len(mount.source) :]] = path
        needed = (
            (path, target)
            for path, target in (links | more_links).items()
            if not _in_view(dirname(path), allowed, closed) and denied.isdisjoint(_ancestors(path))
        )
        return View(
            tuple(shown),
            tuple(sorted(needed)),
            tuple(sorted(masked.items())),
            mounts,
            frozenset(denied),
            access.gpu,
            access.image,
            access.limits,
        )


def _ancestors(path: str) -> Iterator[str]:
    """`path` and each folder above it, short of the root."""
    while path not in ("/", ""):
        yield path
        path = path.rpartition("/")[0]


def _in_view(path: str, allowed: Collection[str], closed: Collection[str]) -> bool:
    """Whether the nearest rule at or above `path` shows it."""
    for folder in _ancestors(path):
        if folder in allowed or folder in closed:
            return folder in allowed
    return False


def resolve(paths: Iterable[str]) -> tuple[set[str], dict[str, str]]:
    """The real paths of those that exist, and the links that lead to them."""
    real, links = set(), {}
    for path in filter(os.path.exists, paths):
        resolved, rest, hops = "/", os.path.abspath(path).split("/")[::-1], 0
        while rest and hops < _MOST_LINKS:
            step = os.path.normpath(os.path.join(resolved, rest.pop()))
            if os.path.islink(step):
                links[step] = target = os.readlink(step)
                resolved, hops = "/" if target.startswith("/") else resolved, hops + 1
                rest += target.split("/")[::-1]
            else:
                resolved = step
        real.add(resolved)
    return real - {"/"}, links
