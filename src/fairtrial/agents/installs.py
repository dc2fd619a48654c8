"""What is installed, as far as it can be told without running it."""

from __future__ import annotations

import os
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fairtrial.agents.untrusted import Json

_DEEPEST_PROGRAM = 3


class Package(NamedTuple):
    folder: Path
    manifest: Json


@cache
def npm_package(program: str, path: str | None) -> Package | None:
    """The npm package that provides a program on `path`."""
    found = shutil.which(program, path=path)
    for folder in Path(found).resolve().parents[:_DEEPEST_PROGRAM] if found else ():
        file = folder / "package.json"
        manifest = Json.parse(file.read_bytes()) if os.path.isfile(file) else Json()
        if manifest["bin"][os.path.basename(program)]:
            return Package(folder, manifest)
    return None
