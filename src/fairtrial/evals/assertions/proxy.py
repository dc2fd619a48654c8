"""The server through which a script grader asks a model, without ever holding its key."""

from __future__ import annotations

import json
import secrets
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

import msgspec
from msgspec import Struct

from fairtrial.gateway.chat import Refused
from fairtrial.grading.judge import Judge
from fairtrial.grading.protocol import Work
from fairtrial.model import FairtrialError

_LARGEST_BODY = 16 << 20


class _Request(Struct, rename="camel"):
    question: str
    system_prompt: str | None = None
    target: str | None = None
    provider: str | None = None


class _Batch(Struct):
    requests: list[_Request]


class _Denied(Exception):
    """An HTTP status, and why."""


class Proxy:
    """Open for the length of a block, which gets the variables that lead to it.

    If a model fails, the block ends in that error: the script's score would be worthless.
    """

    def __init__(self, work: Work, default: Judge, others: Mapping[str, Judge], most: int) -> None:
        self._work, self._default, self._most = work, default, most
        self._judges = {**others, default.name: default}
        self._token: str | None = secrets.token_hex(24)
        self._lock = threading.Lock()
        self._calls = 0
        self._error: FairtrialError | None = None

    def __enter__(self) -> dict[str, str]:
        values = {
            "URL": f"http://127.0.0.1:{self._work.listen(self._accept)}",
            "TOKEN": self._token,
        }
        return {
            f"AGENTV_{name}_PROXY_{key}": str(value)
            for name in ("TARGET", "PROVIDER")
            for key, value in values.items()
        }

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._token = None
        if self._error and kind is None:
            raise self._error

    def respond(self, route: str, authorization: str, body: bytes) -> tuple[int, Any]:
        try:
            if not self._token or authorization != f"Bearer {self._token}":
                raise _Denied(401, "the bearer token is wrong")
            return 200, self._route(route, body)
        except (msgspec.DecodeError, UnicodeError, Refused) as error:
            return 400, {"error": str(error)}
        except _Denied as denied:
            return denied.args[0], {"error": denied.args[1]}
        except FairtrialError as error:
            self._error = error
            return 500, {"error": self._work.redact(str(error))}

    def _route(self, route: str, body: bytes) -> Any:
        if route == "GET /info":
            name, names = self._default.name, list(self._judges)
            counts = {"maxCalls": self._most, "callCount": self._calls}
            return {"targetName": name, "availableTargets": names, **counts}
        if route == "POST /invoke":
            return self._invoke([msgspec.json.decode(body, type=_Request)])[0]
        if route == "POST /invokeBatch":
            return {"responses": self._invoke(msgspec.json.decode(body, type=_Batch).requests)}
        raise _Denied(404, "the routes are POST /invoke, POST /invokeBatch and GET /info")

    def _invoke(self, requests: list[_Request]) -> list[Any]:
        names = [each.target or each.provider or self._default.name for each in requests]
        for name in names:
            if name not in self._judges:
                raise _Denied(400, f"'{name}' is not one of the targets {', '.join(self._judges)}")
        with self._lock:
            if self._calls + len(requests) > self._most:
                raise _Denied(429, f"that is more than max_calls, which is {self._most}")
            self._calls += len(requests)
        texts = [
            self._judges[name].ask(self._work, request.system_prompt or "", request.question)
            for name, request in zip(names, requests, strict=True)
        ]
        return [{"output": [{"role": "assistant", "content": t}], "rawText": t} for t in texts]

    def _accept(self, connection: socket.socket) -> None:
        threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            _Handler(connection, ("", 0), self)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    server: Any
    timeout = 60

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if length.isdecimal() and int(length) <= _LARGEST_BODY:
            route, token = f"{self.command} {self.path}", self.headers.get("Authorization", "")
            status, reply = self.server.respond(route, token, self._body(int(length)))
        else:
            status, reply = 413, {"error": f"a request may have {_LARGEST_BODY} bytes"}
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def _body(self, length: int) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(length)
        body = bytearray()
        with suppress(ValueError):
            while 0 < (size := int(self.rfile.readline(32), 16)) <= _LARGEST_BODY - len(body):
                body += self.rfile.read(size + 2)[:size]
            self.rfile.readline(32)
        return bytes(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line on the harness's terminal."""
