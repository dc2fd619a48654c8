"""A layout as bubblewrap's options."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from fairtrial.model import HarnessError, Paths
from fairtrial.sandbox.layout import Layout, gpu_devices, lent_folder, masks_of
from fairtrial.sandbox.policy import View

T = TypeVar("T")

Option = tuple[str, ...]
"""An option and its arguments, the last of which is the place in the sandbox."""

_LOST_A_MOUNT, _MOST_STARTS = "Unable to apply mount flags", 20


def despite_lost_mounts(start: Callable[[], T]) -> T:
    """Bubblewrap gives up if a mount vanishes as it starts, as when a container ends nearby."""
    for _ in range(_MOST_STARTS - 1):
        try:
            return start()
        except HarnessError as error:
            if _LOST_A_MOUNT not in str(error):
                raise
    return start()


def in_order(options: Iterable[Option], under: str = "") -> list[str]:
    """Folders come before what lies in them, and turn read-only only once all is there."""
    ordered = sorted(options, key=lambda each: (each[0] == "--remount-ro", each[-1].count("/")))
    return [word for *first, place in ordered for word in (*first, under + place)]


def own_mounts(folder: str, paths: Paths, *, sealed: bool = True) -> list[Option]:
    """What no two sandboxes may share."""
    lent = [("--bind", step.source, step.place) for step in lent_folder(folder, paths)]
    return [("--proc", "/proc"), *lent, *([("--tmpfs", "/dev/shm")] if sealed else [])]


def view_mounts(layout: Layout, view: View) -> list[Option]:
    masks, covered = masks_of(view), {mount.place for mount in view.mounts}
    steps = layout.steps(view, masks, [])
    devices = gpu_devices() if view.gpu else []
    emptied = (place for place, is_folder in masks if is_folder and place not in covered)
    return [
        ("--dev", "/dev"),
        *(("--dev-bind", device, device) for device in devices),
        *([("--ro-bind", "/sys", "/sys")] if devices else []),
        ("--bind", layout.etc, "/etc"),
        *((f"--{kind}", *filter(None, paths)) for kind, *paths in steps),
        *(("--remount-ro", place) for place in ("/", "/dev", "/etc", *emptied)),
    ]


def whole_host() -> list[Option]:
    options: list[Option] = []
    for entry in os.scandir("/"):
        if entry.is_symlink():
            options.append(("--symlink", os.readlink(entry.path), entry.path))
        elif entry.name not in ("proc", "trial"):
            options.append(("--dev-bind-try", entry.path, entry.path))
    return options
