"""A CLI's command line, variables and files, as an adapter puts them together."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairtrial.agents.protocol import Seat
from fairtrial.agents.routes import VERSIONS, Route
from fairtrial.agents.skills import repaired
from fairtrial.model import Api, Command, shell

_LINK = 'mkdir -p "${1%/*}" && ln -s "$0" "$1"'
_LINK_THE_REST = (
    'for file in "$0"/* "$0"/.[!.]*; do [ -e "$file" ] && ln -s "$file" "$1" 2>&-; done'
)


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

    @property
    def may_search(self) -> bool:
        """A provider's own web search goes around the proxy, so it follows the network policy."""
        return self.seat.ticket.policy.allows_the_web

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

    def skills(self, folders: Sequence[str], place: str = "skills") -> list[str]:
        """Show skills at `place` in `folder`, and give their paths there."""
        paths = []
        for folder in folders:
            name = f"{place}/{Path(folder).name}"
            paths.append(f"{self.folder}/{name}")
            self.seat.remove(paths[-1])
            is_copy = self.put(f"{name}/SKILL.md", repaired(folder))
            self.shell(_LINK_THE_REST if is_copy else _LINK, folder, paths[-1])
        return paths

    def shell(self, script: str, *arguments: str) -> None:
        """Run a script in the sandbox, with `arguments` from `$0` on."""
        self.seat.run(Command((*shell(script), *arguments), log="prepare"))
