"""Running commands under `sandbox-exec`. It has no mounts, and no network or PIDs of its own."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, closing

from fairtrial.model import HarnessError, InputError, Paths, Problem
from fairtrial.sandbox.network import HostLoopback
from fairtrial.sandbox.opening import has_begun, opening
from fairtrial.sandbox.process import Child
from fairtrial.sandbox.protocol import Launch, Loopback, Process
from fairtrial.sandbox.seatbelt.profile import profile
from fairtrial.sandbox.unsealed import Unsealed
from fairtrial.store import write_atomically
from fairtrial.store.blobs import digest_of

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

# The watcher stays outside the sandbox. It ends the process group when the harness is gone.
_WATCHED = '(read -r _ <"$0"; kill -KILL 0) >/dev/null 2>&1 & exec "$@"'


class _Confined(HostLoopback):
    """The host's loopback, for commands that may reach nothing beyond it."""


class Seatbelt(Unsealed):
    name = "seatbelt"
    seals = True

    def __init__(self, scratch: str) -> None:
        if not os.access(SANDBOX_EXEC, os.X_OK):
            fix = "It comes with macOS. Elsewhere, leave --sandbox out."
            raise InputError(Problem(f"the seatbelt sandbox needs {SANDBOX_EXEC}", fix=fix))
        self._scratch = scratch
        self._lifeline = os.pipe()

    def paths(self, folder: str, workdir: str | None, *, trusted: bool) -> Paths:
        # Rules match real paths, and on macOS even /tmp is a link.
        return super().paths(os.path.realpath(folder), workdir, trusted=trusted)

    def loopback(self, *, private: bool) -> AbstractContextManager[Loopback]:
        return closing(_Confined() if private else HostLoopback())

    def start(self, launch: Launch) -> Process:
        script = opening(launch) + 'exec "$@"'
        argv = [*self._wall(launch), "/bin/sh", "-c", script, "sh", *launch.argv]
        watched = self._lifeline[0]
        argv[:0] = ("/bin/sh", "-c", _WATCHED, f"/dev/fd/{watched}")
        return _Belted(Child(argv, launch.stdin, launch.env, cwd="/", pass_fds=(watched,)))

    def close(self) -> None:
        for end in self._lifeline:
            os.close(end)

    def _wall(self, launch: Launch) -> tuple[str, ...]:
        if launch.view is None:
            return ()
        if image := launch.view.image:
            raise HarnessError(f"the image {image.name} needs Podman or Docker, on Linux")
        any_host = not isinstance(launch.loopback, _Confined)
        text = os.fsencode(profile(launch.view, os.path.realpath(launch.folder), any_host=any_host))
        if not os.path.exists(file := f"{self._scratch}/{digest_of(text)}.sb"):
            write_atomically(file, text)
        return (SANDBOX_EXEC, "-f", file)


class _Belted:
    breach: str | None = None

    def __init__(self, child: Child) -> None:
        self.pipes, self.leader = child.pipes, child.leader
        self.has_ended, self.kill = child.has_ended, child.kill
        self._child, self._began = child, has_begun(child)

    def wait(self) -> int | None:
        code = self._child.wait()
        return code if self._began else None
