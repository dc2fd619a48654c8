"""A view as bubblewrap's mounts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from os.path import isdir, lexists

from fairtrial.model import Paths
from fairtrial.sandbox.etc import write_etc
from fairtrial.sandbox.policy import View
from fairtrial.sandbox.tools import inside
from fairtrial.store import write_atomically
from fairtrial.store.blobs import digest_of

Step = tuple[str, ...]
"""One option and its arguments, the last of which is the place in the sandbox."""

SHARED_MEMORY = ("--tmpfs", "/dev/shm")


def in_order(steps: Iterable[Step], under: str = "") -> list[str]:
    """The options, with folders before what lies in them, and read-only only once all is there."""
    ordered = sorted(steps, key=lambda step: (step[0] == "--remount-ro", step[-1].count("/")))
    return [word for *first, place in ordered for word in (*first, under + place)]


def lent_folder(folder: str, paths: Paths) -> list[Step]:
    # Three mounts, not one: the agent must not be able to put a link in place of any of them.
    own = [("--bind", f"{folder}/{at}", getattr(paths, at)) for at in ("workspace", "home", "tmp")]
    return [("--proc", "/proc"), *own]


def whole_host() -> list[Step]:
    steps: list[Step] = []
    for entry in os.scandir("/"):
        if entry.is_symlink():
            steps.append(("--symlink", os.readlink(entry.path), entry.path))
        elif entry.name not in ("proc", "trial"):
            steps.append(("--dev-bind-try", entry.path, entry.path))
    return steps


class Mounts:
    def __init__(self, scratch: str, uid: int, gid: int) -> None:
        self._scratch = scratch
        self._etc = write_etc(f"{scratch}/etc", Paths(), uid, gid)
        self._unmasked = lru_cache(256)(self._steps)

    def of(self, view: View) -> list[Step]:
        """All but the trial's own folders."""
        steps, covered = list(self._unmasked(view)), {mount.place for mount in view.mounts}
        # Hidden material can appear while a run goes on, so this is looked up each time.
        for place, source in view.masked:
            if place not in covered and isdir(source):
                steps += [("--tmpfs", place), ("--remount-ro", place)]
            elif place not in covered and lexists(source):
                steps.append(("--ro-bind", os.devnull, place))
        return steps

    def _steps(self, view: View) -> tuple[Step, ...]:
        steps: list[Step] = [("--dev", "/dev"), *(_gpu_devices() if view.gpu else ())]
        steps += [SHARED_MEMORY, ("--remount-ro", "/dev")]
        # It is writable until the end, so that what is shown below it can be mounted.
        steps += [("--bind", f"{self._scratch}/etc", "/etc"), ("--remount-ro", "/etc")]
        steps += [("--ro-bind", path, path) for path in self._etc]
        for path in view.shown:
            if not self._is_in_etc(path):
                steps += [("--ro-bind", path, path), *self._allow_user_packages(path)]
        for path, target in view.links:
            if not inside(path, "/etc"):
                steps.append(("--symlink", target, path))
            elif not self._is_in_etc(path):
                os.makedirs(os.path.dirname(self._scratch + path), exist_ok=True)
                with suppress(FileExistsError):
                    os.symlink(target, self._scratch + path)
        for mount in view.mounts:
            steps.append(("--bind" if mount.writable else "--ro-bind", mount.source, mount.place))
        return (*steps, ("--remount-ro", "/"))

    def _is_in_etc(self, path: str) -> bool:
        return any(inside(path, shown) for shown in self._etc)

    def _allow_user_packages(self, venv: str) -> list[Step]:
        """Pip cannot write to a shown venv. With this setting, it uses the private home."""
        try:
            with open(f"{venv}/pyvenv.cfg", "rb") as file:
                settings = file.read()
        except OSError:
            return []
        copy = f"{self._scratch}/{digest_of(settings)}.cfg"
        if not lexists(copy):
            opened = re.sub(rb"(?m)^(include-system-site-packages\s*=).*", rb"\1 true", settings)
            write_atomically(copy, opened)
        return [("--ro-bind", copy, f"{venv}/pyvenv.cfg")]


def _gpu_devices() -> list[Step]:
    names = [name for name in os.listdir("/dev") if re.fullmatch(r"nvidia.*|dri|kfd|dxg", name)]
    devices: list[Step] = [("--dev-bind", f"/dev/{name}", f"/dev/{name}") for name in names]
    return [*devices, ("--ro-bind", "/sys", "/sys")] if names else []
