"""A view as mounts and links, for the walls that have a mount namespace."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from os.path import isdir, lexists
from typing import Literal, NamedTuple

from msgspec.structs import replace

from fairtrial.model import Paths
from fairtrial.sandbox.etc import write_etc
from fairtrial.sandbox.policy import View
from fairtrial.sandbox.tools import inside
from fairtrial.store import write_atomically
from fairtrial.store.blobs import digest_of

_PATHS = Paths()
_TRUSTED_PATHS = Paths(tmp="/trial/tmp", control="/trial/tmp/.fairtrial")
"""A trusted step has the host's own `/tmp`."""

Masks = tuple[tuple[str, bool], ...]
"""Each place that must look empty, and whether it is a folder."""


class Step(NamedTuple):
    kind: Literal["bind", "ro-bind", "symlink", "tmpfs"]
    source: str
    """A host path, a link's target, or nothing for an empty folder."""
    place: str


def mounted_paths(workdir: str | None, *, trusted: bool) -> Paths:
    paths = _TRUSTED_PATHS if trusted else _PATHS
    return replace(paths, workspace=workdir) if workdir else paths


def lent_folder(folder: str, paths: Paths) -> list[Step]:
    # Three mounts, not one: the agent must not be able to put a link in place of any of them.
    parts = ("workspace", "home", "tmp")
    return [Step("bind", f"{folder}/{part}", getattr(paths, part)) for part in parts]


def masks_of(view: View) -> Masks:
    """Hidden material can appear while a run goes on, so this is looked up for each command."""
    return tuple((path, isdir(source)) for path, source in view.masked if lexists(source))


def gpu_devices() -> list[str]:
    names = os.listdir("/dev")
    return [f"/dev/{name}" for name in names if re.fullmatch(r"nvidia.*|dri|kfd|dxg", name)]


class Layout:
    def __init__(self, scratch: str, uid: int, gid: int) -> None:
        self._scratch = scratch
        self.etc = f"{scratch}/etc"
        """The folder that stands in for `/etc`."""
        self._in_etc = write_etc(self.etc, _PATHS, uid, gid)

    def steps(self, view: View, masks: Masks, own: list[Step]) -> list[Step]:
        """The view and the sandbox's `own` steps, each after those that it lies in."""
        steps = own + ([] if view.image else [Step("ro-bind", at, at) for at in self._in_etc])
        for path in filter(self._is_not_yet_shown, view.shown):
            steps += (Step("ro-bind", path, path), *self._allow_user_packages(path))
        for place, target in view.links:
            if not inside(place, "/etc"):
                steps.append(Step("symlink", target, place))
            elif self._is_not_yet_shown(place):  # Sandboxes share the folder, so it is made once.
                os.makedirs(os.path.dirname(self._scratch + place), exist_ok=True)
                with suppress(FileExistsError):
                    os.symlink(target, self._scratch + place)
        for path, is_folder in masks:
            steps.append(
                Step("tmpfs", "", path) if is_folder else Step("ro-bind", os.devnull, path)
            )
        for mount in view.mounts:
            steps.append(Step("bind" if mount.writable else "ro-bind", mount.source, mount.place))
        return sorted(steps, key=lambda step: step.place.count("/"))

    def _is_not_yet_shown(self, path: str) -> bool:
        return not any(inside(path, shown) for shown in self._in_etc)

    def _allow_user_packages(self, venv: str) -> Iterator[Step]:
        """Pip cannot write to a shown venv. With this setting, it uses the private home."""
        try:
            with open(f"{venv}/pyvenv.cfg", "rb") as file:
                settings = file.read()
        except OSError:
            return
        copy = f"{self._scratch}/{digest_of(settings)}.cfg"
        if not lexists(copy):
            opened = re.sub(rb"(?m)^(include-system-site-packages\s*=).*", rb"\1 true", settings)
            write_atomically(copy, opened)
        yield Step("ro-bind", copy, f"{venv}/pyvenv.cfg")
