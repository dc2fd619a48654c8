"""Lending folders, and keeping them for the next trial and the next run."""

from __future__ import annotations

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from fairtrial.store import Secrets, Store, remove
from fairtrial.store.starring import Starring
from fairtrial.workspace.folder import Folder
from fairtrial.workspace.tree import Tree

_SPARE_FOLDERS = 6
"""Kept on disk beyond one for each worker, so that a few tasks can take turns at no cost."""


class FolderPool:
    def __init__(self, store: Store, workers: int, secrets: Secrets | None = None) -> None:
        self._starring = Starring(secrets)
        self._home = str(store.cache / "folders")
        self._capacity = workers + _SPARE_FOLDERS
        self._idle: list[Folder] = []
        self._lock = threading.Lock()

    @contextmanager
    def lend(self, tree: Tree) -> Iterator[Folder]:
        """A folder that holds exactly `tree`, and that nobody else has."""
        folder = self._take_idle(tree) or self._claim(tree)
        try:
            folder.become(tree)
            yield folder
        finally:
            if folder.in_doubt:
                _discard(folder.home, folder.lock)
            else:
                self._give_back(folder)

    def close(self) -> None:
        # At once, since undoing a large install is mostly a wait for `rm`.
        threads = [threading.Thread(target=_put_away, args=(each,)) for each in self._idle]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self._idle.clear()
        with suppress(OSError):
            homes = sorted(os.scandir(self._home), key=lambda home: -home.stat().st_mtime)
            for home in homes[self._capacity :]:
                if (lock := _try_lock(home.path)) is not None:
                    _discard(home.path, lock)

    def _take_idle(self, tree: Tree) -> Folder | None:
        with self._lock:
            for folder in reversed(self._idle):
                if folder.tree.base.id == tree.base.id:
                    self._idle.remove(folder)
                    return folder
        return None

    def _give_back(self, folder: Folder) -> None:
        with self._lock:
            self._idle.append(folder)
            oldest = self._idle.pop(0) if len(self._idle) > self._capacity else None
        if oldest:
            _discard(oldest.home, oldest.lock)

    def _claim(self, tree: Tree) -> Folder:
        numbers = count()
        while True:
            home = f"{self._home}/{tree.base.id}.{next(numbers)}"
            os.makedirs(home, exist_ok=True)
            if (lock := _try_lock(home)) is not None:
                try:
                    return Folder(home, lock, Tree(tree.blobs, tree.base), self._starring)
                except BaseException:
                    _discard(home, lock)
                    raise


def _put_away(folder: Folder) -> None:
    with suppress(OSError):  # With no stamps, the next run rebuilds it.
        folder.put_away()
    os.close(folder.lock)


def _try_lock(home: str) -> int | None:
    try:
        lock = os.open(f"{home}/lock", os.O_RDWR | os.O_CREAT, 0o600)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Another process may have discarded the folder between our `open` and our `flock`.
        if os.fstat(lock).st_nlink:
            return lock
    os.close(lock)
    return None


def _discard(home: str, lock: int) -> None:
    with suppress(OSError):
        for name in ("stamps", "tree", "lock"):
            remove(f"{home}/{name}")
        os.rmdir(home)
    os.close(lock)
