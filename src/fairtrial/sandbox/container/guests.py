"""Bringing an agent's program into a task's image, which has a system of its own."""

from __future__ import annotations

import os
import shlex
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse
from os.path import basename, realpath

from fairtrial.model import Access, Mount
from fairtrial.sandbox.tools import SYSTEM, Tools, inside, which
from fairtrial.store.blobs import digest_of

OURS = "/.fairtrial"
"""What the harness adds to a container."""
LAUNCHERS = f"{OURS}/bin"
"""First on an image's PATH."""
_AUTHORITIES = f"{OURS}/host/authorities.pem"
# Slim images trust no certificate authority, and some agents do not start without one.
_LAUNCHER = f"""#!/bin/sh
[ -n "$(ls /etc/ssl/certs 2>/dev/null)" ] ||
  export SSL_CERT_FILE="${{SSL_CERT_FILE:-{_AUTHORITIES}}}"
"""


def guests(
    programs: Sequence[str], environ: Mapping[str, str], tools: Tools, scratch: str
) -> Access:
    """A launcher for each program, and its install and interpreter, all read-only."""
    bundle = ssl.get_default_verify_paths().cafile if programs else None
    access = Access(mounts=(Mount(bundle, _AUTHORITIES),) if bundle else ())
    for name in programs:
        if not (path := which(name, environ)):
            continue
        words = []
        for file in (*_interpreter(path, environ), path):
            real = realpath(file)
            if is_system(real):
                # At its own place it would cover the image's files.
                package, found, _ = real.partition("/node_modules/")
                install = package + found.rstrip("/")
                access |= Access(mounts=(Mount(install, f"{OURS}/host{install}"),))
                words.append(f"{OURS}/host{real}")
            else:
                access |= Access(reads=tuple(filterfalse(is_system, tools.program(real))))
                words.append(real)
        launcher = _write_launcher(words, scratch)
        access |= Access(mounts=(Mount(launcher, f"{LAUNCHERS}/{basename(name)}"),))
    return access


def is_system(path: str) -> bool:
    return any(inside(path, folder) for folder in (*SYSTEM, "/etc"))


def _interpreter(script: str, environ: Mapping[str, str]) -> list[str]:
    """Node, for a script that asks for it: the image may have none, or an old one."""
    with open(script, "rb") as file:
        wants_node = file.readline(100).split() == [b"#!/usr/bin/env", b"node"]
    return [node] if wants_node and (node := which("node", environ)) else []


def _write_launcher(words: list[str], scratch: str) -> str:
    content = os.fsencode(f'{_LAUNCHER}exec {shlex.join(words)} "$@"\n')
    path = f"{scratch}/{digest_of(content)}.sh"
    with suppress(FileExistsError), open(path, "xb") as file:
        os.chmod(path, 0o755)
        file.write(content)
    return path
