"""The program that holds a private network open, and makes sockets on it for the harness.

It runs on a bare interpreter, with a socket to the harness as its standard input.
"""

import _socket
import os
import sys

# When the harness is gone, however it went, nothing may stay on the network. Bubblewrap's own
# guard misses a sandbox that is just starting.
_AFTERWARDS = """
for process in /proc/[0-9]*; do
  [ "$process/ns/net" -ef /proc/self/ns/net ] && [ "$process" != /proc/$$ ] &&
    kill -9 "${process#/proc/}"
done
"""


def main(host_network: str) -> None:
    if os.readlink("/proc/self/ns/net") == host_network:
        sys.exit("This is not a private network.")
    harness = _socket.socket(fileno=0)
    for setting in ("tcp_max_tw_buckets", "ip_unprivileged_port_start"):
        # With no lingering sockets, a network that was used is as good as new.
        try:
            with open(f"/proc/sys/net/ipv4/{setting}", "wb") as file:
                file.write(b"0")
        except OSError:
            continue
    try:
        harness.send(str(os.getpid()).encode())
        while harness.recv(1):
            made = _socket.socket()
            descriptor = made.fileno().to_bytes(4, sys.byteorder)
            harness.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
            made.close()
    finally:
        os.execv("/bin/sh", ["sh", "-c", _AFTERWARDS])


if __name__ == "__main__":
    main(sys.argv[1])
