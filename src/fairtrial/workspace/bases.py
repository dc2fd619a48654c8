"""Building a recipe's files and repositories into a base, once."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from fairtrial.model import Copy, InputError, Problem, Recipe, Repository
from fairtrial.store import Store, locked, remove, write_atomically
from fairtrial.store.blobs import digest_file, digest_of
from fairtrial.store.files import scratch_name
from fairtrial.workspace.tree import (
    CACHE,
    HOME,
    LONGEST_PATH,
    TMP,
    WORKSPACE,
    Entry,
    parent_of,
    with_ancestors,
    within,
)
from fairtrial.workspace.writing import write_file

if TYPE_CHECKING:
    from fairtrial.workspace.repositories import Pin

Sources = dict[bytes, tuple[bytes, os.stat_result]]
"""For each path in the base, the host file that it comes from."""

_COARSEST_TICK_NS, _USUAL_TICK_NS = 2_000_000_000, 20_000_000


class Built(Struct, frozen=True):
    base: str
    commits: dict[str, str] = {}
    withheld_hosts: tuple[str, ...] = ()
    """Hosts that hold later commits than the pinned ones, and so perhaps the answer."""


def build_base(
    store: Store,
    recipe: Recipe,
    caches: Sequence[str] = (),
    private: Collection[str] = (),
    hidden: Collection[str] = (),
) -> Built:
    """Find or make the base. Private and hidden paths are left out of the folders it copies."""
    pins: list[tuple[Repository, Pin]] = []
    if recipe.repositories:
        from fairtrial.workspace.repositories import resolve

        pins = [(repo, resolve(repo, store.cache)) for repo in recipe.repositories]
    history = [(repo.path, pin.commit, repo.sparse) for repo, pin in pins], recipe.baseline
    placed = [(copy, _in_workspace(copy.target)) for copy in recipe.copies]
    placed += [(Copy(cache), _in_home(cache)) for cache in caches]
    started = time.time_ns()
    sources = _gather(placed, (*private, str(store.path)), hidden)

    stamps = [(p, i.st_ctime_ns, i.st_ino, i.st_size, i.st_mode) for p, (_, i) in sources.items()]
    known = store.cache / "sources" / digest_of(msgspec.msgpack.encode([stamps, history]))
    known.parent.mkdir(exist_ok=True)
    with locked(known.with_suffix(".lock")):
        base = known.read_text() if known.exists() else ""
        if not base or not (store.bases / base).is_dir():
            base = _build(store, sources, pins, history, recipe.baseline)
            if not any(_is_racy(info.st_ctime_ns, started) for _, info in sources.values()):
                write_atomically(known, base)
    hosts = tuple(pin.withheld_host for _, pin in pins if pin.withheld_host)
    return Built(base, {repo.path: pin.commit for repo, pin in pins}, hosts)


def _is_racy(ctime_ns: int, now_ns: int) -> bool:
    """Whether a file could change again without a change in its stamp."""
    return now_ns - ctime_ns < (_USUAL_TICK_NS if ctime_ns % 10**9 else _COARSEST_TICK_NS)


def _in_workspace(target: str) -> bytes:
    path = os.fsencode(os.path.normpath(os.path.join("workspace", target)))
    if not within(path, WORKSPACE):
        fix = "Give a relative path with no '..'."
        raise InputError(Problem(f"'{target}' is outside the workspace", fix=fix))
    return path


def _in_home(cache: str) -> bytes:
    """A cache keeps its place under the home folder. One from elsewhere goes in `~/.cache`."""
    path, home = Path(cache), Path.home()
    if path != home and path.is_relative_to(home):
        return HOME + b"/" + os.fsencode(path.relative_to(home))
    return CACHE + b"/" + os.fsencode(path.name)


def _gather(
    placed: Sequence[tuple[Copy, bytes]], private: Collection[str], hidden: Collection[str]
) -> Sources:
    sources: Sources = {}
    for copy, target in placed:
        source = os.fsencode(os.path.realpath(copy.source))
        names = {os.fsencode(name) for name in copy.without}
        skipped = {*map(os.fsencode, chain(private, () if copy.verbatim else hidden))}
        skipped |= {source + name for name in names if name.startswith(b"/")}
        try:
            info = os.stat(source)
            if target == WORKSPACE and not stat.S_ISDIR(info.st_mode):
                target += b"/" + os.fsencode(os.path.basename(copy.source))
            sources[target] = (source, info)
            if stat.S_ISDIR(info.st_mode):
                for path, location, info in _walk(source, target, names, skipped):
                    sources[path] = (location, info)
        except OSError as error:
            raise _unreadable(error) from error
    return dict(sorted(sources.items()))


def _walk(
    source: bytes, target: bytes, names: Collection[bytes] = (), skipped: Collection[bytes] = ()
) -> Iterator[tuple[bytes, bytes, os.stat_result]]:
    pending = [(source, target)]
    while pending:
        source, target = pending.pop()
        if len(target) > LONGEST_PATH:
            message = f"holds a path of over {LONGEST_PATH} bytes"
            raise InputError(Problem(message, os.fsdecode(source[:200]), fix="Remove that folder."))
        with os.scandir(source) as children:
            for child in children:
                if child.name not in names and child.path not in skipped:
                    path, info = target + b"/" + child.name, child.stat(follow_symlinks=False)
                    yield path, child.path, info
                    if stat.S_ISDIR(info.st_mode):
                        pending.append((child.path, path))


def _unreadable(error: OSError) -> InputError:
    message = f"cannot be copied into the workspace: {error.strerror}"
    return InputError(Problem(message, os.fsdecode(error.filename), fix="Fix it or remove it."))


def _build(
    store: Store,
    sources: Sources,
    pins: Sequence[tuple[Repository, Pin]],
    history: object,
    baseline: bool,
) -> str:
    partial = Path(scratch_name(store.bases / "new"))
    root = os.fsencode(partial / "tree")
    try:
        os.makedirs(root)
        entries = _copy(sources, root, {parent_of(_in_workspace(repo.path)) for repo, _ in pins})
        # Times and a clone's index differ from one build to the next, so they do not name it.
        content = [(path, e.kind, e.mode, e.digest, e.target) for path, e in entries.items()]
        base = digest_of(msgspec.msgpack.encode([content, history]))[:32]
        if not (store.bases / base).is_dir():
            for repository, pin in sorted(pins, key=lambda pinned: _in_workspace(pinned[0].path)):
                _clone(repository, pin, root, entries)
            if baseline:
                _commit(root, entries)
            _close_folders(root, entries)
            (partial / "entries").write_bytes(msgspec.msgpack.encode(entries))
            with suppress(OSError):  # Another process may have built the same base meanwhile.
                partial.rename(store.bases / base)
        return base
    finally:
        remove(partial)


def _copy(sources: Sources, root: bytes, folders: set[bytes]) -> dict[bytes, Entry]:
    entries: dict[bytes, Entry] = {}
    for path in sorted(with_ancestors({WORKSPACE, HOME, TMP, *folders, *sources}) - {b""}):
        parent, destination = entries.get(parent_of(path)), root + b"/" + path
        if b"/" in path and (parent is None or parent.kind != "folder"):
            continue
        entry: Entry | None = Entry("folder", 0o755, time.time_ns())
        if path in sources:
            entry = _copy_one(*sources[path], destination)
        if entry:
            entries[path] = entry
            if entry.kind == "folder":
                os.mkdir(destination, 0o700)
    return entries


def _copy_one(source: bytes, info: os.stat_result, destination: bytes) -> Entry | None:
    entry = Entry.of(source, info)
    if entry is None or entry.kind == "fifo":
        return None
    if entry.kind == "link":
        os.symlink(entry.target, destination)
        os.utime(destination, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)
        return entry
    # A template on a read-only medium still gives a workspace that the agent can work in.
    if entry.kind == "folder":
        return Entry("folder", entry.mode | 0o700, entry.mtime_ns)
    try:
        file = os.open(source, os.O_RDONLY)
    except OSError as error:
        raise _unreadable(error) from error
    try:
        digest = digest_file(file, entry.size)
        entry = Entry("file", entry.mode | 0o600, entry.mtime_ns, entry.size, digest)
        write_file(file, destination, entry)
    finally:
        os.close(file)
    return entry


def _clone(repository: Repository, pin: Pin, root: bytes, entries: dict[bytes, Entry]) -> None:
    from fairtrial.workspace.repositories import clone

    target = _in_workspace(repository.path)
    location = root + b"/" + target
    if os.path.realpath(location) != location:
        message = f"the repository path '{repository.path}' leads through a link"
        raise InputError(Problem(message, fix="Choose another path, or remove the link."))
    clone(repository, pin, Path(os.fsdecode(location)))
    _take_in(root, target, entries)


def _commit(root: bytes, entries: dict[bytes, Entry]) -> None:
    from fairtrial.workspace.baseline import commit_baseline

    commit_baseline(Path(os.fsdecode(root), "workspace"))
    if os.path.isdir(root + b"/workspace/.git"):
        _take_in(root, b"workspace/.git", entries)


def _take_in(root: bytes, target: bytes, entries: dict[bytes, Entry]) -> None:
    """Add the entries for a folder that git has made."""
    location = root + b"/" + target
    for path, source, info in [(target, location, os.lstat(location)), *_walk(location, target)]:
        digest = ""
        if stat.S_ISREG(info.st_mode):
            with open(source, "rb") as file:
                digest = digest_file(file.fileno(), info.st_size)
        if entry := Entry.of(source, info, digest):
            entries[path] = entry


def _close_folders(root: bytes, entries: dict[bytes, Entry]) -> None:
    for path, entry in entries.items():
        if entry.kind == "folder":
            os.chmod(root + b"/" + path, entry.mode)
            os.utime(root + b"/" + path, ns=(entry.mtime_ns, entry.mtime_ns))
