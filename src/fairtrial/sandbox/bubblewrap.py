"""The wall on Linux: bubblewrap, with its own user, PID, IPC and network namespaces."""

from __future__ import annotations

import os
import re
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from os.path import isdir, lexists

from msgspec.structs import replace

from fairtrial.model import HarnessError, InputError, Paths, Problem
from fairtrial.sandbox.etc import write_etc
from fairtrial.sandbox.network import PrivateLoopback, host_loopback
from fairtrial.sandbox.policy import View
from fairtrial.sandbox.process import Child, anonymous_file
from fairtrial.sandbox.protocol import Launch, Loopback, Process
from fairtrial.sandbox.tools import inside, which
from fairtrial.store import write_atomically
from fairtrial.store.blobs import digest_of

_PATHS = Paths()
_TRUSTED_PATHS = Paths(tmp="/trial/tmp", control="/trial/tmp/.fairtrial")
"""A trusted step has the host's own `/tmp`."""
# Tools refuse some work as root, or try to change owners. Inside, root is an ordinary user.
_UID, _GID = os.getuid() or 1000, os.getgid() or 1000
_ALWAYS = ("--die-with-parent", "--new-session", "--unshare-pid", "--clearenv")
_SEALED = (
    *("--unshare-user", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--uid", str(_UID), "--gid", str(_GID), "--hostname", "trial"),
)
_APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"


class Bubblewrap:
    name = "bwrap"
    seals = True

    def __init__(self, scratch: str) -> None:
        if sys.platform != "linux":
            raise InputError("bubblewrap runs on Linux only.")
        self._bwrap, self._nsenter = _find("bwrap", "bubblewrap"), _find("nsenter", "util-linux")
        self._scratch = scratch
        self._idle = [PrivateLoopback(self._bwrap)]
        self._etc = write_etc(f"{scratch}/etc", _PATHS, _UID, _GID)
        self._layout = lru_cache(256)(self._lay_out)
        try:
            self._idle[0].enter()
        except HarnessError as error:
            raise InputError(_blocked(str(error))) from error

    def paths(self, folder: str, workdir: str | None, *, trusted: bool) -> Paths:
        paths = _TRUSTED_PATHS if trusted else _PATHS
        return replace(paths, workspace=workdir) if workdir else paths

    @contextmanager
    def loopback(self, *, private: bool) -> Iterator[Loopback]:
        if not private:
            with host_loopback() as shared:
                yield shared
            return
        try:
            loopback = self._idle.pop()
        except IndexError:
            loopback = PrivateLoopback(self._bwrap)
        try:
            yield loopback
        finally:
            if loopback.is_unused():
                self._idle.append(loopback)
            else:
                loopback.close()
                loopback.wait()

    def start(self, launch: Launch) -> Process:
        options = [*_ALWAYS, "--chdir", launch.cwd]
        options += self._sealed(launch.view, launch) if launch.view else _open(launch)
        for name, value in launch.env.items():
            options += ("--setenv", name, value)
        packed = os.fsencode("\0".join(options) + "\0")
        if packed.count(b"\0") != len(options):
            raise HarnessError("a path or a variable holds a NUL byte")
        # In a file, the variables stay off the command line, and out of bubblewrap's own process.
        arguments, (status, reporter) = anonymous_file(packed), os.pipe()
        argv = [self._bwrap, "--args", str(arguments), "--json-status-fd", str(reporter), "--"]
        try:
            if isinstance(launch.loopback, PrivateLoopback):
                argv[:0] = (self._nsenter, *launch.loopback.enter())
            child = Child([*argv, *launch.argv], launch.stdin, {}, pass_fds=(arguments, reporter))
        except BaseException:
            os.close(status)
            raise
        finally:
            os.close(arguments)
            os.close(reporter)
        return _Sandboxed(child, status)

    def close(self) -> None:
        for loopback in self._idle:
            loopback.close()
        while self._idle:
            self._idle.pop().wait()

    def _sealed(self, view: View, launch: Launch) -> list[str]:
        if view.image:
            raise HarnessError("a task with an image needs --sandbox podman or docker")
        # Hidden material can appear while a run goes on, so this is looked up each time.
        masked = tuple((path, isdir(source)) for path, source in view.masked if lexists(source))
        return self._layout(view, masked, launch.folder, launch.paths)

    def _lay_out(
        self, view: View, masked: tuple[tuple[str, bool], ...], lent: str, paths: Paths
    ) -> list[str]:
        steps = _lent_folder(lent, paths) + [("--ro-bind", path, path) for path in self._etc]
        for path in view.shown:
            if not any(inside(path, shown) for shown in self._etc):
                steps.append(("--ro-bind", path, path))
                steps += self._allow_user_packages(path)
        steps += [
            ("--symlink", target, path)
            for path, target in view.links
            if not any(inside(path, shown) for shown in self._etc)
        ]
        steps += [
            ("--tmpfs", p) if folder else ("--ro-bind", os.devnull, p) for p, folder in masked
        ]
        for mount in view.mounts:
            steps.append(("--bind" if mount.writable else "--ro-bind", mount.source, mount.place))
        steps.sort(key=lambda step: step[-1].count("/"))
        covered = {mount.place for mount in view.mounts}
        sealed = ["/", "/etc", *(path for path, folder in masked if folder and path not in covered)]
        return [
            *_SEALED,
            *("--proc", "/proc", "--dev", "/dev", *(_gpu_devices() if view.gpu else ())),
            # It is writable until the end, so that what is shown below it can be mounted.
            *("--bind", f"{self._scratch}/etc", "/etc"),
            *(word for step in steps for word in step),
            *(word for path in sealed for word in ("--remount-ro", path)),
        ]

    def _allow_user_packages(self, venv: str) -> list[tuple[str, ...]]:
        """Pip cannot write to a shown venv. With this setting, it uses the private home."""
        try:
            with open(f"{venv}/pyvenv.cfg", "rb") as file:
                settings = file.read()
        except OSError:
            return []
        copy = f"{self._scratch}/{digest_of(settings)}.cfg"
        if not lexists(copy):
            opened = re.sub(rb"(?m)^(include-system-site-packages\s*=).*", rb"\1 true", settings)
            write_atomically(copy, opened)
        return [("--ro-bind", copy, f"{venv}/pyvenv.cfg")]


class _Sandboxed:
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


def _lent_folder(folder: str, paths: Paths) -> list[tuple[str, ...]]:
    # Three mounts, not one: the agent must not be able to put a link in place of any of them.
    return [("--bind", f"{folder}/{at}", getattr(paths, at)) for at in ("workspace", "home", "tmp")]


def _open(launch: Launch) -> list[str]:
    """The whole host, plus the lent folder where agents will find it."""
    steps: list[tuple[str, ...]] = [("--proc", "/proc")]
    for entry in os.scandir("/"):
        if entry.is_symlink():
            steps.append(("--symlink", os.readlink(entry.path), entry.path))
        elif entry.name not in ("proc", "trial"):
            steps.append(("--dev-bind-try", entry.path, entry.path))
    return [word for step in steps + _lent_folder(launch.folder, launch.paths) for word in step]


def _gpu_devices() -> list[str]:
    names = [name for name in os.listdir("/dev") if re.fullmatch(r"nvidia.*|dri|kfd|dxg", name)]
    options = [word for name in names for word in ("--dev-bind", f"/dev/{name}", f"/dev/{name}")]
    return [*options, "--ro-bind", "/sys", "/sys"] if names else []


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
