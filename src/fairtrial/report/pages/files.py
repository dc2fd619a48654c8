"""Logs, screenshots and plots. An agent may have made them, so no link is followed."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fairtrial.workspace.beneath import read_beneath

LARGEST_FILE = 16 << 20
_MOST_FILES = 2000
_IMAGES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".webp": "image/webp",
}


def image_type(name: str) -> str | None:
    """Only formats that cannot hold a script count. SVG and HTML are shown as their source."""
    return _IMAGES.get(os.path.splitext(name)[1].lower())


def read(root: str | Path, name: str, limit: int = LARGEST_FILE) -> bytes | None:
    """The start of a regular file under `root`."""
    if "\0" in name or ".." in name.split("/"):
        return None
    return read_beneath(str(root), name, limit)


def listing(root: Path) -> list[dict[str, Any]]:
    return list(islice(_walk(root), _MOST_FILES))


def _walk(root: Path) -> Iterator[dict[str, Any]]:
    for folder, _, names in os.walk(root):
        for name in sorted(names):
            path = Path(folder, name)
            try:
                info = path.lstat()
            except OSError:
                continue  # A running trial has just renamed it.
            relative = str(path.relative_to(root))
            if stat.S_ISREG(info.st_mode) and relative.isprintable():
                yield {"name": relative, "size": info.st_size, "image": bool(image_type(name))}
