"""A CLI's command line, variables and files, as an adapter puts them together."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from fairtrial.agents.protocol import Seat
from fairtrial.agents.routes import VERSIONS, Route
from fairtrial.model import Api, Command

_LINK = 'mkdir -p "$0" && ln -sf -t "$0" -- "$@"'


class Launch:
    def __init__(self, seat: Seat, name: str, route: Route, prompt: str) -> None:
        self.seat, self.route, self.prompt = seat, route, prompt
        self._name = name
        self.folder = f"{seat.paths.control}/{name}"
        """For the CLI's settings and logins. Unlike its home folder, this is never stored."""
        self.arguments: list[str] = []
        self.env: dict[str, str] = {}
        self.login: dict[str, Any] = {}
        """The fields of the route's login, if it has one."""
        self.report: str | None = None
        """A JSON file that the CLI writes, for `Reader.finish`."""

    @property
    def api(self) -> Api | None:
        return self.route.service.api if self.route.service else None

    @property
    def key(self) -> str:
        return self.seat.ticket.token

    def url(self, *, versioned: bool = False) -> str:
        """The provider's base URL at the gateway."""
        service = self.route.service
        assert service, "a login does not go through the gateway"
        suffix = VERSIONS.get(service.api, "") if versioned else ""
        return self.seat.ticket.url(service.name) + suffix

    def add(self, *arguments: str) -> None:
        self.arguments += arguments

    def option(self, flag: str, value: object) -> None:
        """Add a flag, unless its value is empty."""
        if value:
            self.add(flag, str(value))

    def put(self, name: str, text: str | None) -> str | None:
        """Write a file in `folder` and give its path, unless the text is empty."""
        if not text:
            return None
        return self.seat.put(f"{self._name}/{name}", text.encode(errors="replace"))

    def put_json(self, name: str, content: object) -> None:
        self.put(name, json.dumps(content))

    def link(self, name: str, folders: Sequence[str]) -> None:
        """Make `name`, in `folder`, a folder of links to `folders`."""
        if folders:
            argv = ("/bin/sh", "-c", _LINK, f"{self.folder}/{name}", *folders)
            self.seat.run(Command(argv, log="skills"))
