"""The wall on Linux: bubblewrap, with its own user, PID, IPC and network namespaces."""

from __future__ import annotations

import os
import re
import select
import signal
import sys
from collections import Counter
from contextlib import AbstractContextManager, suppress

from fairtrial.model import HarnessError, InputError, Paths, Problem
from fairtrial.sandbox.layout import Layout, mounted_paths
from fairtrial.sandbox.mounts import (
    despite_lost_mounts,
    in_order,
    own_mounts,
    view_mounts,
    whole_host,
)
from fairtrial.sandbox.network import Loopbacks, PrivateLoopback
from fairtrial.sandbox.policy import View
from fairtrial.sandbox.prebuilt import Prebuilt, can_be_prebuilt
from fairtrial.sandbox.process import Child, anonymous_file
from fairtrial.sandbox.protocol import Launch, Loopback, Process
from fairtrial.sandbox.tools import which

# Tools refuse some work as root, or try to change owners. Inside, root is an ordinary user.
_UID, _GID = os.getuid() or 1000, os.getgid() or 1000
_ALWAYS = ("--die-with-parent", "--new-session", "--unshare-pid", "--clearenv")
_SEALED = (
    *("--unshare-user", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--uid", str(_UID), "--gid", str(_GID), "--hostname", "trial"),
)
_USES_BEFORE_PREBUILDING, _MOST_PREBUILT, _MOST_COUNTED = 3, 4, 64
_APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"


class Bubblewrap:
    name = "bwrap"
    seals = True

    def __init__(self, scratch: str) -> None:
        if sys.platform != "linux":
            raise InputError("bubblewrap runs on Linux only.")
        self._bwrap, self._nsenter = _find("bwrap", "bubblewrap"), _find("nsenter", "util-linux")
        self._scratch = scratch
        first = _Network(self._bwrap)
        self._loopbacks = Loopbacks(lambda: _Network(self._bwrap))
        self._loopbacks.idle.append(first)
        self._layout = Layout(scratch, _UID, _GID)
        try:
            first.pid()
        except HarnessError as error:
            raise InputError(_blocked(str(error))) from error

    def paths(self, folder: str, workdir: str | None, *, trusted: bool) -> Paths:
        return mounted_paths(workdir, trusted=trusted)

    def loopback(self, *, private: bool) -> AbstractContextManager[Loopback]:
        return self._loopbacks.lend(private=private)

    def start(self, launch: Launch) -> Process:
        enter, walls = self._walls(launch)
        options = [*_ALWAYS, "--chdir", launch.cwd, *walls]
        for name, value in launch.env.items():
            options += ("--setenv", name, value)
        packed = os.fsencode("\0".join(options) + "\0")
        if packed.count(b"\0") != len(options):
            raise HarnessError("a path or a variable holds a NUL byte")
        # In a file, the variables stay off the command line, and out of bubblewrap's own process.
        arguments, (status, reporter) = anonymous_file(packed), os.pipe()
        argv = [
            *enter,
            self._bwrap,
            "--args",
            str(arguments),
            "--json-status-fd",
            str(reporter),
            "--",
        ]
        try:
            child = Child([*argv, *launch.argv], launch.stdin, {}, pass_fds=(arguments, reporter))
        except BaseException:
            os.close(status)
            raise
        finally:
            os.close(arguments)
            os.close(reporter)
        return _Sandboxed(child, status)

    def close(self) -> None:
        self._loopbacks.close()

    def _walls(self, launch: Launch) -> tuple[list[str], list[str]]:
        """What goes before `bwrap` on the command line, and the options for its mounts."""
        view, network = launch.view, launch.loopback
        own = own_mounts(launch.folder, launch.paths, sealed=view is not None)
        if view is None:
            return [], in_order(whole_host() + own)
        assert not view.image, "images are for a container"
        enter = []
        if isinstance(network, _Network):
            enter = [self._nsenter, *network.enter()]
            if prebuilt := self._prebuilt(network, view, launch.paths):
                return [*enter, prebuilt.enter], [*_SEALED, *prebuilt.options(launch.folder)]
        return enter, [*_SEALED, *in_order(own + view_mounts(self._layout, view))]

    def _prebuilt(self, network: _Network, view: View, paths: Paths) -> Prebuilt | None:
        """Only for a view that a network's commands have asked for several times."""
        key = view, paths
        if key not in network.prebuilt and len(network.prebuilt) < _MOST_PREBUILT:
            if len(network.uses) > _MOST_COUNTED:
                network.uses.clear()
            network.uses[key] += 1
            if network.uses[key] == _USES_BEFORE_PREBUILDING and can_be_prebuilt(view, paths):
                start = (self._nsenter, *network.enter(), self._bwrap)
                root, mounts = f"{self._scratch}/view", view_mounts(self._layout, view)
                network.prebuilt[key] = despite_lost_mounts(lambda: Prebuilt(start, root, mounts))
        return network.prebuilt.get(key)


class _Network(PrivateLoopback):
    """Prebuilt views belong to a network's user namespace, so they come and go with it."""

    def __init__(self, bwrap: str) -> None:
        super().__init__(bwrap)
        self.uses: Counter[tuple[View, Paths]] = Counter()
        self.prebuilt: dict[tuple[View, Paths], Prebuilt] = {}

    def close(self) -> None:
        for prebuilt in self.prebuilt.values():
            prebuilt.close()
        super().close()


class _Sandboxed:
    breach: str | None = None

    def __init__(self, child: Child, status: int) -> None:
        self._child, self._status, self.pipes = child, status, child.pipes
        self.leader = child.leader
        self._report = b""
        while b"\n" not in self._report and (more := os.read(status, 4096)):
            self._report += more
        self._first: int | None = None
        """The sandbox's first process. When it ends, the kernel has ended all the others."""
        if started := re.search(rb'"child-pid": (\d+)', self._report):
            with suppress(ProcessLookupError):
                self._first = os.pidfd_open(int(started[1]))

    def has_ended(self) -> bool:
        return self._child.has_ended()

    def kill(self) -> None:
        if self._first is not None:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._first, signal.SIGKILL)

    def wait(self) -> int | None:
        code = self._child.popen.wait()
        if self._first is not None:
            self.kill()
            ended = select.poll()
            ended.register(self._first)
            ended.poll()
            os.close(self._first)
            self._first = None
        self._report += os.read(self._status, 4096)
        os.close(self._status)
        # Bubblewrap reports an exit code only if it got as far as running the program.
        return code if b'"exit-code"' in self._report else None


def _find(program: str, package: str) -> str:
    if path := which(program, os.environ) or which(program, {}):
        return path
    fix = f"Install it; on Debian or Ubuntu: sudo apt-get install {package}"
    raise InputError(Problem(f"the sandbox needs `{program}`, which is not on PATH", fix=fix))


def _blocked(reason: str) -> Problem:
    fix = "It needs unprivileged user namespaces. Allow them, or use --sandbox podman or docker."
    with suppress(OSError), open(_APPARMOR_SWITCH) as switch:
        if switch.read().strip() == "1":
            fix = (
                "AppArmor blocks user namespaces here, as on Ubuntu 24.04. Allow them for bwrap: "
                "echo 'profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | "
                "sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
            )
    return Problem(f"bubblewrap cannot make a sandbox: {reason}", fix=fix)
