"""Bench runs that are started from the page. Each is conducted by a thread of the viewer."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta, Struct

from fairtrial import api
from fairtrial.bench.planning import Request, plan_run
from fairtrial.engine import Progress
from fairtrial.formats import Findings
from fairtrial.model import Budget, FairtrialError, InputError, Network, Options, Plan
from fairtrial.store import Store
from fairtrial.web.tasks import task_called

_REWRITE_TIMEOUT = 600.0


class Launch(Struct, frozen=True, forbid_unknown_fields=True):
    """The form's fields. There is none for the sandbox: a run from the page is always sealed."""

    task: str
    models: Annotated[tuple[str, ...], Meta(min_length=1)]
    prompt: str | None = None
    label: str = "benchmark"
    start: Literal["fresh", "continue"] | None = None
    rewrite: bool = False
    workers: Annotated[int, Meta(ge=1, le=256)] = Options().workers
    repeat: Annotated[int, Meta(ge=1, le=1000)] = Options().repeat
    retries: Annotated[int, Meta(ge=0, le=100)] = Options().retries
    timeout: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    budget: Annotated[float, Meta(gt=0, le=1e12)] | None = None
    network: Network = Options().network

    def plan(self, found: Findings) -> Plan:
        rewrite_timeout = _REWRITE_TIMEOUT if self.rewrite else None
        request = Request(self.models, self.prompt, self.start, self.label, rewrite_timeout)
        options = Options(
            workers=self.workers,
            repeat=self.repeat,
            retries=self.retries,
            timeout=self.timeout,
            budget=Budget(self.budget),
            network=self.network,
        )
        return plan_run(task_called(self.task), request, options, found)


class _Conductor(Progress):
    def __init__(self, store: Store, launch: Launch) -> None:
        self.run_id: Future[str] = Future()
        self.messages: list[str] = []
        self.thread = threading.Thread(target=self._conduct, args=(store, launch))

    def begun(self, run_id: str) -> None:
        self.run_id.set_result(run_id)

    def say(self, text: str) -> None:
        self.messages.append(text)

    def _conduct(self, store: Store, launch: Launch) -> None:
        try:
            found = Findings()
            plan = launch.plan(found)
            self.messages += map(str, found.warnings)
            api.start(plan, store, self, found.problems)
        except Exception as error:
            self.say(f"The run stopped: {error}")
            if not self.run_id.done():
                self.run_id.set_exception(error)
            elif not isinstance(error, FairtrialError | OSError):
                raise


class Launcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._conductors: list[_Conductor] = []
        self._by_run: dict[str, _Conductor] = {}

    def start(self, launch: Launch) -> str:
        """Gives the run's id once it has begun, or raises what the preflight found."""
        conductor = _Conductor(self._store, launch)
        conductor.thread.start()
        self._conductors.append(conductor)
        run_id = conductor.run_id.result()
        self._by_run[run_id] = conductor
        return run_id

    def messages(self, run_id: str) -> list[str]:
        """What a run would have said on a terminal."""
        return list(self._by_run[run_id].messages) if run_id in self._by_run else []

    def close(self) -> None:
        """Cancel what is still running, so that it is stored and can be resumed."""
        for conductor in self._conductors:
            if conductor.run_id.exception() is None:
                with suppress(InputError):
                    api.cancel(conductor.run_id.result(), self._store)
        for conductor in self._conductors:
            conductor.thread.join()
