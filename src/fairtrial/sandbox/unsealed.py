"""`--sandbox none`: a fresh folder and a clean environment, and no wall at all."""

from __future__ import annotations

from contextlib import AbstractContextManager

from fairtrial.model import HarnessError, Paths
from fairtrial.sandbox.network import host_loopback
from fairtrial.sandbox.process import Child
from fairtrial.sandbox.protocol import Launch, Loopback, Process


class Unsealed:
    name = "none"
    seals = False

    def __init__(self, scratch: str) -> None:
        """It keeps nothing in `scratch`."""

    def paths(self, folder: str, workdir: str | None, *, trusted: bool) -> Paths:
        return Paths(*(f"{folder}/{at}" for at in ("workspace", "home", "tmp", "tmp/.fairtrial")))

    def loopback(self, *, private: bool) -> AbstractContextManager[Loopback]:
        return host_loopback()

    def start(self, launch: Launch) -> Process:
        if launch.view and launch.view.image:
            raise HarnessError("a task with an image needs --sandbox podman or docker")
        return Child(launch.argv, launch.stdin, launch.env, cwd=launch.cwd)

    def close(self) -> None:
        pass
