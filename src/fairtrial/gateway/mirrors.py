"""The package mirrors that the user's environment names. Their logins stay in the gateway."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from fairtrial.gateway.policy import LOOPBACK, Host

VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST"),
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INSECURE_HOST"),
    *("NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY"),
    *("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "BUN_CONFIG_REGISTRY"),
    *("CONDA_CHANNEL_ALIAS", "GOPROXY", "RUSTUP_DIST_SERVER", "HF_ENDPOINT"),
)
_URL = r"(?i)(https?://(?:[^\s/]*@)?[^\s/,|]+)([^\s,|]*)"
_PACKAGES = (".whl", ".whl.metadata", ".tgz")


class Mirror:
    def __init__(self, scheme: str, host: Host) -> None:
        self.host = host
        self.origin = f"{scheme}://{host}"
        self.logins: dict[str, tuple[str, str]] = {}
        """By the folder that each is for."""

    @property
    def relayed(self) -> bool:
        """Whether tools must ask the gateway for its files, as a tunnel will not do."""
        return bool(self.logins) or self.host.name in LOOPBACK

    def login_for(self, path: str) -> tuple[str, str] | None:
        """A login opens its index and packages, and not the rest of a site such as a forge."""
        if ".." in re.split(r"[/\\;]", path):
            return None
        folders = [folder for folder in self.logins if f"{path}/".startswith(f"{folder}/")]
        folders = folders or (list(self.logins) if path.endswith(_PACKAGES) else [])
        return self.logins[max(folders, key=len)] if folders else None

    def behind(self, gateway: str) -> str:
        return f"{gateway}/mirror/{self.host}"

    def relink(self, page: bytes, gateway: str) -> bytes:
        """A page from this mirror, with its links to itself going through the gateway."""
        port = f"(:{self.host.port}){'?' if self.host.port in (80, 443) else ''}"
        name = re.escape(str(Host(self.host.name)))
        link = rf"""https?://([^\s/"']*@)?{name}{port}(?=/)|(?<=href=["'])(?=/[^/])"""
        inside = self.behind(gateway).encode()
        return re.sub(link.encode(), lambda _: inside, page)


class Mirrors:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._values = {name: environ[name] for name in VARIABLES if environ.get(name)}
        self.by_host: dict[str, Mirror] = {}
        for name, value in list(self._values.items()):
            try:
                for origin, path in re.findall(_URL, value):
                    self._add(origin, path)
            except ValueError:
                del self._values[name]  # No tool could use it, and it may hold a login.
        self.hosts = tuple(mirror.host for mirror in self.by_host.values())
        self.relayed = any(mirror.relayed for mirror in self.by_host.values())

    def environment(self, gateway: str) -> dict[str, str]:
        """The variables for a sandbox in which the gateway's URL is `gateway`."""
        if not self.relayed:
            return self._values

        def inside(url: re.Match[str]) -> str:
            mirror = self.by_host[str(_host(url[1]))]
            return mirror.behind(gateway) + url[2] if mirror.relayed else url[0]

        return {name: re.sub(_URL, inside, value) for name, value in self._values.items()}

    def _add(self, origin: str, path: str) -> None:
        if "@" in path:
            raise ValueError("a login with a slash in it")
        parts, host = urlsplit(origin), _host(origin)
        mirror = self.by_host.setdefault(str(host), Mirror(parts.scheme, host))
        if parts.username or parts.password:
            folder = re.sub(r"/\+?simple$", "", unquote(path).rstrip("/"))
            mirror.logins[folder] = (unquote(parts.username or ""), unquote(parts.password or ""))


def _host(origin: str) -> Host:
    host = Host.parse(origin)
    return Host(host.name, host.port or (443 if origin.lower().startswith("https") else 80))
