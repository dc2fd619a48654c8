"""Work that all the trials of a run share."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_locks: dict[Hashable, threading.Lock] = {}
_results: dict[Hashable, Any] = {}


def once(key: Hashable, work: Callable[[], T]) -> T:
    """The first caller does the work, and the others wait for its result. An error is not kept."""
    with _locks.setdefault(key, threading.Lock()):
        if key not in _results:
            _results[key] = work()
        return _results[key]  # type: ignore[no-any-return]
