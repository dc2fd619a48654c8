"""One stage's way out, and the account of what went through it."""

from __future__ import annotations

import os
import socket
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote

from msgspec.structs import replace

from fairtrial.gateway.budget import Charge, Purse
from fairtrial.gateway.policy import LOOPBACK, Host, Policy
from fairtrial.gateway.providers import KNOWN, variables
from fairtrial.model import (
    Cancelled,
    Provider,
    Usage,
)

if TYPE_CHECKING:
    from fairtrial.gateway.gateway import Gateway
    from fairtrial.gateway.server import Server

MOST_NOTED = 100
"""How many hosts, refusals or models a ticket lists. An agent can make up any number."""

_JUST_NOW_SECONDS = 10
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_YARNS_OWN = ("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
_DIRECT = ",".join((*LOOPBACK, "0.0.0.0"))


class Ticket:
    port: int = 0
    """Where programs reach the gateway on their loopback. The engine sets it."""
    outage: str | None = None
    """Set while the latest model call has failed through no fault of the caller."""
    held_up: tuple[str, float] | None = None
    """The rate limit that the latest call was waiting out when its caller left, and when."""
    has_default_model: bool = False
    """Set for a CLI that was given no model. Its first call is then not the agent's doing."""
    over_budget: str | None = None
    """`trial` or `run`, once that budget is spent and has cut this ticket off."""
    estimated: int = 0
    """How many calls in `usage` were dropped by the caller before the provider had counted them."""
    closed: bool = False

    def __init__(
        self,
        gateway: Gateway,
        providers: Sequence[Provider],
        expected: Sequence[str],
        policy: Policy,
        purse: Purse,
    ) -> None:
        self.gateway = gateway
        self.providers = {provider.name: provider for provider in providers}
        self.expected = expected
        self.policy = policy
        self.purses = (gateway.purse, purse)
        self.token = f"ft-{os.urandom(20).hex()}"
        self._loopback = {h.port: h for h in policy.allowed if h.port and h.name in LOOPBACK}
        self.forwarded = () if policy.network == "host" else tuple(self._loopback)
        """The host's loopback ports that `--allow-host` shows at the same address inside."""
        self.shared = True
        """Whether other users of this machine can reach `port`. The engine sets it."""
        self.usage = Usage()
        self.models: list[str] = []
        self.hosts: list[str] = []
        self.refused: list[str] = []
        """A sentence for each refused host or model."""
        self.unreachable: list[str] = []
        """Allowed hosts that the proxy could not reach."""
        self._server: Server | None = None
        self._lock = threading.Lock()

    @property
    def guarded(self) -> bool:
        """Whether the proxy asks for the token. Java cannot give one, so only where it matters."""
        lends_logins = self.gateway.behind_proxy or self.gateway.mirrors.relayed
        return self.policy.network == "host" or (self.shared and lends_logins)

    @property
    def proxy_url(self) -> str:
        login = f"fairtrial:{self.token}@" if self.guarded else ""
        return f"http://{login}127.0.0.1:{self.port}"

    def serve(self, connection: socket.socket) -> None:
        """Take over a connection to `port`: a model call, or a proxy request. Does not block."""
        self._hand_over(connection, None)

    def forward(self, port: int, connection: socket.socket) -> None:
        """Take over a connection to one of the `forwarded` ports. Does not block."""
        self._hand_over(connection, self._loopback[port])

    def url(self, provider: str) -> str:
        """What stands in for the provider's `base_url` inside the sandbox."""
        return f"http://127.0.0.1:{self.port}/model/{quote(provider, safe='')}"

    def model_environment(self) -> dict[str, str]:
        """The token and the gateway's URL, under the names that each provider's SDKs read."""
        environment: dict[str, str] = {}
        # Known providers come last, so that they keep their own names.
        for provider in sorted(self.providers.values(), key=lambda p: p.name in KNOWN):
            names = variables(provider)
            environment |= dict.fromkeys(names.key_envs, self.token)
            environment |= dict.fromkeys(names.url_envs, self.url(provider.name))
        return environment

    def proxy_environment(self) -> dict[str, str]:
        """The variables that send tools to the proxy and to package mirrors, less their logins."""
        url = self.proxy_url
        mirrors = {} if self.policy.network == "none" else self.gateway.mirrors.environment(url)
        if self.policy.network == "host" and not self.gateway.behind_proxy:
            return dict(mirrors)
        direct = {"NO_PROXY": _DIRECT, "no_proxy": _DIRECT, "NODE_USE_ENV_PROXY": "1"}
        return dict.fromkeys((*_PROXY_VARIABLES, *_YARNS_OWN), url) | direct | mirrors

    def report(self, usage: Usage, model: tuple[str, str] | None = None) -> None:
        """Count usage that an agent reports for calls that the gateway cannot see.

        With a provider's and a model's name, it is priced as every other call is.
        """
        if model and Charge.of(usage).tokens:
            cost = self.gateway.prices.cost_of_total(*model, usage)
            usage = usage if cost is None else replace(usage, cost_usd=cost)
        self.count(replace(usage, source="agent"), Charge.of(usage))
        self.cut_off_if_spent()

    def count(self, usage: Usage, charge: Charge) -> None:
        with self._lock:
            self.usage += usage
        for purse in self.purses:
            purse.pay(charge)

    def time_ran_out(self) -> None:
        """An agent that a rate limit was holding up at its time limit has met an outage."""
        if self.held_up and time.monotonic() - self.held_up[1] < _JUST_NOW_SECONDS:
            self.outage = self.outage or self.held_up[0]

    def cut_off_if_spent(self) -> str | None:
        """Set `over_budget` if a budget is spent, and give it."""
        # The trial's own budget comes first: a trial that has spent it is over, not to be resumed.
        spent = next((purse.name for purse in reversed(self.purses) if purse.empty), None)
        self.over_budget = self.over_budget or spent
        return self.over_budget

    def server(self) -> Server:
        """The gateway's server, which must from now on be told when this ticket closes."""
        self._server = self.gateway.server()
        return self._server

    def close(self) -> None:
        """End its connections and count what they used. The token is worthless from here on."""
        self.closed = True
        if self._server:
            self._server.dismiss(self)

    def _hand_over(self, connection: socket.socket, target: Host | None) -> None:
        try:
            self.server().accept(self, connection, target)
        except Cancelled:
            connection.close()


def note(listed: list[str], item: str) -> None:
    """Add to one of a ticket's lists."""
    if item not in listed and len(listed) < MOST_NOTED:
        listed.append(item)
