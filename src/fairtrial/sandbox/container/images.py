"""Pulling and building images, once in a run."""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct

from fairtrial.model import HarnessError, Image
from fairtrial.sandbox.container.runtime import Runtime
from fairtrial.store.blobs import digest_of

_EMPTY = "localhost/fairtrial-empty"
_EMPTY_TAR = bytes(10240)


class Ready(Struct, frozen=True):
    id: str
    workdir: str


class Images:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known: dict[object, Ready | str] = {}
        """For one that failed, the reason."""
        self._locks: dict[object, threading.Lock] = {}

    def get(self, image: Image | None) -> Ready:
        """With no image, an empty one, on which the host's system can be mounted."""
        key = image and (image.name, image.context)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._known:
                try:
                    self._known[key] = self._make(image)
                except HarnessError as error:
                    self._known[key] = f"image {image.name if image else _EMPTY}: {error}"
        if isinstance(known := self._known[key], str):
            raise HarnessError(known)
        return known

    def _make(self, image: Image | None) -> Ready:
        if image is None:
            return self._present(_EMPTY, self._import_empty)
        if image.context:
            return self._inspect(self._build(image, image.context))
        pull = ("pull", "--quiet", "--", image.name)
        return self._present(
            image.name, lambda: self._runtime.fetch(*pull, timeout=image.build_timeout)
        )

    def _present(self, name: str, get: Callable[[], None]) -> Ready:
        with suppress(HarnessError):
            return self._inspect(name)
        get()
        return self._inspect(name)

    def _import_empty(self) -> None:
        with tempfile.TemporaryFile() as archive:
            os.pwrite(archive.fileno(), _EMPTY_TAR, 0)
            self._runtime("import", "-", _EMPTY, stdin=archive)

    def _build(self, image: Image, context: str) -> str:
        """The runtime's own cache makes this quick when nothing has changed."""
        tag = f"localhost/fairtrial-task:{digest_of(os.fsencode(context))[:16]}"
        with tempfile.NamedTemporaryFile("w") as own:
            if not os.path.isfile(dockerfile := f"{context}/Dockerfile"):
                workdir = image.machine and image.machine.workdir
                print(f"FROM {image.name}\nCOPY . {workdir or '.'}", file=own, flush=True)
                dockerfile = own.name
            options = ("--force-rm", "--tag", tag, "--file", dockerfile)
            self._runtime.fetch("build", *options, context, timeout=image.build_timeout)
        return tag

    def _inspect(self, name: str) -> Ready:
        found = msgspec.json.decode(self._runtime("image", "inspect", "--", name))[0]
        return Ready(found["Id"], (found.get("Config") or {}).get("WorkingDir") or "/")
