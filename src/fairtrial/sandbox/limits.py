"""Stopping a command that takes more than its share of memory, processes or disk."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from fairtrial.model import HarnessError, Limits

if TYPE_CHECKING:
    from fairtrial.sandbox.cgroups import Group

PROCESSES = 8192
SHARE_OF_MEMORY, SHARE_OF_FREE_DISK = 0.75, 0.5
_SHORT_OF_DISK, _OUT_OF_DISK = 1 << 30, 1 << 16
_FIRST_LOOK = 0.05
_INTERVAL, _INTERVAL_WITH_CGROUP = 0.2, 0.5
_PAGE = os.sysconf("SC_PAGE_SIZE")


def memory_mb(limits: Limits) -> int:
    return limits.memory_mb or int(os.sysconf("SC_PHYS_PAGES") * _PAGE * SHARE_OF_MEMORY) >> 20


class Warden:
    """Watches one command. One that ends before the first look costs nothing."""

    def __init__(
        self, limits: Limits, leader: int | None, folder: str, size_at_start: Callable[[], int]
    ) -> None:
        """`leader` is the ancestor of all its processes, or `None` if a runtime limits them."""
        self.breach: str | None = None
        self._leader, self._folder, self._size_at_start = leader, folder, size_at_start
        self._memory_mb, self._processes = memory_mb(limits), limits.processes or PROCESSES
        self._free = _free_bytes(folder)
        self._disk_mb = limits.disk_mb or max(1, int(self._free * SHARE_OF_FREE_DISK) >> 20)
        self._was_short = self._free < _SHORT_OF_DISK
        self._has_own_disk_limit, self._ran_out_of_disk = bool(limits.disk_mb), False
        self._due = self._disk_due = time.monotonic() + _FIRST_LOOK
        self._group: Group | None = None
        self._may_group = True

    def objects(self) -> bool:
        """Whether the command must be stopped."""
        if not self.breach and time.monotonic() >= self._due:
            self.breach = self._count_processes() or self._group_breach() or self._measure_disk()
            self._due = time.monotonic() + (_INTERVAL_WITH_CGROUP if self._group else _INTERVAL)
        return bool(self.breach)

    def close(self) -> None:
        """Call this once the processes are dead. A disk that was nearly full is not their fault."""
        if self._group:
            self.breach = self.breach or self._group_breach()
            self._group.remove()
        if self._was_short and (self._ran_out_of_disk or _free_bytes(self._folder) < _OUT_OF_DISK):
            raise HarnessError("No space left on the store's disk")

    def _count_processes(self) -> str | None:
        if self._leader is None:
            return None
        pids = _descendants(self._leader, self._processes)
        if len(pids) > self._processes:
            return self._too_many()
        if self._may_group:
            self._form_group(self._leader)
        # Resident sizes count shared pages many times over, so the slow, exact figure decides.
        allowed = self._memory_mb << 20
        if sum(map(_resident, pids)) > allowed and sum(map(_proportional, pids)) > allowed:
            return self._too_large()
        return None

    def _form_group(self, leader: int) -> None:
        from fairtrial.sandbox import cgroups

        self._may_group = False
        if cgroups.parents():
            with suppress(OSError):
                self._group = cgroups.Group(self._memory_mb << 20, self._processes)
                moved: set[int] = set()
                for _ in range(3):  # Children that are born meanwhile are caught the next time.
                    found = _descendants(leader, self._processes)
                    self._group.add(pid for pid in found if pid not in moved)
                    moved.update(found)

    def _group_breach(self) -> str | None:
        if self._group and self._group.ran_out_of_memory():
            return self._too_large()
        return self._too_many() if self._group and self._group.ran_out_of_processes() else None

    def _measure_disk(self) -> str | None:
        # Adding up the folder is slow, and needless until the disk as a whole has lost that much.
        free, allowed, began = _free_bytes(self._folder), self._disk_mb << 20, time.monotonic()
        self._free = max(self._free, free)
        if self._free - free <= allowed or began < self._disk_due:
            return None
        du = subprocess.run(
            ["du", "-sk", self._folder], capture_output=True, start_new_session=True
        )
        self._disk_due = time.monotonic() + 10 * (time.monotonic() - began)
        if (int(du.stdout.split()[0]) << 10 if du.stdout else 0) - self._size_at_start() > allowed:
            self._ran_out_of_disk = not self._has_own_disk_limit
            return f"stopped for writing over {self._disk_mb} MB; see --max-disk"
        return None

    def _too_many(self) -> str:
        return f"stopped for running over {self._processes} processes; see --max-processes"

    def _too_large(self) -> str:
        return f"stopped for using over {self._memory_mb} MB of memory; see --max-memory"


def _free_bytes(folder: str) -> int:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize


def _descendants(leader: int, most: int) -> list[int]:
    pids = [leader]
    for pid in pids:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                pids += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
        if len(pids) > most:
            break
    return pids


def _resident(pid: int) -> int:
    figures = _read(f"/proc/{pid}/statm").split()
    return int(figures[1]) * _PAGE if figures else 0


def _proportional(pid: int) -> int:
    """A process's share of the memory that is not backed by files."""
    shares = re.findall(rb"Pss_(?:Anon|Shmem): +(\d+)", _read(f"/proc/{pid}/smaps_rollup"))
    return sum(map(int, shares)) << 10 if shares else _resident(pid)


def _read(path: str) -> bytes:
    with suppress(OSError), open(path, "rb", 0) as file:
        return file.read()
    return b""
