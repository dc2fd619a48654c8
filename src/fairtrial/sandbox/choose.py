"""Picking the wall."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence

from fairtrial.model import HarnessError, InputError, Options, Problem, load
from fairtrial.sandbox.protocol import Launch, Process, Sandbox

RUNTIMES = ("podman", "docker")
SANDBOXES = {
    "bwrap": "fairtrial.sandbox.bubblewrap:Bubblewrap",
    "podman": "fairtrial.sandbox.container.wall:Podman",
    "docker": "fairtrial.sandbox.container.wall:Docker",
    "seatbelt": "fairtrial.sandbox.seatbelt.wall:Seatbelt",
    "none": "fairtrial.sandbox.unsealed:Unsealed",
}
_CHOICES = {
    "auto": ("seatbelt",) if sys.platform == "darwin" else ("bwrap", *RUNTIMES),
    "container": RUNTIMES,
}


def open_sandbox(name: str, scratch: str) -> Sandbox:
    """`scratch` is an empty folder that lasts as long as the sandbox."""
    if name not in (*_CHOICES, *SANDBOXES):
        fix = f"Choose from: {', '.join([*_CHOICES, *SANDBOXES])}"
        raise InputError(Problem(f"there is no sandbox called '{name}'", fix=fix))
    sandbox = _first_that_works(_CHOICES.get(name, (name,)), scratch)
    return _WithImages(sandbox, scratch) if sandbox.name == "bwrap" else sandbox


def shares_loopback(options: Options) -> bool:
    """Whether trials that run at once would contend for ports."""
    names = _CHOICES.get(options.sandbox, (options.sandbox,))
    return options.network == "host" or names[0] in ("seatbelt", "none")


def _first_that_works(names: Sequence[str], scratch: str) -> Sandbox:
    problems: list[Problem] = []
    for name in names:
        try:
            sandbox: Sandbox = load(SANDBOXES[name])(scratch)
            return sandbox
        except InputError as error:
            problems += error.problems
    raise InputError(*problems)


class _WithImages:
    """A wall, and containers for just those commands that name an image."""

    def __init__(self, wall: Sandbox, scratch: str) -> None:
        self.name, self.seals = wall.name, wall.seals
        self.paths, self.loopback = wall.paths, wall.loopback
        self._wall, self._scratch = wall, scratch
        self._containers: Sandbox | None = None
        self._opening = threading.Lock()

    def start(self, launch: Launch) -> Process:
        if not (launch.view and launch.view.image):
            return self._wall.start(launch)
        with self._opening:
            try:
                self._containers = self._containers or _first_that_works(RUNTIMES, self._scratch)
            except InputError as error:
                name = launch.view.image.name
                raise HarnessError(f"the image {name} needs Podman or Docker:\n{error}") from None
        return self._containers.start(launch)

    def close(self) -> None:
        self._wall.close()
        if self._containers:
            self._containers.close()
