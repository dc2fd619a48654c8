"""Which hosts a sandbox may reach. Nothing here opens a connection or looks up a name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from ipaddress import IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

from fairtrial.model import Network

LOOPBACK = ("localhost", "127.0.0.1", "::1")
"""The names that mean the sandbox's own loopback, and so never go to the proxy."""

REGISTRIES = (
    *("pypi.org", "files.pythonhosted.org", "download.pytorch.org", "download-r2.pytorch.org"),
    *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io"),
    *("conda.anaconda.org", "repo.anaconda.com", "repo.prefix.dev"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "services.gradle.org"),
    *("crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"),
    *("proxy.golang.org", "sum.golang.org", "rubygems.org", "index.rubygems.org", "api.nuget.org"),
    *("cran.r-project.org", "cloud.r-project.org", "bioconductor.org"),
    *("deb.debian.org", "archive.ubuntu.com", "security.ubuntu.com", "ports.ubuntu.com"),
    *("huggingface.co", "*.huggingface.co", "hf.co", "*.hf.co", "dl.fbaipublicfiles.com"),
)
"""Package registries and hubs of pretrained models."""

PRIVATE_REASON = "it is on this machine or a private network"

_SAME_CONTENT = {"github.com": ("githubusercontent.com",), "huggingface.co": ("hf.co",)}
_PRIVATE = (
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
    *("172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3"),
    "168.63.129.16/32",  # Azure serves its machines' settings at this public address.
    *("::/96", "64:ff9b:1::/48", "fc00::/7", "fe80::/9", "ff00::/8"),
)


class Host(NamedTuple):
    """A host, or `*.` and a domain, with a port or for all ports."""

    name: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Host:
        """Read `HOST[:PORT]`, or the host of a URL. Raises `ValueError`."""
        text = text.strip()
        if text.count(":") > 1 and "[" not in text and "/" not in text:
            return cls(str(ip_address(text)))
        parts = urlsplit(text if "://" in text else f"//{text}")
        name = (parts.hostname or "").rstrip(".")
        if ":" in name:
            name = str(ip_address(name))
        elif not re.fullmatch(r"(\*\.)?([a-z0-9_-]{1,63}\.){0,20}[a-z0-9_-]{1,63}", name):
            raise ValueError("not a host name")
        if parts.port == 0 or ("://" not in text and parts.path.strip("/")):
            raise ValueError("not a host and a port")
        return cls(name, parts.port)

    def covers(self, other: Host) -> bool:
        if self.port not in (None, other.port):
            return False
        if self.name.startswith("*."):
            return other.name.endswith(self.name[1:])
        return self.name == other.name or (self.name in LOOPBACK and other.name in LOOPBACK)

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def brief(self) -> str:
        """As people write it: without a port that goes without saying."""
        usual = self.port in (80, 443) and self.name not in LOOPBACK
        return str(Host(self.name) if usual else self)


class Forbidden(Exception):
    """A connection that the policy refuses. Its text names the flag that would allow it."""

    def __init__(self, host: Host, reason: str) -> None:
        super().__init__(f"Refused {host.brief}: {reason}. To allow it: --allow-host {host.brief}")


class Policy(NamedTuple):
    network: Network
    allowed: tuple[Host, ...] = ()
    mirrors: tuple[Host, ...] = ()
    pinned: tuple[str, ...] = ()
    """The hosts of repositories whose later commits hold the answer."""

    @property
    def allows_the_web(self) -> bool:
        return self.network in ("public", "host")

    def trusts(self, host: Host) -> bool:
        """Whether a host is allowed at any address, or only at public ones. Raises `Forbidden`."""
        if self.network == "host" or _among(host, self.allowed):
            return True
        if self.network == "none":
            raise Forbidden(host, "the network policy is 'none'")
        if self._holds_the_answer(host.name):
            raise Forbidden(host, "it can serve later commits of the task's repository")
        if _among(host, self.mirrors):
            return True
        if host.port in (80, 443) and _among(host, map(Host, REGISTRIES)):
            return True  # Companies point these names at mirrors in their own networks.
        if self.network == "packages":
            raise Forbidden(host, "the network policy is 'packages'")
        if host.name.rpartition(".")[2] == "localhost":
            raise Forbidden(host, PRIVATE_REASON)
        return False

    def _holds_the_answer(self, name: str) -> bool:
        if self.pinned and re.fullmatch(r"[\d.]+|0x.*|.*:.*", name):
            return True  # A bare address could be any host.
        domains = (d for host in self.pinned for d in (host, *_SAME_CONTENT.get(host, ())))
        return any(f".{name}".endswith(f".{domain}") for domain in domains)


def is_private(address: str) -> bool:
    """Whether an address is loopback, private, link-local or no single host's, in any form."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        translated = ip_address(ip.packed[12:]) if ip in ip_network("64:ff9b::/96") else None
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    return any(ip in ip_network(network) for network in _PRIVATE)


def _among(host: Host, rules: Iterable[Host]) -> bool:
    return any(rule.covers(host) for rule in rules)
