"""The package mirrors that the user's environment names. Their logins stay in the gateway."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from fairtrial.gateway.policy import LOOPBACK, Host

VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST"),
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INSECURE_HOST"),
    *("NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY"),
    *("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "BUN_CONFIG_REGISTRY"),
    *("CONDA_CHANNEL_ALIAS", "GOPROXY", "RUSTUP_DIST_SERVER", "HF_ENDPOINT"),
)
_ORIGIN = r"https?://(?:[^\s/]*@)?[^\s/,|]+"


class Mirror(NamedTuple):
    origin: str
    """Its scheme, host and port, as the user wrote them."""
    host: Host
    login: tuple[str, str] | None

    @property
    def relayed(self) -> bool:
        """Whether tools must ask the gateway for its files, as a tunnel will not do."""
        return self.login is not None or self.host.name in LOOPBACK


class Mirrors:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._values = {name: environ[name] for name in VARIABLES if environ.get(name)}
        self.by_host: dict[str, Mirror] = {}
        for name, value in list(self._values.items()):
            try:
                for mirror in map(_parse, re.findall(_ORIGIN, value)):
                    if mirror.login or str(mirror.host) not in self.by_host:
                        self.by_host[str(mirror.host)] = mirror
            except ValueError:
                del self._values[name]  # No tool could use it, and it may hold a login.
        self.hosts = tuple(mirror.host for mirror in self.by_host.values())
        self._relayed = any(mirror.relayed for mirror in self.by_host.values())

    def environment(self, gateway: str) -> dict[str, str]:
        """The variables for a sandbox in which the gateway's URL is `gateway`."""
        if not self._relayed:
            return self._values

        def inside(origin: re.Match[str]) -> str:
            mirror = self.by_host[str(_parse(origin[0]).host)]
            return f"{gateway}/mirror/{mirror.host}" if mirror.relayed else origin[0]

        return {name: re.sub(_ORIGIN, inside, value) for name, value in self._values.items()}


def _parse(origin: str) -> Mirror:
    parts = urlsplit(origin)
    host = Host.parse(origin)
    host = Host(host.name, host.port or (443 if parts.scheme == "https" else 80))
    login = (unquote(parts.username or ""), unquote(parts.password or ""))
    bare = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    return Mirror(bare, host, login if any(login) else None)
