"""Turning a layout's steps into a container's mounts."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterator
from os.path import dirname, isdir, lexists
from pathlib import Path

from fairtrial.sandbox.layout import Step
from fairtrial.sandbox.tools import inside
from fairtrial.store.blobs import digest_of


class Mounting:
    """`steps` come in order, each after those that it lies in."""

    def __init__(self, steps: list[Step], scratch: str) -> None:
        self.options: list[str] = []
        self.links: list[Step] = []
        """Those that lie in no mount, and so go into the container's own file system."""
        self._masks = f"{scratch}/masks/{digest_of(os.fsencode(ascii(steps)))[:16]}"
        self._mounted: dict[str, Step] = {}
        for step in _with_mounts_below(steps):
            self._take(step)
        for step in self._mounted.values():
            self.options += ("--mount", _describe(step))

    def _take(self, step: Step) -> None:
        if step.kind == "tmpfs":
            # Podman fills a real tmpfs with a copy of what it covers.
            empty = f"{self._masks}/{digest_of(os.fsencode(step.place))[:16]}"
            os.makedirs(empty, exist_ok=True)
            step = Step("tmpfs", empty, step.place)
        outer = self._around(dirname(step.place))
        behind = outer.source + step.place.removeprefix(outer.place) if outer else ""
        if outer and (outer.kind == "tmpfs" or outer.place == "/etc"):
            _create(behind, step)  # A runtime cannot make a mount point in a read-only mount.
        if step.kind != "symlink":
            self._mounted[step.place] = step
        elif not outer:
            self.links.append(step)
        elif outer.kind == "bind":
            _create(behind, step)  # The engine has cleared the way in the lent folder.

    def _around(self, path: str) -> Step | None:
        return next(filter(None, map(self._mounted.get, _upwards(path))), None)


def whole_host() -> list[Step]:
    """All that a trusted step sees. The runtime puts files of its own in `/run`."""
    entries = [e for e in os.scandir("/") if e.name not in ("proc", "sys", "dev", "run", "trial")]
    entries += (e for e in os.scandir("/run") if e.name not in (".containerenv", "secrets"))
    return [
        Step("symlink", os.readlink(e), e.path) if e.is_symlink() else Step("bind", e.path, e.path)
        for e in entries
    ]


def _with_mounts_below(steps: list[Step]) -> list[Step]:
    """A runtime leaves the file systems below a read-only mount writable, unless each is named."""
    places = {step.place: step for step in steps}
    with open("/proc/self/mountinfo", "rb") as table:
        points = {os.fsdecode(_unescape(line.split()[4])) for line in table}
    more = []
    for step in (step for step in steps if step.kind == "ro-bind"):
        for point in (at for at in points if inside(at, step.source) and lexists(at)):
            place = step.place + point.removeprefix(step.source)
            if place not in places and next(filter(None, map(places.get, _upwards(place)))) is step:
                more.append(Step("ro-bind", point, place))
    return sorted(steps + more, key=lambda step: step.place.count("/"))


def _unescape(field: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field)


def _upwards(path: str) -> Iterator[str]:
    while path != "/":
        yield path
        path = dirname(path)


def _create(path: str, step: Step) -> None:
    os.makedirs(dirname(path), exist_ok=True)
    if lexists(path):
        return
    if step.kind == "symlink":
        os.symlink(step.source, path)
    elif isdir(step.source):
        os.makedirs(path, exist_ok=True)
    else:
        Path(path).touch()


def _describe(step: Step) -> str:
    """Both runtimes read this as a row of CSV, so any path can be quoted."""
    fields = ["type=bind", f"source={step.source}", f"target={step.place}"]
    row = io.StringIO()
    csv.writer(row).writerow(fields if step.kind == "bind" else [*fields, "readonly"])
    return row.getvalue().removesuffix("\r\n")
