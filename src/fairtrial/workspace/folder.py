"""One real folder that is lent to trial after trial."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import msgspec

from fairtrial.model import HarnessError
from fairtrial.store import remove, write_atomically
from fairtrial.store.blobs import digest_file
from fairtrial.store.files import run_tool
from fairtrial.store.starring import Needles, Starring, is_named_after
from fairtrial.workspace.recent import Moment
from fairtrial.workspace.stamps import Found, Stamps, stamps_can_be_trusted
from fairtrial.workspace.tree import (
    CACHE,
    LONGEST_PATH,
    TMP,
    Changes,
    Delta,
    Entry,
    Tree,
    with_ancestors,
    within,
)
from fairtrial.workspace.turns import IN_TURN, for_a_file_of
from fairtrial.workspace.writing import write_paths

_COPY = ("cp", "-a", "--reflink=auto") if sys.platform == "linux" else ("cp", "-cRp")
_UID = os.getuid()


class Folder:
    """Holds `tree`, apart from the paths in `_stale` and what a scan has yet to find.

    No program may be running in it while one of its methods does.
    """

    def __init__(self, home: str, lock: int, base: Tree, starring: Starring) -> None:
        self.home, self.lock, self.tree, self._starring = home, lock, base, starring
        self.path = f"{home}/tree"
        """Holds `workspace`, `home` and `tmp`. A sandbox shows those, and never this itself."""
        self.exposed = False
        """Set by whoever lets anything else write here."""
        self.in_doubt = False
        """Left set by a scan or a restore that was cut off, as by a full disk."""
        self.too_deep = False
        """Whether the last capture left out paths that are over the limit."""
        self.secret_names = False
        """Whether it left out paths or links that spell out a secret."""
        self._root = os.fsencode(self.path)
        self.trusted = stamps_can_be_trusted(lock)
        self._stale: dict[bytes, os.stat_result | None] = {}
        self._links: dict[bytes, bytes] = {}
        self._since: Moment | None = None
        self._stamps = self._adopt() or self._rebuild()

    def become(self, tree: Tree, *, keep_cache: bool = False) -> None:
        """Undo and redo what it takes to hold `tree`, which has the same base."""
        with self._scanned():
            paths = self.tree.apart_from(tree) | self._stale.keys()
        kept = {p: info for p, info in self._stale.items() if keep_cache and within(p, CACHE)}
        paths = with_ancestors(paths - kept.keys())
        if paths:
            self.in_doubt = True
            written = write_paths(tree, paths, lambda path: self._root + b"/" + path)
            for path in written:
                if (entry := tree.get(path)) and entry.starred:
                    self._starring.put_back(self._root + b"/" + path, entry.starred)
            self._stamps.restamp(self._root, self.lock, paths, written)
        self.tree, self._stale, self.in_doubt = tree, kept, False
        self._links = {path: to for path, to in self._links.items() if path in kept}

    def capture(self, held: Collection[str] = (), *, after_hooks: bool = False) -> Tree:
        """Store what has changed, with no secret in it, and give the tree that results."""
        secrets, self.secret_names = self._starring.needles(held, after_hooks=after_hooks), False
        changes: Changes = {}
        inodes: dict[int, bytes] = {}
        with self._scanned(), IN_TURN:
            self.too_deep = any(len(path) > LONGEST_PATH for path in self._stale)
            for path in sorted(self._stale):
                if within(path, TMP) or within(path, CACHE) or len(path) > LONGEST_PATH:
                    continue
                info = self._stale[path]
                entry, exact = self._store(path, info, secrets) if info else (None, True)
                if secrets and entry and is_named_after(path + b"\0" + entry.target, secrets):
                    entry, exact, self.secret_names = self.tree.get(path), False, True
                if info and entry and entry.kind == "file" and info.st_nlink > 1:
                    twin = inodes.setdefault(info.st_ino, path)
                    entry = msgspec.structs.replace(entry, target=b"" if twin == path else twin)
                if entry != self.tree.get(path):
                    changes[path] = entry
                    # A trusted step run by root can leave files that belong to someone else.
                    if exact and (info is None or info.st_uid == _UID):
                        del self._stale[path]
            if changes:
                delta = Delta(self.tree.blobs.add(msgspec.msgpack.encode(changes)), changes)
                self.tree = self.tree.plus(delta)
        if after_hooks and self.secret_names:
            raise HarnessError("a hook spelled out a secret in a path or link, which is not stored")
        return self.tree

    @property
    def holds_cache(self) -> bool:
        """Whether files were made in `~/.cache`, which no delta holds."""
        return any(path.startswith(CACHE + b"/") for path in self._stale)

    def has_harmless_cache(self, leads_astray: Callable[[bytes, bytes], bool]) -> bool:
        """Whether the scan saw all of `~/.cache`, and found no link in it to object to."""
        with self._scanned():
            cached = [path for path in self._stale if within(path, CACHE)]
        return not any(
            len(path) > LONGEST_PATH
            or (path in self._links and leads_astray(path, self._links[path]))
            for path in cached
        )

    def put_away(self) -> None:
        """Leave the bare base, and the stamps that let a later run use it."""
        self.become(Tree(self.tree.blobs, self.tree.base))
        write_atomically(f"{self.home}/stamps", msgspec.msgpack.encode(self._stamps))

    def _adopt(self) -> Stamps | None:
        # The file is gone while the folder is in use, so a crash leaves the folder in doubt.
        try:
            with open(f"{self.home}/stamps", "rb") as file:
                os.unlink(file.name)
                stamps = msgspec.msgpack.decode(file.read(), type=Stamps)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        self.exposed = True
        return stamps if os.path.isdir(self.path) else None

    def _rebuild(self) -> Stamps:
        remove(self.path)
        run_tool(*_COPY, self.tree.base.root, self._root)
        stamps = Stamps()
        self._since = stamps.restamp(self._root, self.lock, (), list(self.tree.base.entries))
        return stamps

    @contextmanager
    def _scanned(self) -> Iterator[None]:
        """Bring `_stale` up to date. Within the block, every folder can be entered."""
        if self.in_doubt:
            raise HarnessError("the workspace was left half restored")
        found, self.in_doubt = Found(), True
        if self.exposed:
            found = self._stamps.scan(
                self._root, self.lock, trusted=self.trusted, since=self._since
            )
            self._since = found.moment
            self.exposed = False
        self._stale.update(found.touched)
        for path, info in found.touched.items():
            if info and stat.S_ISLNK(info.st_mode) and within(path, CACHE):
                self._links[path] = os.readlink(self._root + b"/" + path)
            else:
                self._links.pop(path, None)
        for path, info in found.doubted.items():
            if path not in self._stale and not self._is_unchanged(path, info):
                self._stale[path] = info
        yield
        for path, mode in reversed(found.unlocked):
            os.chmod(self._root + b"/" + path, mode)
        self.in_doubt = False

    def _is_unchanged(self, path: bytes, info: os.stat_result) -> bool:
        expected, digest = self.tree.get(path), ""
        if stat.S_ISREG(info.st_mode):
            with self._opened(path, info) as file:
                digest = digest_file(file, info.st_size)
            expected = expected and msgspec.structs.replace(expected, target=b"")
        return expected == Entry.of(self._root + b"/" + path, info, digest)

    def _store(
        self, path: bytes, info: os.stat_result, secrets: Needles
    ) -> tuple[Entry | None, bool]:
        """The entry for a path, and whether it is just what the disk holds."""
        if not stat.S_ISREG(info.st_mode):
            entry = Entry.of(self._root + b"/" + path, info)
            return entry, entry is not None
        blobs, size = self.tree.blobs, info.st_size
        with for_a_file_of(size), self._opened(path, info) as file:
            if secrets and (stored := self._starring.store(blobs, file, size, secrets)):
                entry = Entry.of(path, info, stored[0])
                return entry and msgspec.structs.replace(entry, starred=stored[1]), False
            digest = digest_file(file, size)
            original = self.tree.base.entries.get(path)
            if not original or original.digest != digest:
                blobs.add_file(file, size, digest)
        return Entry.of(path, info, digest), True

    @contextmanager
    def _opened(self, path: bytes, info: os.stat_result) -> Iterator[int]:
        location, locked = self._root + b"/" + path, not info.st_mode & 0o400
        if locked:
            os.chmod(location, 0o400)
        file = os.open(location, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            yield file
        finally:
            if locked:
                os.chmod(file, stat.S_IMODE(info.st_mode))
            os.close(file)
