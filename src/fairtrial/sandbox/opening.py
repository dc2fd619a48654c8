"""Telling a program that failed from one that never ran, for walls that do not say so."""

from __future__ import annotations

import os
import shlex

from fairtrial.sandbox.process import Child
from fairtrial.sandbox.protocol import Launch

_BEGUN = "+"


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
    """Wait for the sign. With the user's own streams there is none."""
    return not child.pipes or os.read(child.pipes[0], 1) == _BEGUN.encode()
