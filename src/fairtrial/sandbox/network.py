"""Loopback networks: private ones for Linux, and the host's own."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fairtrial.model import HarnessError

_KEEPER = os.path.join(os.path.dirname(__file__), "keeper.py")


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


class PrivateLoopback(HostLoopback):
    """A network namespace. Making and destroying one costs more than entering it, so it is kept."""

    private = True

    def __init__(self, bwrap: str) -> None:
        super().__init__()
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._keeper = subprocess.Popen(
                [
                    *(bwrap, "--unshare-user", "--unshare-net", "--cap-add", "CAP_NET_ADMIN"),
                    *("--dev-bind", "/", "/", "--chdir", "/"),
                    *(sys.executable, "-ISB", _KEEPER, os.readlink("/proc/self/ns/net")),
                ],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                start_new_session=True,
            )
        self._pid = ""
        self._asking = threading.Lock()

    def enter(self) -> tuple[str, ...]:
        """The arguments that make `nsenter` join it. The first call waits for it to start."""
        self._pid = self._pid or self._channel.recv(32).decode()
        if not self._pid:
            raise HarnessError(self._keeper.communicate()[1].decode(errors="replace").strip())
        return ("--target", self._pid, "--user", "--net", "--preserve-credentials")

    def new_socket(self) -> socket.socket:
        self.enter()
        with self._asking:
            self._channel.send(b".")
            (descriptor,) = socket.recv_fds(self._channel, 1, 1)[1]
        os.set_inheritable(descriptor, False)
        return socket.socket(fileno=descriptor)

    def is_unused(self) -> bool:
        """Whether it holds our listeners and no other trace of a trial."""
        counts = b""
        for name in ("sockstat", "sockstat6"):
            with suppress(OSError), open(f"/proc/{self._pid}/net/{name}", "rb", 0) as file:
                counts += file.read(1024)
        found = re.findall(rb"(?:TCP6?: inuse|tw) (\d+)", counts)
        return bool(found) and sum(map(int, found)) == len(self._listeners)

    def close(self) -> None:
        super().close()
        self._channel.close()

    def wait(self) -> None:
        self._keeper.communicate()
