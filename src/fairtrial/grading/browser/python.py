"""The harness's own Python, for a sealed command."""

from __future__ import annotations

import sys

from fairtrial.model import Access


def own_python() -> tuple[tuple[str, ...], Access]:
    """The start of its command line, and what it must be able to read."""
    return (sys.executable, "-IB"), Access(reads=(sys.executable, sys.prefix, sys.base_prefix))
