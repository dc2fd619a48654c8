"""The client's connection to a Dask scheduler."""

from __future__ import annotations

import logging
import os
import pickle
import threading
import time
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from distributed import Client, KilledWorker

from fairtrial import __version__
from fairtrial.engine.cluster import host
from fairtrial.engine.cluster.ledger import HANDLER, Action, News, open_ledger
from fairtrial.engine.cluster.line import Lost, unwrap
from fairtrial.engine.workshop import Workshop
from fairtrial.model import Cancelled, InputError, Problem

_TICK = 0.2
_PATIENCE = 30.0
"""How long a stopped run waits for a worker to hand in a trial."""
_VERSION = "fairtrial:__version__"


class Link:
    def __init__(self, shop: Workshop, address: str) -> None:
        self._shop, self._address = shop, address
        self.ledger = os.urandom(8).hex()
        self._stopped_at: float | None = None
        # It logs a traceback for faults that are reported here in a sentence.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        where = {"scheduler_file" if os.path.isfile(address) else "address": address}
        try:
            self._client: Any = Client(**where, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            fix = "Give the address that `dask scheduler` printed; see docs/scale.md."
            message = f"cannot reach the scheduler at {address}: {error}"
            raise InputError(Problem(message, fix=fix)) from error
        try:
            self._open_ledger()
        except BaseException:
            self._client.close()  # type: ignore[no-untyped-call]
            raise

    def threads(self) -> dict[str, int]:
        """Of each worker."""
        try:
            return dict(self._client.nthreads())
        except OSError as error:
            raise self._lost_scheduler() from error

    def threads_in_all(self) -> int:
        """0 if the scheduler is gone, which the trials find out for themselves."""
        with suppress(InputError):
            return sum(self.threads().values()) if self._client.status == "running" else 0
        return 0

    def has_room(self, worker: str) -> bool:
        with suppress(OSError, KeyError):
            return len(self._client.processing([worker])[worker]) < self.threads()[worker]
        return False

    def wait_for_a_worker(self) -> None:
        # An adaptive cluster grows only for a task that waits.
        self._client.submit(int, pure=False).result()

    def require_version(self, workers: Iterable[str]) -> None:
        """Asked with none of our own code, which the worker may not have."""
        found = self._client.run(resolve_name, _VERSION, workers=list(workers), on_error="return")
        for worker, version in found.items():
            if not isinstance(version, OSError):
                _require_version(f"the worker {worker}", version)

    def call(self, worker: str, visit: str, method: str, *arguments: object) -> Any:
        """Call a method of the worker's `Host`."""
        try:
            sent = pickle.dumps(arguments)
            answers = self._client.run(host.call, visit, method, sent, workers=[worker])
        except OSError as error:
            raise Lost(f"the worker {worker} is gone") from error
        return unwrap(answers[worker])

    def attempt(self, visit: str, job: bytes, worker: str | None) -> Any:
        """Run a trial, on `worker` if it is there. Dask starts it anew if its worker dies."""
        # Dask overbooks workers with a large group of tasks, so each trial is a group of its own.
        key = (f"fairtrial-{os.urandom(16).hex()}", 0)
        where = {"workers": [worker], "allow_other_workers": True} if worker else {}
        if self._client.status != "running":
            raise self._lost_scheduler()
        future, ended = (
            self._client.submit(host.attempt, visit, job, key=key, **where),
            threading.Event(),
        )
        try:
            future.add_done_callback(lambda _: ended.set())
            while not ended.wait(_TICK):
                self._heed_stop()
            answered = future.result()
        except KilledWorker as error:
            raise Lost("each worker that took the trial died") from error
        except (CancelledError, OSError) as error:
            raise self._lost_scheduler() from error
        except (ImportError, AttributeError):
            self.require_version(self.threads())
            raise
        finally:
            future.release()
        return unwrap(answered)

    def tell(self, action: Action) -> News:
        if self._client.status == "running":
            with suppress(OSError):
                handler = getattr(self._client.scheduler, HANDLER)
                return News(*self._client.sync(handler, name=self.ledger, action=action))
        return News()

    def close(self) -> None:
        self.tell("close")
        self._client.close()

    def _open_ledger(self) -> None:
        client, purse = self._client, self._shop.gateway.purse
        try:
            version = client.run_on_scheduler(resolve_name, _VERSION)
        except (ImportError, AttributeError) as error:
            version = error
        _require_version(f"the scheduler at {self._address}", version)
        client.run_on_scheduler(open_ledger, self.ledger, client.id, purse.budget, purse.spent)

    def _heed_stop(self) -> None:
        if not self._shop.stop.is_set():
            return
        if self._stopped_at is None:
            self._stopped_at = time.monotonic()
            self.tell("stop")
        if time.monotonic() - self._stopped_at > _PATIENCE:
            raise Cancelled("the run was interrupted")

    def _lost_scheduler(self) -> InputError:
        fix = f"When it is back, run: fairtrial resume {self._shop.run_id}"
        return InputError(Problem(f"the scheduler at {self._address} is gone", fix=fix))


def _require_version(who: str, version: object) -> None:
    if version != __version__:
        has = f"fairtrial {version}" if isinstance(version, str) else "no fairtrial"
        message = f"{who} has {has}, and this is {__version__}"
        raise InputError(Problem(message, fix="Install the same version everywhere."))
