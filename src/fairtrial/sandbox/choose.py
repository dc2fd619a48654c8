"""Picking the wall."""

from __future__ import annotations

import sys

from fairtrial.model import InputError, Problem, load
from fairtrial.sandbox.protocol import Sandbox

SANDBOXES = {
    "bwrap": "fairtrial.sandbox.bubblewrap:Bubblewrap",
    "none": "fairtrial.sandbox.unsealed:Unsealed",
}


def open_sandbox(name: str, scratch: str) -> Sandbox:
    """`scratch` is an empty folder that lasts as long as the sandbox."""
    if name == "auto":
        if sys.platform != "linux":
            fix = "Run fairtrial on Linux. On Windows, WSL 2 will do."
            raise InputError(Problem(f"there is no sandbox for {sys.platform}", fix=fix))
        name = "bwrap"
    if name not in SANDBOXES:
        fix = f"Choose from: auto, {', '.join(SANDBOXES)}"
        raise InputError(Problem(f"there is no sandbox called '{name}'", fix=fix))
    sandbox: Sandbox = load(SANDBOXES[name])(scratch)
    return sandbox
