"""Logs, screenshots and plots. An agent may have made them, so no link is followed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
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
    return list(islice(_walk(str(root)), _MOST_FILES))


def _walk(root: str) -> Iterator[dict[str, Any]]:
    folders = [""]
    for folder in folders:
        # A running trial may rename anything at any moment.
        with suppress(OSError), os.scandir(f"{root}/{folder}") as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                name = folder + entry.name
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{name}/")
                elif entry.is_file(follow_symlinks=False) and name.isprintable():
                    with suppress(OSError):
                        size = entry.stat(follow_symlinks=False).st_size
                        yield {"name": name, "size": size, "image": bool(image_type(name))}
