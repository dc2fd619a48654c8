"""What one machine holds while it runs a plan's trials."""

from __future__ import annotations

import os
import resource
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from fairtrial.agents.protocol import Agent, Needs
from fairtrial.engine.listeners import Listeners
from fairtrial.engine.progress import Progress
from fairtrial.gateway import Gateway
from fairtrial.model import Access, Cancelled, Part, Plan, Recipe, Snapshot, Usage
from fairtrial.sandbox.choose import open_sandbox
from fairtrial.sandbox.policy import Policy
from fairtrial.sandbox.tools import which
from fairtrial.store import Secrets, Store, locked, remove, to_json
from fairtrial.store.files import scratch_name
from fairtrial.store.typed_logins import conceal_typed_logins
from fairtrial.workspace import Archive, FolderPool, Tree, build_base

_OPEN_FILES = 65536


def environment_of(plan: Plan) -> dict[str, str]:
    """This process's variables, with those of the plan's `.env` files."""
    from_files = variables_in_files(plan)
    return {**os.environ, **from_files} if plan.env_files_win else {**from_files, **os.environ}


def secrets_of(plan: Plan) -> Secrets:
    return Secrets(environment_of(plan))


def variables_in_files(plan: Plan) -> dict[str, str]:
    found: dict[str, str] = {}
    for file in filter(os.path.isfile, reversed(plan.env_files)):
        from fairtrial.formats import read_env

        found |= read_env(file)
    return found


class Workshop:
    """The sandbox, the gateway, the lent folders and the rules, shared by all of a run's trials."""

    def __init__(
        self, store: Store, plan: Plan, run_id: str, environ: Mapping[str, str], spent: Usage
    ) -> None:
        self.store, self.plan, self.run_id, self.environ = store, plan, run_id, environ
        self.options = plan.options
        self.stop = threading.Event()
        self.progress = Progress()
        self.secrets = Secrets(environ)
        conceal_typed_logins(plan, self.secrets)
        self.private = (str(store.path), *plan.private, *plan.env_files)
        self.archive = Archive(store)
        self.local_setups: dict[tuple[str, Snapshot], tuple[Tree, dict[str, Any]]] = {}
        self._agents: dict[bytes, tuple[Agent, Needs]] = {}
        self._lock = threading.Lock()
        _allow_many_open_files()
        store.create()
        with ExitStack() as stack:
            stack.enter_context(locked(store.lock_file, shared=True))
            self.scratch = scratch_name(store.cache / "run")
            os.mkdir(self.scratch)
            stack.callback(remove, self.scratch)
            self.sandbox = open_sandbox(self.options.sandbox, self.scratch)
            stack.callback(self.sandbox.close)
            self.policy = Policy(
                environ, project=plan.project, hidden=plan.hidden, private=self.private
            )
            self.folders = FolderPool(store, self.options.workers, self.secrets)
            stack.callback(self.folders.close)
            self.gateway = Gateway(self.options, environ, spent)
            stack.callback(self.gateway.close)
            self.listeners = Listeners()
            stack.callback(self.listeners.close)
            self.close = stack.pop_all().close

    @cached_property
    def empty(self) -> Tree:
        return self.archive.tree(Snapshot(build_base(self.store, Recipe()).base))

    def agent(self, part: Part) -> tuple[Agent, Needs]:
        """An agent and its needs, with the installs of the programs that it names by path."""
        key = to_json(part)
        with self._lock:
            if key not in self._agents:
                agent: Agent = part.build()
                self._agents[key] = agent, self._complete(agent.needs(self.environ))
            return self._agents[key]

    def variables_passed(self) -> set[str]:
        return {name for _, needs in self._agents.values() for name in needs.access.pass_env}

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise Cancelled("the run was interrupted")

    def _complete(self, needs: Needs) -> Needs:
        for provider in needs.providers:
            if provider.key and self.secrets.blank_text(provider.key) == provider.key:
                self.secrets.add(provider.key, provider.name)
        for secret in needs.secrets:
            self.secrets.add(secret)
        named = (which(name, self.environ) for name in needs.programs if name.startswith("/"))
        installs = (at for path in filter(None, named) for at in self.policy.tools.program(path))
        return replace(needs, access=needs.access | Access(reads=tuple(installs)))


def _allow_many_open_files() -> None:
    """Each worker holds a dozen, so the usual limit of 1024 is too low for a hundred workers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with suppress(ValueError, OSError):
            wanted = _OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
