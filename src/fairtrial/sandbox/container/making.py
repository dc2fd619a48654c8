"""From a `Launch` to a container that is ready to start."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import ExitStack
from pathlib import Path

from fairtrial.model import HarnessError
from fairtrial.sandbox.container.guests import LAUNCHERS, OURS, is_system
from fairtrial.sandbox.container.images import Images
from fairtrial.sandbox.container.machine import Changes
from fairtrial.sandbox.container.mounting import Mounting, whole_host
from fairtrial.sandbox.container.parcel import parcel_for
from fairtrial.sandbox.container.runtime import Runtime
from fairtrial.sandbox.layout import Layout, Step, gpu_devices, lent_folder, masks_of
from fairtrial.sandbox.opening import opening
from fairtrial.sandbox.protocol import Launch

_SCRIPT, _INPUT = f"{OURS}/start", f"{OURS}/input"
# Both runtimes would pass on the host's proxy settings, with any login in them.
_PROXIES = [f"{scheme}_proxy" for scheme in ("http", "https", "ftp", "all", "no")]
_PROXIES += [name.upper() for name in _PROXIES]
_ALWAYS = (
    *("--log-driver=none", "--no-healthcheck", "--security-opt=label=disable", "--shm-size=1g"),
    *("--entrypoint=/bin/sh", *(f"--env={name}=" for name in _PROXIES)),
)
_PODMAN = ("--image-volume=ignore", "--systemd=false", "--no-hosts", "--hostname=trial")
# Docker copies nothing into a read-only container. There, what is not mounted belongs to root.
_PODMAN_WITH_NO_IMAGE = ("--read-only", "--read-only-tmpfs=false")
_NO_PRIVILEGE = ("--cap-drop=ALL", "--security-opt=no-new-privileges")
_LESS_PRIVILEGE = ("--cap-drop=NET_RAW", "--cap-drop=MKNOD")
"""On a machine, root keeps what it takes to install packages."""


class Maker:
    def __init__(self, runtime: Runtime, scratch: str) -> None:
        self._runtime, self._scratch = runtime, scratch
        self._images = Images(runtime)
        self._layout = Layout(scratch, *runtime.owner)
        for mount_point in ("hostname", "resolv.conf"):
            Path(self._layout.etc, mount_point).touch()
        Path(self._layout.etc, "mtab").symlink_to("/proc/mounts")

    def make(self, launch: Launch, stack: ExitStack, *options: str) -> tuple[str, Changes | None]:
        """The container, which `stack` removes, and what looks after it if it is a machine."""
        image = launch.view.image if launch.view else None
        ready = self._images.get(image)
        changes = Changes(launch, image.machine, ready.workdir) if image and image.machine else None
        mounting = Mounting(self._steps(launch), self._scratch)
        options += (*_ALWAYS, *self._options(launch), *mounting.options)
        container = self._runtime.create(*options, ready.id, _SCRIPT)
        stack.callback(self._runtime.remove, container)
        with parcel_for(self._runtime, container, self._scratch) as parcel:
            if changes:
                changes.pack(parcel)
            for link in mounting.links:
                parcel.link(link.place, link.source)
            parcel.folder(OURS, 0o755)
            parcel.file(_SCRIPT, _script(launch, changes.script() if changes else ""))
            if launch.stdin is not None:
                parcel.file(_INPUT, os.pread(launch.stdin, os.fstat(launch.stdin).st_size, 0))
        return container, changes

    def _steps(self, launch: Launch) -> list[Step]:
        view, lent, etc = launch.view, lent_folder(launch.folder, launch.paths), self._layout.etc
        if view is None:
            return whole_host() + lent
        if view.image is None:
            return self._layout.steps(view, masks_of(view), [Step("ro-bind", etc, "/etc"), *lent])
        own = [Step("ro-bind", f"{etc}/hosts", "/etc/hosts"), *lent]
        return [
            step
            for step in self._layout.steps(view, masks_of(view), own)
            if not (step.kind == "bind" and view.image.machine)
            and not (step.kind == "symlink" and is_system(step.place))
        ]

    def _options(self, launch: Launch) -> list[str]:
        view, runtime = launch.view, self._runtime
        image = view.image if view else None
        options: list[str] = []
        if runtime.is_podman:
            options += (*_PODMAN, *(() if image else _PODMAN_WITH_NO_IMAGE))
        if launch.stdin is None:
            options += ["--interactive", "--tty"] if os.isatty(0) else ["--interactive"]
        if image and image.machine:
            options += (*_LESS_PRIVILEGE, *([f"--user={image.user}"] if image.user else []))
        else:
            options += ("--user={}:{}".format(*runtime.owner), *(_NO_PRIVILEGE if view else ()))
        if view:
            options += runtime.limits(view.limits)
            options += (f"--device={path}" for path in (gpu_devices() if view.gpu else ()))
        return options


def _script(launch: Launch, first: str) -> bytes:
    """In a file, the variables and arguments stay off command lines and out of `inspect`."""
    # Claude Code refuses to work unattended as root unless it is told that it is in a sandbox.
    env = {"IS_SANDBOX": "1", **launch.env}
    names = [name for name in env if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]
    has_image = launch.view and launch.view.image
    lines = [
        f"unset {' '.join(_PROXIES)}",
        first,
        *(f"export {name}={shlex.quote(env[name])}" for name in names),
        f'PATH={LAUNCHERS}:"$PATH"' if has_image else "",
        f"set -- {shlex.join(launch.argv)}",
        opening(launch),
        # This shell stays as the first process, which ignores signals and adopts orphans.
        f'(exec "$@") {"" if launch.stdin is None else f"<{_INPUT}"}',
        "exit $?\n",
    ]
    if "\0" in (script := "\n".join(lines)):
        raise HarnessError("an argument or a variable holds a NUL byte")
    return os.fsencode(script)
