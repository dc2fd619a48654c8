"""Telling a program that failed from one that never ran, for walls that do not say so."""

from __future__ import annotations

import os
import select
import shlex

from fairtrial.sandbox.process import Child
from fairtrial.sandbox.protocol import Launch

_BEGUN = "+"
_PATIENCE_MS = 120_000


def opening(launch: Launch) -> str:
    """Shell lines that enter its folder, find the program `$1`, and then give a sign of life.

    The sign comes before all of the program's output, so the program cannot take it back.
    """
    sign = "" if launch.stdin is None else f"printf {_BEGUN}\n"
    return (
        f"cd -P {shlex.quote(launch.cwd)} || {{ echo chdir failed >&2; exit 127; }}\n"
        'case $1 in */*) [ -f "$1" ] && [ -x "$1" ];; *) command -v "$1" >/dev/null;; esac ||\n'
        '  { echo "execvp $1: no such program" >&2; exit 127; }\n' + sign
    )


def has_begun(child: Child) -> bool:
    """Wait for the sign, but not for ever: an agent may have replaced its machine's shell."""
    if not child.pipes:
        return True
    output = select.poll()
    output.register(child.pipes[0], select.POLLIN)
    return bool(output.poll(_PATIENCE_MS)) and os.read(child.pipes[0], 1) == _BEGUN.encode()
