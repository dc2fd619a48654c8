"""The client's files that trials name besides their workspace: hidden material, scripts, skills."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import dask.config
import msgspec

from fairtrial.engine.workshop import Workshop
from fairtrial.model import Access, InputError, Problem, Trial
from fairtrial.sandbox.policy import resolve
from fairtrial.sandbox.tools import inside
from fairtrial.store.blobs import digest_file
from fairtrial.workspace.tree import Entry, with_ancestors

MOST_FILES, MOST_GIGABYTES = 500_000, 20

_PATH_KEYS = ("reads", "skills", "hidden", "batch_files", "repo_root", "mounts", "image")
"""Settings under these keys are paths wherever they lead. Others count only in the project."""
_OF_EVERY_MACHINE = ("/etc", "/proc", "/sys", "/dev", "/run")
_HOLDS_LOGINS = re.compile(
    r".*/(\.env(\.(?!example|sample|template)[^/]+)?|\.git/(modules/.+/)?config"
    r"|\.(netrc|npmrc|pypirc|git-credentials|codex-private|fairtrial))",
    re.DOTALL,
)
_NAME_LESS = "Name only the files that are needed, or run without --scheduler."


def named_paths(trials: Sequence[Trial], project: str | None) -> set[str]:
    """The host paths in these trials, as they are sent to a worker."""
    found: set[tuple[str, bool]] = set()
    for trial in trials:
        task = trial.task
        found.update((path, True) for path in task.prompt.files)
        found.update(_paths(msgspec.to_builtins(task.access) | {"hidden": ()}))
        for part in (trial.entrant.agent, *task.graders, *task.before, *task.after):
            found.update(_paths(part.settings))
    meant = {path for path, is_sure in found if is_sure or (project and inside(path, project))}
    return set(filter(os.path.exists, meant))


def _paths(value: object, is_sure: bool = False) -> Iterator[tuple[str, bool]]:
    if isinstance(value, str) and value.startswith("/"):
        yield value, is_sure
    elif isinstance(value, dict):
        for key, inner in value.items():
            # These say where something is to appear, or only mention a path.
            if key not in ("env", "target", "workdir", "machine"):
                is_file = key == "file" and isinstance(inner, str) and os.path.isfile(inner)
                yield from _paths(inner, is_sure or is_file or key in _PATH_KEYS)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _paths(inner, is_sure)


class Luggage:
    def __init__(self, shop: Workshop, named: Collection[str]) -> None:
        self._shop = shop
        everyday = shop.policy.view(Access(), grading=True)
        self.private = {*everyday.denied, *_tls_keys()}
        project = os.path.realpath(shop.plan.project or shop.scratch)
        real, links = resolve(named)
        real = {path for path in real if not any(inside(path, at) for at in self.private)}
        tools = (*_OF_EVERY_MACHINE, *everyday.shown)
        own = {p for p in real if inside(p, project) or not any(inside(p, at) for at in tools)}
        self.installed = tuple(sorted(real - own))
        """What a worker must have of its own."""
        self.roots = sorted(path for path in own if own.isdisjoint(_above(path)))
        _, leading = resolve(path for path in named if os.path.realpath(path) in own)
        leading |= {place: target for place, target in links.items() if inside(place, project)}
        self.links = {place: to for place, to in leading.items() if own.isdisjoint(_above(place))}

    @cached_property
    def packed(self) -> str:
        """Store the files as blobs, and give the blob that lists them."""
        found = dict(self._walk())
        if sum(info.st_blocks for info in found.values()) * 512 > MOST_GIGABYTES << 30:
            raise self._too_much(f"{MOST_GIGABYTES} GB")
        entries = {}
        for path, info in sorted(found.items()):
            with suppress(
                FileNotFoundError, PermissionError
            ):  # No trial could read it here either.
                entries[os.fsencode(path[1:])] = self._pack(os.fsencode(path), info)
        folders = dict.fromkeys(sorted(with_ancestors(set(entries))), Entry("folder", 0o755, 0))
        return self._shop.archive.blobs.add(msgspec.msgpack.encode(folders | entries))

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        home = os.path.realpath(os.path.expanduser("~"))
        for root in self.roots:
            if inside(home, root) or _HOLDS_LOGINS.fullmatch(root):
                message = "is read by a trial, but holds logins, and so is not sent to a worker"
                raise InputError(Problem(message, root, fix=_NAME_LESS))
        pending, count = list(self.roots), 0
        while pending:
            path, count = pending.pop(), count + 1
            if count > MOST_FILES:
                raise self._too_much(f"{MOST_FILES:,} files")
            with suppress(FileNotFoundError, PermissionError):
                kind = (info := os.lstat(path)).st_mode
                if stat.S_ISDIR(kind) or stat.S_ISREG(kind) or stat.S_ISLNK(kind):
                    yield path, info
                if stat.S_ISDIR(kind):
                    children = (f"{path}/{name}" for name in os.listdir(path))
                    pending += (
                        child
                        for child in children
                        if child not in self.private and not _HOLDS_LOGINS.fullmatch(child)
                    )

    def _pack(self, path: bytes, info: os.stat_result) -> Entry:
        if stat.S_ISDIR(info.st_mode):
            return Entry("folder", 0o755, 0)
        if stat.S_ISLNK(info.st_mode):
            return Entry("link", 0o777, 0, target=os.readlink(path))
        blobs = self._shop.archive.blobs
        with open(path, "rb") as file:
            digest = digest_file(file.fileno(), info.st_size)
            if not os.path.exists(blobs.path(digest)):
                # This hashes the copy, which stays right while the file is being written to.
                digest = blobs.add_blanked(file.fileno(), info.st_size, ())
        size = os.path.getsize(blobs.path(digest))
        return Entry("file", info.st_mode & 0o777 | 0o400, info.st_mtime_ns, size, digest)

    def _too_much(self, limit: str) -> InputError:
        message = f"over {limit} would go to each worker, from {', '.join(self.roots[:3])}"
        return InputError(Problem(message, fix=_NAME_LESS))


def _tls_keys() -> Iterator[str]:
    """Whoever has one of these files can join the cluster. A certificate may hold its key."""
    for role in ("client", "scheduler", "worker"):
        files = dask.config.get(f"distributed.comm.tls.{role}", {})
        if file := files.get("key") or files.get("cert"):
            yield os.path.realpath(file)


def _above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
