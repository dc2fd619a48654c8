"""Puts the built-in allagents on a hook's PATH, under its own name and behind `npx`."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

import fairtrial
from fairtrial.model import Access, Command

if TYPE_CHECKING:
    from fairtrial.sandbox.stage import Site

FLAG = "allagents was answered by fairtrial's own code (--builtin-allagents)"

_ALLAGENTS = """#!/bin/sh
: > {used}
PYTHONPATH={source} exec {python} -P -m fairtrial.evals.plugins "$@"
"""
_NPX = """#!/bin/sh
skipped=0
for word; do
  skipped=$((skipped + 1))
  case $word in
    allagents | allagents@*) shift $skipped; exec {allagents} "$@" ;;
    -y | --yes | -q | --quiet | --) ;;
    *) break ;;
  esac
done
{otherwise}
"""


@contextmanager
def standing_in(site: Site, command: Command) -> Iterator[Command]:
    """The command with that PATH. The result is flagged if the stand-in is called."""
    path = site.environ.get("PATH", os.defpath)
    used = f"{site.paths.control}/allagents.used"
    source = str(Path(fairtrial.__file__).parents[1])
    places = {"used": used, "source": source, "python": sys.executable}
    script = _ALLAGENTS.format_map({name: shlex.quote(text) for name, text in places.items()})
    allagents = site.put("allagents", script, executable=True)
    npx = shutil.which("npx", path=path)
    otherwise = f'exec {shlex.quote(npx)} "$@"' if npx else "echo npx: not found >&2; exit 127"
    script = _NPX.format(allagents=shlex.quote(allagents), otherwise=otherwise)
    site.put("npx", script, executable=True)
    yield replace(
        command,
        env={"PATH": os.pathsep.join((site.paths.control, path))},
        access=command.access | Access(reads=(source, sys.prefix, sys.base_prefix)),
    )
    if site.read(used) is not None:
        site.flag(FLAG)
