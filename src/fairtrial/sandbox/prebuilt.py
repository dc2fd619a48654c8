"""A view that is mounted once, so that each sandbox takes it whole with a single mount.

Mounting is most of what a sandbox costs. All that is shared this way is read-only.
"""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence

from fairtrial.model import HarnessError, Paths
from fairtrial.sandbox.mounts import Option, in_order, own_mounts
from fairtrial.sandbox.policy import View
from fairtrial.sandbox.tools import inside


def can_be_prebuilt(view: View, paths: Paths) -> bool:
    """Masks and mounts must follow changes on the host, and nothing may lie in a lent folder."""
    own = (paths.workspace, paths.home, paths.tmp)
    nested = any(inside(place, folder) for place, _ in view.places() for folder in own)
    return paths == Paths() and not (view.masked or view.mounts or nested)


class Prebuilt:
    """A mount namespace that is the host's, with a view at `root`."""

    def __init__(self, start: Sequence[str], root: str, view: Sequence[Option]) -> None:
        """`start` runs bubblewrap on the network whose sandboxes will use it."""
        os.makedirs(root, exist_ok=True)
        self._root = root
        steps = [*view, *(("--dir", option[-1]) for option in own_mounts("", Paths()))]
        options = ["--dev-bind", "/", "/", "--tmpfs", root, *in_order(steps, under=root)]
        with subprocess.Popen(
            [*start, *options, "/bin/sh", "-c", "echo $$; read -r _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={},
            start_new_session=True,
        ) as holder:
            assert holder.stdout
            said = holder.stdout.readline().decode(errors="replace").strip()
            if not said.isdigit():
                raise HarnessError(said)
            self._namespace = os.open(f"/proc/{said}/ns/mnt", os.O_RDONLY)
        self.enter = f"--mount=/proc/{os.getpid()}/fd/{self._namespace}"
        """The argument that makes `nsenter` join it."""

    def options(self, folder: str) -> list[str]:
        return ["--dev-bind", self._root, "/", *in_order(own_mounts(folder, Paths()))]

    def close(self) -> None:
        os.close(self._namespace)
