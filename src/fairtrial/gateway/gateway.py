"""The gateway as the engine sees it. Nothing heavy is loaded until the first connection."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from fairtrial.gateway.budget import Purse
from fairtrial.gateway.mirrors import Mirrors
from fairtrial.gateway.policy import LOOPBACK, Host, Policy
from fairtrial.gateway.ticket import Ticket
from fairtrial.model import (
    Cancelled,
    FairtrialError,
    InputError,
    Network,
    Options,
    Problem,
    Provider,
    Usage,
)

if TYPE_CHECKING:
    from fairtrial.gateway.prices import Prices
    from fairtrial.gateway.server import Server

_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


class Gateway:
    """One for each run."""

    def __init__(self, options: Options, environ: Mapping[str, str], spent: Usage) -> None:
        """`spent` is what a resumed run has already used of its budget."""
        self.options = options
        self.environ = environ
        self.purse = Purse("run", options.budget, spent)
        self.mirrors = Mirrors(environ)
        self.allowed = _hosts(options.allow_hosts)
        self.behind_proxy = any(environ.get(name) or environ.get(name.upper()) for name in _PROXIES)
        self._server: Server | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._loading: dict[str, threading.Thread] = {}

    def problems(self, models: Iterable[tuple[str, str]]) -> list[Problem]:
        """For the preflight: a bad `--allow-host`, or a dollar budget on a model with no price."""
        problems = [p for text in self.options.allow_hosts if (p := _host_problem(text))]
        in_dollars = (self.options.budget.usd, self.options.trial_budget.usd) != (None, None)
        try:
            if self.options.prices or in_dollars:
                problems += self.prices.problems(models if in_dollars else ())
        except InputError as error:
            problems += error.problems
        return problems

    @property
    def exhausted(self) -> bool:
        """Whether the run's budget is spent."""
        return self.purse.empty

    @cached_property
    def prices(self) -> Prices:
        from fairtrial.gateway.prices import Prices

        return Prices(self.options.prices)

    def warm_up(self) -> None:
        """For a run that will call a model: load what that takes while its first agent starts."""

        def load() -> None:
            self.server()
            self.load_prices()

        self._load_aside("server", load)

    def load_prices(self) -> None:
        self._load_aside("prices", lambda: self.prices.load())

    def admit(
        self,
        providers: Sequence[Provider] = (),
        *,
        models: Sequence[tuple[str, str]] = (),
        network: Network | None = None,
        allow: Sequence[str] = (),
        refuse: Sequence[str] = (),
        spent: Usage | None = None,
    ) -> Ticket:
        """A ticket for one agent's try, or for one trial's graders.

        `models` are those that the agent was set up with: trouble with another is no outage.
        `network` replaces the run's policy, `allow` adds hosts, and `refuse` names the hosts of
        pinned repositories. `spent` is what the trial has already used of its own budget.
        """
        policy = Policy(
            network or self.options.network,
            self.allowed + _hosts(allow),
            self.mirrors.hosts,
            tuple(host.name.removeprefix("www.") for host in _hosts(refuse)),
        )
        purse = Purse("trial", self.options.trial_budget, spent or Usage())
        return Ticket(self, providers, [name for _, name in models], policy, purse)

    def server(self) -> Server:
        """The part that talks, which starts on first use."""
        with self._lock:
            if self._closed:
                raise Cancelled("the run has ended")
            if self._server is None:
                from fairtrial.gateway.server import Server

                self._server = Server(self.environ)
            return self._server

    def close(self) -> None:
        with self._lock:
            server, self._server, self._closed = self._server, None, True
        if server:
            server.close()

    def _load_aside(self, name: str, load: Callable[[], object]) -> None:
        def quietly() -> None:
            with suppress(FairtrialError):  # Whoever needs it will meet the same error.
                load()

        if name not in self._loading:
            thread = threading.Thread(target=quietly, name=f"load-{name}")
            if self._loading.setdefault(name, thread) is thread:
                thread.start()


def _hosts(texts: Sequence[str]) -> tuple[Host, ...]:
    hosts = []
    for text in texts:
        with suppress(ValueError):  # The preflight reports these.
            hosts.append(Host.parse(text))
    return tuple(hosts)


def _host_problem(text: str) -> Problem | None:
    try:
        host = Host.parse(text)
    except ValueError:
        fix = "Write it like example.com, example.com:8443 or *.example.com, one to a flag."
        return Problem(f"--allow-host {text!r} is not a host", fix=fix)
    if host.name in LOOPBACK and not host.port:
        return Problem(f"--allow-host {host} needs a port", fix=f"Write it like {host}:8000.")
    return None
