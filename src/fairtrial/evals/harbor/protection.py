"""Keeps an agent's changes to the shell, basic tools and Python's runner from a shared verifier."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fairtrial.evals.once import once
from fairtrial.grading import Work
from fairtrial.model import Access, Command, HarnessError, shell

_SECONDS = 600
_MOST_NAMED = 10
_UNREMARKABLE = re.compile(r"/__pycache__/|-packages/.+/conftest\.py$")
"""Running Python, or installing a package, writes these."""


def protected(work: Work, access: Access) -> Access:
    """The verifier's access, with those programs as the image has them."""
    paths = once((work.run_id, access.image), lambda: _basic_programs(work, access))
    return _on_machine(access, protected=paths)


def flag_what_was_put_back(work: Work) -> None:
    listed = (work.read(f"{work.paths.control}/put-back") or b"").decode(errors="replace")
    paths = sorted(path for path in listed.split("\0") if path and not _UNREMARKABLE.search(path))
    if paths:
        more = f" and {len(paths) - _MOST_NAMED} more" if paths[_MOST_NAMED:] else ""
        named = ", ".join(paths[:_MOST_NAMED])
        work.flag(f"put back {named}{more} for grading: the verifier relies on them")


def _basic_programs(work: Work, access: Access) -> tuple[str, ...]:
    untouched = _on_machine(access, changes="artifacts", artifacts=())
    script = Path(__file__).with_name("programs.sh").read_text()
    outcome = work.run(Command(shell(script), timeout=_SECONDS, access=untouched))
    if outcome.exit_code != 0:
        raise HarnessError(f"the image's programs cannot be listed: {outcome.stderr[-500:]}")
    lines = outcome.stdout.split("\n")
    return tuple(sorted({os.path.normpath(line) for line in lines if re.match("/[^/]", line)}))


def _on_machine(access: Access, **changed: Any) -> Access:
    assert access.image and access.image.machine
    machine = replace(access.image.machine, **changed)
    return replace(access, image=replace(access.image, machine=machine))
