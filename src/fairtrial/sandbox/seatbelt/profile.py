"""A view as a Seatbelt profile."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from fairtrial.model import HarnessError
from fairtrial.sandbox.policy import View

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})
_READ, _WRITE = "file-read*", "file-read* file-write*"
# Every connection has a local end, so only the remote one can keep it on this machine. Listening
# is not held to "localhost", which does not match the dual-stack sockets that Java opens.
_LOOPBACK_ONLY = (
    '(allow network-bind network-inbound (local ip "*:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)
_ANY_HOST = (
    '(allow network-bind network-inbound (local ip "*:*"))',
    '(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))',
    '(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd"))',
    "(allow system-socket (socket-domain AF_SYSTEM))",
)


def profile(view: View, folder: str, *, any_host: bool) -> str:
    """`folder` is the real path of the lent folder."""
    own = [f"{folder}/{part}" for part in ("workspace", "home", "tmp")]
    lines = [
        Path(__file__).with_name("base.sb").read_text(),
        *(_ANY_HOST if any_host else _LOOPBACK_ONLY),
        *_files(view, own),
        *(f"(deny file-write-unlink (literal {quoted(path)}))" for path in own),
        f"(allow network-bind network-inbound (local unix-socket (subpath {quoted(folder)})))",
        f"(allow network-outbound (remote unix-socket (subpath {quoted(folder)})))",
    ]
    return "\n".join(lines) + "\n"


def quoted(path: str) -> str:
    return f'"{path.translate(_ESCAPES)}"'


def _files(view: View, own: list[str]) -> Iterator[str]:
    for mount in view.mounts:
        if os.path.realpath(mount.place) != mount.source:
            raise HarnessError(f"macOS cannot show {mount.source} at another path, {mount.place}")
    rules = [
        *(("allow", _READ, path) for path in view.shown),
        *(("deny", _WRITE, path) for path in sorted({*view.denied, *dict(view.masked).values()})),
        *(("allow", _WRITE if mount.writable else _READ, mount.source) for mount in view.mounts),
        *(("allow", _WRITE, path) for path in own),
    ]
    # The last rule wins, so the most specific must come last.
    for action, operations, path in sorted(rules, key=lambda rule: rule[2].count("/")):
        yield f"({action} {operations} (subpath {quoted(path)}))"
    # Resolving a path takes a look at each link and folder on the way, but no listing.
    links = [path for path, _ in view.links]
    reached = [*links, *(path for action, _, path in rules if action == "allow")]
    on_the_way = {*links, *(str(above) for path in reached for above in PurePath(path).parents)}
    for path in sorted(on_the_way):
        yield f"(allow file-read-metadata (literal {quoted(path)}))"
