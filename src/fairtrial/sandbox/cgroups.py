"""The kernel's own limits on memory and processes, where this user may set them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
_CONTROLLERS = ("memory", "pids")


@cache
def parents() -> tuple[Path, ...]:
    """Where groups can be made: one folder with cgroup v2, two with v1, or none."""
    try:
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        own = {line.split(":")[1]: line.split(":", 2)[2].lstrip("/") for line in lines}
        if all(name in own for name in _CONTROLLERS):
            found = [_ROOT / name / own[name] for name in _CONTROLLERS]
        else:
            # A v2 group that holds processes cannot have children, so ours go beside it. Only
            # in a tree that was handed to this user: root would escape its own service's limits.
            found = [(_ROOT / own[""]).parent]
            enabled = (found[0] / "cgroup.subtree_control").read_text().split()
            if not (0 < found[0].stat().st_uid == os.getuid() and set(_CONTROLLERS) <= {*enabled}):
                return ()
    except (OSError, KeyError):
        return ()
    if not all(os.access(parent, os.W_OK) for parent in found):
        return ()
    for parent in found:
        for left in parent.glob("fairtrial-*-*"):
            if not os.path.exists(f"/proc/{left.name.split('-')[1]}"):
                with suppress(OSError):
                    left.rmdir()
    return tuple(found)


class Group:
    """Raises `OSError` if it cannot be made."""

    def __init__(self, memory: int, processes: int) -> None:
        name = f"fairtrial-{os.getpid()}-{os.urandom(4).hex()}"
        self._folders = [parent / name for parent in parents()]
        v1 = len(self._folders) > 1
        self._memory_events = self._folders[0] / ("memory.oom_control" if v1 else "memory.events")
        try:
            for folder in self._folders:
                folder.mkdir()
            limit = "memory.limit_in_bytes" if v1 else "memory.max"
            (self._folders[0] / limit).write_text(str(memory))
            (self._folders[-1] / "pids.max").write_text(str(processes))
        except OSError:
            self.remove()
            raise

    def add(self, pids: Iterable[int]) -> None:
        for pid in pids:
            for folder in self._folders:
                with suppress(ProcessLookupError):
                    (folder / "cgroup.procs").write_text(str(pid))

    def ran_out_of_memory(self) -> bool:
        return bool(re.search(r"(?m)^oom_kill [1-9]", self._memory_events.read_text()))

    def ran_out_of_processes(self) -> bool:
        return not (self._folders[-1] / "pids.events").read_text().startswith("max 0")

    def remove(self) -> None:
        for folder in self._folders:
            with suppress(OSError):
                folder.rmdir()
