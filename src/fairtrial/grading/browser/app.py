"""How to start an app: the `app` block of `features.yaml`."""

from __future__ import annotations

import os
import re
import shlex
from typing import Literal
from urllib.parse import urljoin, urlsplit

from msgspec import Struct

from fairtrial.formats import Findings, Map, locate, place
from fairtrial.gateway.policy import LOOPBACK

Source = Literal["task", "readme", "detected"]

_KEYS = (
    *("url", "base_url", "host", "port", "start_command", "start", "cwd", "env", "ready_url"),
    *("ready_timeout_seconds", "timeout_seconds", "setup", "setup_timeout_seconds", "services"),
)
_LINE_KEYS = ("command", "cwd", "env", "ready_url")
_MOST_LINES, _LONGEST_TEXT = 50, 20_000
_LONGEST_WAIT = 86_400


class Line(Struct, frozen=True, omit_defaults=True):
    """A shell line to run in the workspace."""

    command: str
    cwd: str = "."
    env: dict[str, str] = {}
    ready_url: str | None = None
    source: Source = "task"
    """Only what the task states has to succeed. The rest is a guess."""


class App(Struct, frozen=True, omit_defaults=True):
    url: str | None = None
    ready_url: str | None = None
    """It may be relative to `url`."""
    start: Line | None = None
    env: dict[str, str] = {}
    setup: tuple[Line, ...] | None = None
    """`None` leaves it to be worked out, as for `services`."""
    services: tuple[Line, ...] | None = None
    ready_timeout: float = 120
    setup_timeout: float = 900
    elsewhere: bool = False
    """It already runs at `url`, so nothing is started."""


def port_of(url: str) -> int:
    parts = urlsplit(url)
    return parts.port or (443 if parts.scheme == "https" else 80)


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK


def is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:
        return False


def read_app(block: Map, found: Findings, source: Source = "task") -> App:
    found.unknown(block, _KEYS)
    usual, url, env = App(), _url(block, found), _variables(block, found)
    if url is None and env.get("PORT", "").isdecimal():
        url = next(filter(is_address, [f"http://127.0.0.1:{env['PORT']}"]), None)
    ready_url: str | None = found.text(block, "ready_url")
    if not (ready_url or "").startswith("/"):
        ready_url = _local_address(block, "ready_url", found)
        url = url or (ready_url and urljoin(ready_url, "/"))
    command = _command(block, _first(block, "start_command", "start"), found)
    cwd = _folder(block, found)
    wait = _first(block, "ready_timeout_seconds", "timeout_seconds")
    return App(
        url,
        ready_url,
        Line(command, cwd, source=source),
        env,
        _lines(block, "setup", found, source),
        _lines(block, "services", found, source),
        found.number(block, wait, usual.ready_timeout, least=0.1, most=_LONGEST_WAIT),
        found.number(
            block, "setup_timeout_seconds", usual.setup_timeout, least=0.1, most=_LONGEST_WAIT
        ),
    )


def _first(node: Map, *keys: str) -> str:
    return next((key for key in keys if node.get(key) is not None), keys[0])


def _url(block: Map, found: Findings) -> str | None:
    url = _local_address(block, _first(block, "url", "base_url"), found)
    if url or not {"host", "port"} & block.keys():
        return url
    if found.text(block, "host", "localhost") not in (*LOOPBACK, "0.0.0.0"):
        found.wrong(block, "host", "127.0.0.1 or localhost, as the app is started here")
    host = "localhost" if block.get("host") == "localhost" else "127.0.0.1"
    return f"http://{host}:{found.integer(block, 'port', 3000, least=1, most=65535)}"


def _local_address(node: Map, key: str, found: Findings) -> str | None:
    if not (text := (found.text(node, key) or "").strip()):
        return None
    url = (text if "://" in text else f"http://{text}").replace("//0.0.0.0", "//127.0.0.1")
    if is_address(url) and is_local(url):
        return url
    fix = "To judge an app that runs elsewhere, give `bench judge` a --base-url."
    found.wrong(node, key, "a local address such as http://127.0.0.1:3000", fix)
    return None


def _lines(block: Map, key: str, found: Findings, source: Source) -> tuple[Line, ...] | None:
    if block.get(key) is None:
        return None
    items, lines = found.items(block, key), []
    if len(items) > _MOST_LINES:
        found.error(f"'{key}' has over {_MOST_LINES} items", block, key, "Put them in a script.")
    for index, item in enumerate(items):
        node = item if isinstance(item, Map) else locate({"command": item}, place(items, index))
        found.unknown(node, (*_LINE_KEYS, "name"))
        if command := _command(node, "command", found):
            ready_url = _local_address(node, "ready_url", found)
            lines.append(
                Line(command, _folder(node, found), _variables(node, found), ready_url, source)
            )
        else:
            found.error(f"an item of '{key}' has no 'command'", items, index, "Give a shell line.")
    return tuple(lines)


def _command(node: Map, key: str, found: Findings) -> str:
    is_list = isinstance(node.get(key), list)
    command = shlex.join(found.texts(node, key)) if is_list else found.text(node, key, "").strip()
    return _passable(command, node, key, found)


def _folder(node: Map, found: Findings) -> str:
    cwd = os.path.normpath(_passable(found.text(node, "cwd", "."), node, "cwd", found))
    if os.path.isabs(cwd) or cwd.split("/")[0] == "..":
        found.wrong(node, "cwd", "a folder in the workspace", "Give a relative path.")
    return cwd


def _variables(node: Map, found: Findings) -> dict[str, str]:
    env = found.mapping(node, "env")
    for name in env:
        if not name.isidentifier():
            found.error(f"{name!r} cannot be the name of a variable", env, name)
    return {name: _passable(found.text(env, name, ""), env, name, found) for name in env}


def _passable(text: str, node: Map, key: str, found: Findings) -> str:
    """The text, which a program must be able to take as an argument."""
    if len(text) > _LONGEST_TEXT or re.search("[\0\ud800-\udfff]", text):
        message = f"'{key}' holds a NUL or a broken character, or over {_LONGEST_TEXT} characters"
        found.error(message, node, key, "Put it in a file.")
    return text
