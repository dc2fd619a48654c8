"""Connections to the outside: name resolution, the address rule and the user's own proxy."""

from __future__ import annotations

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from yarl import URL

from fairtrial.gateway.policy import LOOPBACK, PRIVATE_REASON, Forbidden, Host, is_private

FAILURES = (OSError, aiohttp.ClientError)
"""What a connection that cannot be made, or that breaks, raises."""

_CONNECT_SECONDS = 30
_SILENT_SECONDS = 900

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Outbound:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def vet(self, host: Host, scheme: str) -> list[str]:
        """A name's addresses. Raises `Forbidden` unless all of them are public."""
        loop = asyncio.get_running_loop()
        try:
            found = await loop.getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            # Behind a proxy, outside names often resolve only there.
            if "." in host.name and self._proxy(host, scheme):
                return []
            raise
        addresses = [str(entry[4][0]) for entry in found]
        if any(map(_is_inside, addresses)):
            raise Forbidden(host, PRIVATE_REASON)
        return addresses

    async def open(self, host: Host, trusted: bool) -> Streams:
        """A plain connection, made to the very addresses that were checked."""
        async with asyncio.timeout(_CONNECT_SECONDS):
            addresses = [host.name] if trusted else await self.vet(host, "https")
            if proxy := self._proxy(host, "https"):
                return await self._open_through(proxy, host)
            for address in addresses[:-1]:
                try:
                    return await asyncio.wait_for(asyncio.open_connection(address, host.port), 5)
                except OSError:
                    continue
            return await asyncio.open_connection(addresses[-1], host.port)

    def request(
        self, method: str, url: URL, headers: Any, *, trusted: bool = True, **options: Any
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """An HTTP request. Redirects are not followed, as they would carry a key or skip a rule."""
        if proxy := self._proxy(Host(url.raw_host or "", url.port), url.scheme):
            options["proxy"] = proxy.with_user(None)
            if url.scheme == "https":
                options["proxy_headers"] = _proxy_login(proxy)
            else:
                headers = headers.copy()
                headers.update(_proxy_login(proxy))
        if url.scheme == "https" or (proxy and proxy.scheme == "https"):
            options["ssl"] = self._tls
        session = self._session(trusted or proxy is not None)
        return session.request(method, url, headers=headers, allow_redirects=False, **options)

    def secrets(self, url: URL) -> list[str]:
        """The login that goes to the user's proxy with a request, in each form."""
        proxy = self._proxy(Host(url.raw_host or "", url.port), url.scheme)
        return login_forms(proxy.user or "", proxy.password or "") if proxy and proxy.user else []

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _session(self, trusted: bool) -> aiohttp.ClientSession:
        if trusted not in self._sessions:
            factory = None if trusted else _public_socket
            self._sessions[trusted] = aiohttp.ClientSession(
                # Servers drop idle connections after as little as five seconds.
                connector=aiohttp.TCPConnector(
                    limit=0, socket_factory=factory, keepalive_timeout=4
                ),
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=_SILENT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
                max_field_size=2**16,
            )
        return self._sessions[trusted]

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if bundle := self._environ.get("SSL_CERT_FILE") or self._environ.get("REQUESTS_CA_BUNDLE"):
            context.load_verify_locations(bundle)
        return context

    def _setting(self, name: str) -> str:
        return self._environ.get(name) or self._environ.get(name.upper(), "")

    def _proxy(self, host: Host, scheme: str) -> URL | None:
        text = self._setting(f"{scheme}_proxy") or self._setting("all_proxy")
        if not text or host.name in LOOPBACK:
            return None
        if proxy_bypass_environment(str(host), {"no": self._setting("no_proxy")}):
            return None
        try:
            proxy = URL(text if "://" in text else f"http://{text}")
        except ValueError:
            proxy = URL()
        if proxy.scheme not in ("http", "https") or not proxy.host:
            raise ConnectionError(f"{scheme.upper()}_PROXY must be an http:// or https:// URL")
        return proxy

    async def _open_through(self, proxy: URL, host: Host) -> Streams:
        tls = self._tls if proxy.scheme == "https" else None
        reader, writer = await asyncio.open_connection(proxy.host, proxy.port, ssl=tls)
        headers = "".join(f"{name}: {value}\r\n" for name, value in _proxy_login(proxy).items())
        try:
            writer.write(f"CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n".encode())
            status = (await read_head(reader)).partition(" ")[2][:3]
            if not status.startswith("2"):
                raise ConnectionError(f"the proxy at {proxy.host} answered {status}")
        except BaseException:
            writer.close()
            raise
        return reader, writer


async def read_head(reader: asyncio.StreamReader) -> str:
    """An HTTP message up to its body."""
    try:
        return (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError) as error:
        raise ConnectionError("the other side does not speak HTTP") from error


async def read_body(content: aiohttp.StreamReader, limit: int) -> bytes:
    body = bytearray()
    async for chunk in content.iter_any():
        body += chunk
        if len(body) > limit:
            raise ConnectionError(f"the body is larger than {limit // 2**20} MB")
    return bytes(body)


def basic(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()


def login_forms(user: str, password: str) -> list[str]:
    return [basic(user, password), password or user]


def blank(data: bytes, secrets: list[str]) -> bytes:
    for secret in secrets:
        if len(secret) >= 8:  # A shorter one, such as `ollama`, is a word and no secret.
            data = data.replace(secret.encode(), b"[redacted]")
    return data


def describe(error: BaseException) -> str:
    return str(error) or ("timed out" if isinstance(error, TimeoutError) else type(error).__name__)


def _proxy_login(proxy: URL) -> dict[str, str]:
    login = f"Basic {basic(proxy.user or '', proxy.password or '')}"
    return {"Proxy-Authorization": login} if proxy.user or proxy.password else {}


def _public_socket(entry: aiohttp.AddrInfoType) -> socket.socket:
    """Checks again at the last moment, as a name can resolve differently the second time."""
    family, kind, protocol, _, address = entry
    if _is_inside(address[0]):
        raise PermissionError(PRIVATE_REASON)
    return socket.socket(family, kind, protocol)


def _is_inside(address: str) -> bool:
    """Whether an address is private, or is a public one of this very machine."""
    # Some machines let a program bind any address, even one that is kept for examples.
    example = "2001:db8::1" if ":" in address else "192.0.2.213"
    return is_private(address) or (_can_bind(address) and not _can_bind(example))


def _can_bind(address: str) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
