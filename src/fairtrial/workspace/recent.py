"""Narrowing the scan of a large folder to the places where something has happened.

`find` makes the same `stat` of every path, but outside the interpreter, so workers do not queue.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from typing import NamedTuple

from fairtrial.workspace.tree import parent_of, with_ancestors

_CLOCK_JITTER_NS = 1_000_000


class Moment(NamedTuple):
    ctime_ns: int
    """Whatever changes afterwards has this ctime or a later one, unless the clock is set back."""
    clock_offset_ns: int

    @classmethod
    def at(cls, ctime_ns: int) -> Moment:
        return cls(ctime_ns, _clock_offset())


def folders_stirred(root: bytes, since: Moment) -> set[bytes] | None:
    """The folders in or below which something has changed. `None` if that cannot be told."""
    if sys.platform != "linux" or _clock_offset() < since.clock_offset_ns - _CLOCK_JITTER_NS:
        return None
    seconds, nanoseconds = divmod(since.ctime_ns - 1, 10**9)
    newer = ("-newerct", f"@{seconds}.{nanoseconds:09}", "-printf", r"%P\0")
    done = subprocess.run(
        ("find", root, *newer),
        capture_output=True,
        env={"PATH": os.defpath},
        start_new_session=True,
    )
    if done.returncode:  # Such as for a folder that the agent has locked.
        return None
    paths = done.stdout.split(b"\0")
    return with_ancestors({parent_of(path) for path in paths})


def _clock_offset() -> int:
    return time.time_ns() - time.monotonic_ns()
