"""Taking turns at work on many small files.

A thread gives up the interpreter for every system call. Two that make thousands spend more time
handing it back and forth than they would in turn: three times as much, on two cores.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from fairtrial.store.blobs import CHUNK

IN_TURN = threading.Lock()
WORTH_A_PROCESS = 1500
"""For fewer paths, starting `find` or `rm` costs more than it saves."""
_KEEPING_THE_TURN = nullcontext()


@contextmanager
def _out_of_turn() -> Iterator[None]:
    IN_TURN.release()
    try:
        yield
    finally:
        IN_TURN.acquire()


def for_a_file_of(size: int) -> AbstractContextManager[None]:
    """Within `IN_TURN`, let others go ahead while a large file is hashed or copied."""
    return _out_of_turn() if size > CHUNK else _KEEPING_THE_TURN
