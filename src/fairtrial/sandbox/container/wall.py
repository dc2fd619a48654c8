"""The container wall: each command has a container, which is made, run and removed."""

from __future__ import annotations

import os
import select
import socket
import sys
import tempfile
from contextlib import AbstractContextManager, ExitStack, suppress

from fairtrial.model import Access, HarnessError, InputError, Paths, Problem
from fairtrial.sandbox.container.loopback import ContainerLoopback, bridged
from fairtrial.sandbox.container.machine import Changes, TooLarge
from fairtrial.sandbox.container.making import Maker
from fairtrial.sandbox.container.runtime import Runtime
from fairtrial.sandbox.layout import mounted_paths
from fairtrial.sandbox.limits import memory_mb
from fairtrial.sandbox.network import KEEPER, Loopbacks, PrivateLoopback
from fairtrial.sandbox.opening import has_begun
from fairtrial.sandbox.policy import Policy
from fairtrial.sandbox.process import Child
from fairtrial.sandbox.protocol import Launch, Loopback, Process

_KILLED = 137
_OWN_NETWORK = (
    *("--network=none", "--hostname=trial", "--sysctl=net.ipv4.tcp_max_tw_buckets=0"),
    "--sysctl=net.ipv4.ip_unprivileged_port_start=0",
)
_CALL_THE_HARNESS = (
    "import _socket, os, sys; line = _socket.socket(_socket.AF_UNIX); line.connect('door'); "
    "os.dup2(line.fileno(), 0); os.execv(sys.executable, [sys.executable, '-ISB', *sys.argv[1:]])"
)


class Containers:
    name: str
    seals = True

    def __init__(self, scratch: str) -> None:
        self._runtime = Runtime(self.name)
        self._scratch = tempfile.mkdtemp(dir=scratch)
        self._maker = Maker(self._runtime, self._scratch)
        self._loopbacks = Loopbacks(self._new_loopback)
        try:
            self._loopbacks.idle.append(self._new_loopback())
        except HarnessError as error:
            self._runtime.close()
            message = f"{self.name} cannot make a sandbox: {error}"
            fix = "Its engine must run on this machine; see docs/containers.md."
            raise InputError(Problem(message, fix=fix)) from None

    def paths(self, folder: str, workdir: str | None, *, trusted: bool) -> Paths:
        return mounted_paths(workdir, trusted=trusted)

    def loopback(self, *, private: bool) -> AbstractContextManager[Loopback]:
        return self._loopbacks.lend(private=private)

    def start(self, launch: Launch) -> Process:
        loopback = launch.loopback
        with ExitStack() as stack:
            if isinstance(loopback, PrivateLoopback):  # The stage is bubblewrap's.
                stage, loopback = loopback, stack.enter_context(self.loopback(private=True))
                stack.enter_context(bridged(stage, loopback))
            network = "host"
            if isinstance(loopback, ContainerLoopback):
                network = f"container:{loopback.container}"
            return self._start(launch, stack.pop_all(), f"--network={network}")

    def close(self) -> None:
        try:
            self._loopbacks.close()
        finally:
            self._runtime.close()

    def _start(self, launch: Launch, stack: ExitStack, *options: str) -> _Contained:
        with stack:
            container, changes = self._maker.make(launch, stack, *options)
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=self._scratch))
            return _Contained(self._runtime, container, launch, folder, changes, stack)

    def _new_loopback(self) -> ContainerLoopback:
        folder = tempfile.mkdtemp(dir=self._scratch)
        for part in ("workspace", "home", "tmp"):
            os.mkdir(f"{folder}/{part}")
        with ExitStack() as stack, socket.socket(socket.AF_UNIX) as door:
            workspace = os.open(f"{folder}/workspace", os.O_RDONLY)
            stack.callback(os.close, workspace)
            door.bind(f"/proc/self/fd/{workspace}/door")  # A socket's path must be short.
            door.listen()
            nothing = stack.enter_context(open(os.devnull, "rb"))
            keeper = self._start(_keeper(folder, nothing.fileno()), ExitStack(), *_OWN_NETWORK)
            ready = select.poll()
            ready.register(door, select.POLLIN)
            ready.register(keeper.pipes[0], select.POLLIN)
            if door.fileno() not in dict(ready.poll()):
                raise HarnessError(keeper.last_words())
            return ContainerLoopback(door.accept()[0], keeper.container, keeper.last_words)


class Podman(Containers):
    name = "podman"


class Docker(Containers):
    name = "docker"


def _keeper(folder: str, stdin: int) -> Launch:
    python, paths = os.path.realpath(sys.executable), Paths()
    argv = (python, "-ISBc", _CALL_THE_HARNESS, KEEPER, os.readlink("/proc/self/ns/net"))
    env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    view = Policy({}).view(Access(reads=(python, sys.base_prefix, KEEPER)), grading=False)
    return Launch(argv, paths.workspace, env, stdin, folder, paths, view, None)


class _Contained:
    def __init__(
        self,
        runtime: Runtime,
        container: str,
        launch: Launch,
        folder: str,
        changes: Changes | None,
        stack: ExitStack,
    ) -> None:
        """Starts the container from `folder`, and closes `stack` when it has ended."""
        streams = ["--attach", "--interactive"] if launch.stdin is None else ["--attach"]
        argv = [runtime.program, "start", *streams, container]
        self._client = Child(argv, launch.stdin, os.environ, cwd=folder)
        self.container, self.pipes = container, self._client.pipes
        self.breach: str | None = None
        self._runtime, self._view, self._folder = runtime, launch.view, folder
        self._changes, self._afterwards = changes, stack.pop_all()
        # Waiting here keeps the runtime's start out of the command's time, and `kill` from
        # coming too early.
        self._began = has_begun(self._client)
        if not self._began:
            self.kill()
        self.leader = runtime.leader(container)

    def has_ended(self) -> bool:
        return self._client.has_ended()

    def kill(self) -> None:
        with suppress(HarnessError):  # It may just have ended.
            self._runtime("kill", "--signal=KILL", self.container)

    def wait(self) -> int | None:
        with self._afterwards:
            code = self._client.wait()
            if not self._began:
                return None
            if code and self._view and self._ran_out_of_memory():
                limit = memory_mb(self._view.limits)
                self.breach = f"stopped for using over {limit} MB of memory; see --max-memory"
            if self._changes:
                try:
                    self._changes.collect(self._runtime, self.container)
                except TooLarge as error:
                    self.breach = str(error)
                    return _KILLED
            return code

    def _ran_out_of_memory(self) -> bool:
        return self.leader is None and self._runtime.ran_out_of_memory(self.container, self._folder)

    def last_words(self) -> str:
        """Wait for a program that nobody watches, and give its standard error."""
        with open(self.pipes[0], "rb"), open(self.pipes[1], errors="replace") as errors:
            said = errors.read().strip()
        self.wait()
        return said
