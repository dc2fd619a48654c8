"""What the server keeps for one ticket while it is open."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from hmac import compare_digest
from typing import Any, TypeVar

from fairtrial.gateway.faults import History
from fairtrial.gateway.meter import LARGEST_BODY
from fairtrial.gateway.outbound import basic
from fairtrial.gateway.ticket import Ticket

T = TypeVar("T")


class Visit:
    def __init__(self, ticket: Ticket) -> None:
        self.ticket = ticket
        self.history = History(ticket)
        self.tasks: set[asyncio.Task[Any]] = set()
        """Its connections, and the harness's own calls."""
        self.calls: set[asyncio.Task[Any]] = set()
        """Its model calls, which outlive their connections a little."""
        self._sizes: dict[object, int] = {}

    def hold(self, size: int) -> None:
        """Note how large the current task's request is. Raises `OverflowError` past the limits."""
        task = asyncio.current_task()
        if task and task not in self._sizes:
            task.add_done_callback(self._sizes.pop)
        self._sizes[task] = size
        if size > LARGEST_BODY or sum(self._sizes.values()) > 4 * LARGEST_BODY:
            megabytes = LARGEST_BODY // 2**20
            raise OverflowError(
                f"the limit is {megabytes} MB a request and {4 * megabytes} at once"
            )

    def knows(self, token: str) -> bool:
        return _same(token, self.ticket.token) and not self.ticket.closed

    def lets_in(self, authorization: str) -> bool:
        """Whether the proxy is open to a request."""
        login = f"Basic {basic('fairtrial', self.ticket.token)}"
        return not self.ticket.guarded or _same(authorization.strip(), login)

    async def end(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await asyncio.gather(*self.calls, return_exceptions=True)


def spawn(group: set[asyncio.Task[Any]], work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.create_task(work)
    group.add(task)
    task.add_done_callback(group.discard)
    return task


def _same(given: str, wanted: str) -> bool:
    return compare_digest(given.encode(errors="replace"), wanted.encode())
