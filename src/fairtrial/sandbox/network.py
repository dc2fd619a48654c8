"""Loopback networks: private ones for Linux, and the host's own."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fairtrial.model import HarnessError
from fairtrial.sandbox.mounts import despite_lost_mounts

KEEPER = os.path.join(os.path.dirname(__file__), "keeper.py")


class HostLoopback:
    private = False

    def __init__(self) -> None:
        self._listeners: dict[int, socket.socket] = {}

    def new_socket(self) -> socket.socket:
        return socket.socket()

    def listener(self, port: int) -> socket.socket:
        if port not in self._listeners:
            listener = self.new_socket()
            listener.bind(("127.0.0.1", port))
            listener.listen(512)
            listener.setblocking(False)
            self._listeners[port] = listener
        return self._listeners[port]

    def close(self) -> None:
        for listener in self._listeners.values():
            listener.close()


@contextmanager
def host_loopback() -> Iterator[HostLoopback]:
    loopback = HostLoopback()
    try:
        yield loopback
    finally:
        loopback.close()


class KeptLoopback(HostLoopback, ABC):
    """A network namespace, in which `keeper.py` runs at the other end of `channel`."""

    private = True

    def __init__(self, channel: socket.socket) -> None:
        super().__init__()
        self._channel = channel
        self._asking = threading.Lock()

    @abstractmethod
    def pid(self) -> str:
        """The keeper's. The first call waits for it to start."""

    @abstractmethod
    def wait(self) -> None:
        """Until the keeper is gone, after `close`."""

    def new_socket(self) -> socket.socket:
        self.pid()
        with self._asking:
            self._channel.send(b".")
            (descriptor,) = socket.recv_fds(self._channel, 1, 1)[1]
        os.set_inheritable(descriptor, False)
        return socket.socket(fileno=descriptor)

    def is_unused(self) -> bool:
        """Whether it holds our listeners and no other trace of a trial."""
        counts = b""
        for name in ("sockstat", "sockstat6"):
            with (
                suppress(OSError, HarnessError),
                open(f"/proc/{self.pid()}/net/{name}", "rb", 0) as file,
            ):
                counts += file.read(1024)
        found = re.findall(rb"(?:TCP6?: inuse|tw) (\d+)", counts)
        return bool(found) and sum(map(int, found)) == len(self._listeners)

    def close(self) -> None:
        super().close()
        self._channel.close()


class PrivateLoopback(KeptLoopback):
    def __init__(self, bwrap: str) -> None:
        self._bwrap, self._pid = bwrap, ""
        super().__init__(self._start_keeper())

    def pid(self) -> str:
        self._pid = self._pid or despite_lost_mounts(self._hear_from_keeper)
        return self._pid

    def _hear_from_keeper(self) -> str:
        if self._keeper.returncode is not None:
            self._channel.close()
            self._channel = self._start_keeper()
        if pid := self._channel.recv(32).decode():
            return pid
        raise HarnessError(self._keeper.communicate()[1].decode(errors="replace").strip())

    def _start_keeper(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            self._keeper = subprocess.Popen(
                [
                    *(self._bwrap, "--unshare-user", "--unshare-net", "--cap-add", "CAP_NET_ADMIN"),
                    *("--dev-bind", "/", "/", "--chdir", "/"),
                    *(sys.executable, "-ISB", KEEPER, os.readlink("/proc/self/ns/net")),
                ],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                start_new_session=True,
            )
        return ours

    def enter(self) -> tuple[str, ...]:
        """The arguments that make `nsenter` join it."""
        return ("--target", self.pid(), "--user", "--net", "--preserve-credentials")

    def wait(self) -> None:
        if self._keeper.returncode is None:
            self._keeper.communicate()


class Loopbacks:
    """Making and destroying a network namespace costs more than entering it, so they are kept."""

    def __init__(self, make: Callable[[], KeptLoopback]) -> None:
        self._make = make
        self.idle: list[KeptLoopback] = []

    @contextmanager
    def lend(self, *, private: bool) -> Iterator[HostLoopback]:
        if not private:
            with host_loopback() as shared:
                yield shared
            return
        try:
            loopback = self.idle.pop()
        except IndexError:
            loopback = self._make()
        try:
            yield loopback
        finally:
            if loopback.is_unused():
                self.idle.append(loopback)
            else:
                loopback.close()
                loopback.wait()

    def close(self) -> None:
        for loopback in self.idle:
            loopback.close()
        while self.idle:
            self.idle.pop().wait()
