"""Where everything lies in a store."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

from fairtrial.model import InputError, Problem
from fairtrial.store.runs import RunFolder

MARKER = "fairtrial.lock"
"""A folder with this file in it is a store."""


class Store:
    """`.fairtrial/` in the working directory, or `$FAIRTRIAL_STORE`."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path or os.environ.get("FAIRTRIAL_STORE") or ".fairtrial").resolve()
        self.blobs = self.path / "blobs"
        """File contents and deltas, by hash."""
        self.bases = self.path / "bases"
        self.runs = self.path / "runs"
        self.cache = self.path / "cache"
        """What can be made again, such as lent folders and mirrors. `clean` empties it."""
        self.lock_file = self.path / MARKER
        """Runs share this lock, and `clean` takes it alone."""

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._claim()
            for folder in (self.blobs, self.bases, self.runs, self.cache):
                folder.mkdir(exist_ok=True)
            (self.path / ".gitignore").write_text("*\n")
        except OSError as error:
            fix = "Set FAIRTRIAL_STORE to a folder that you can write to."
            message = f"the store cannot be written: {error.strerror}"
            raise InputError(Problem(message, str(self.path), fix=fix)) from error

    def _claim(self) -> None:
        """`clean` deletes what it does not know here, so a store never shares a folder."""
        names = set(os.listdir(self.path)) - {"lost+found"}
        if names and MARKER not in names:
            fix = "Set FAIRTRIAL_STORE to a new or empty folder."
            raise InputError(
                Problem("holds other files, and is not a store", str(self.path), fix=fix)
            )
        if not names:
            self.lock_file.touch()
            with suppress(PermissionError):
                self.path.chmod(0o700)

    def new_run(self) -> RunFolder:
        """An id and a place for a run. It is not listed until its summary is written."""
        now = time.time()
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
        # The fraction of a second comes first, so that ids sort by time.
        tail = f"{int(now % 1 * 0x10000):04x}{os.urandom(2).hex()}"
        return RunFolder(self.runs / f"{stamp}-{tail}")

    def run_ids(self) -> list[str]:
        """Newest first."""
        names = os.listdir(self.runs) if self.runs.is_dir() else []
        whole = (name for name in names if os.path.exists(f"{self.runs}/{name}/run.json"))
        return sorted(whole, reverse=True)

    def run(self, name: str) -> RunFolder:
        """The run with this id, or `latest`."""
        ids = self.run_ids()
        if name == "latest" and ids:
            name = ids[0]
        if name not in ids:
            fix = "`fairtrial runs` lists them." if ids else "This store holds no runs yet."
            raise InputError(Problem(f"there is no run '{name}'", str(self.path), fix=fix))
        return RunFolder(self.runs / name)
