"""Finding what changed in a folder, from one `stat` of each path."""

from __future__ import annotations

import mmap
import os
import stat
import time
from collections.abc import Iterable, Iterator

from msgspec import Struct

from fairtrial.store.blobs import CHUNK
from fairtrial.workspace.recent import Moment, folders_stirred
from fairtrial.workspace.tree import LONGEST_PATH
from fairtrial.workspace.turns import IN_TURN, WORTH_A_PROCESS

Stamp = tuple[int, int, int, int]
"""ctime, inode, size and mode. A program can restore an mtime, but never a ctime."""


class Found(Struct):
    moment: Moment | None = None
    touched: dict[bytes, os.stat_result | None] = {}
    """Paths that are new, gone (`None`), or have another stamp."""
    doubted: dict[bytes, os.stat_result] = {}
    """Paths whose stamp is the same, but proves nothing."""
    unlocked: list[tuple[bytes, int]] = []
    """Folders that were made readable, and their real modes."""

    def unlock(self, root: bytes, folder: bytes, info: os.stat_result) -> None:
        if info.st_mode & 0o500 != 0o500:
            os.chmod(root + b"/" + folder, 0o700)
            self.unlocked.append((folder, stat.S_IMODE(info.st_mode)))


class Stamps(Struct):
    """How each path looked when it was last seen."""

    listings: dict[bytes, dict[bytes, Stamp]] = {}
    racy: set[bytes] = set()
    """Stamped in the tick of their last change, so a further change might not show."""

    def scan(self, root: bytes, clock: int, *, trusted: bool, since: Moment | None) -> Found:
        """Bring the stamps up to date. `clock` is an open file on the same file system.

        `since` is a moment at which they were up to date, if there is one.
        """
        now, racy = _now(clock), self.racy
        found = Found(Moment.at(now))
        is_large = sum(map(len, self.listings.values())) >= WORTH_A_PROCESS
        stirred = folders_stirred(root, since) if since and trusted and is_large else None
        self.racy = set()
        pending = [(b"", True)]
        with IN_TURN:
            while pending:
                folder, relist = pending.pop()
                prefix = folder + b"/" if folder else b""
                for name, info, same in self._look(root, folder, relist, found):
                    path = prefix + name
                    doubted = same and (path in racy or not trusted)
                    if doubted:
                        found.doubted[path] = info
                    elif not same:
                        found.touched[path] = info
                    if info.st_ctime_ns >= now:
                        self.racy.add(path)
                    if not stat.S_ISDIR(info.st_mode) or len(path) > LONGEST_PATH:
                        found.touched.update(dict.fromkeys(self._forget_below(path)))
                    elif doubted or not same or stirred is None or path in stirred:
                        found.unlock(root, path, info)
                        pending.append((path, doubted or not same))
            for path in self._files(racy if trusted else None):
                if path not in found.touched:
                    found.doubted[path] = info = os.lstat(root + b"/" + path)
                    if info.st_ctime_ns >= now:
                        self.racy.add(path)
        return found

    def restamp(self, root: bytes, clock: int, paths: Iterable[bytes], kept: list[bytes]) -> Moment:
        """Note that we rewrote `paths` ourselves, and that of them only `kept` exist."""
        for path in set(paths).difference(kept):
            folder, _, name = path.rpartition(b"/")
            self.listings.get(folder, {}).pop(name, None)
            self._forget_below(path)
        with IN_TURN:
            infos = [os.lstat(root + b"/" + path) for path in kept]
        if sum(info.st_size for info in infos) > CHUNK:
            time.sleep(0.01)  # Cheaper than reading large racy files again.
        now = _now(clock)
        for path, info in zip(kept, infos, strict=True):
            folder, _, name = path.rpartition(b"/")
            self.listings.setdefault(folder, {})[name] = _stamp(info)
            if not stat.S_ISDIR(info.st_mode):
                self._forget_below(path)
            if info.st_ctime_ns >= now:
                self.racy.add(path)
        return Moment.at(now)

    def _look(
        self, root: bytes, folder: bytes, relist: bool, found: Found
    ) -> list[tuple[bytes, os.stat_result, bool]]:
        """A folder's subfolders and changed entries, each with whether its stamp is the same."""
        known = self.listings.setdefault(folder, {})
        location = root + b"/" + folder
        # Names come and go only with a change in the folder's own stamp.
        names = os.listdir(location) if relist else known
        if relist:
            for name in known.keys() - names:
                del known[name]
                path = folder + b"/" + name if folder else name
                found.touched.update(dict.fromkeys([path, *self._forget_below(path)]))
        noted, lstat, is_folder = [], os.lstat, stat.S_ISDIR
        descriptor = os.open(location, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in names:
                info = lstat(name, dir_fd=descriptor)
                stamp = (info.st_ctime_ns, info.st_ino, info.st_size, info.st_mode)
                if stamp != known.get(name):
                    known[name] = stamp
                    noted.append((name, info, False))
                elif is_folder(stamp[3]):
                    noted.append((name, info, True))
        finally:
            os.close(descriptor)
        return noted

    def _files(self, among: set[bytes] | None) -> Iterator[bytes]:
        """The known paths that are not folders, of `among` if it is given."""
        every = (f + b"/" + name for f, names in self.listings.items() for name in names)
        for path in every if among is None else among:
            folder, _, name = path.rpartition(b"/")
            stamp = self.listings.get(folder, {}).get(name)
            if stamp and not stat.S_ISDIR(stamp[3]):
                yield path

    def _forget_below(self, path: bytes) -> list[bytes]:
        forgotten: list[bytes] = []
        pending = [path]
        while pending:
            folder = pending.pop()
            children = [folder + b"/" + name for name in self.listings.pop(folder, ())]
            forgotten += children
            pending += children
        return forgotten


def stamps_can_be_trusted(file: int) -> bool:
    """Whether a write through `mmap` moves this scratch file's times. On tmpfs it does not."""
    os.ftruncate(file, 1)
    os.utime(file, ns=(0, 0))
    try:
        with mmap.mmap(file, 1) as memory:
            memory[0] ^= 1
    except OSError:
        return False
    return os.fstat(file).st_mtime_ns != 0


def _stamp(info: os.stat_result) -> Stamp:
    return (info.st_ctime_ns, info.st_ino, info.st_size, info.st_mode)


def _now(clock: int) -> int:
    """The time by the file system's own clock, which ticks more slowly than ours."""
    os.utime(clock)
    return os.fstat(clock).st_ctime_ns
