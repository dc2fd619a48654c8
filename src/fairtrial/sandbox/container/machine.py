"""An image as a trial's whole machine, which lasts from one container to the next.

What was changed in it is kept as two files in the lent folder, beside the workspace. They are
stored with the trial's delta, so the runtime holds nothing that `regrade` or `resume` needs.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tarfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import translate
from os.path import basename, dirname
from pathlib import Path

from fairtrial.model import HarnessError, Machine
from fairtrial.sandbox.container.guests import OURS
from fairtrial.sandbox.container.parcel import Parcel
from fairtrial.sandbox.container.runtime import Runtime
from fairtrial.sandbox.protocol import Launch
from fairtrial.sandbox.tools import inside
from fairtrial.store import remove

LARGEST_MB = 20_000
"""Of changes to a machine, unless the task or the run has a limit on disk."""
_LONGEST_PATH, _BATCH = 1000, 100
_RUNTIMES_OWN = (
    *("/dev", "/proc", "/sys", "/.dockerenv", "/run/.containerenv", "/run/secrets"),
    *("/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/mtab"),
)


class TooLarge(Exception):
    """The changes are over the limit, and were not saved."""


class Changes:
    def __init__(self, launch: Launch, machine: Machine, workdir: str) -> None:
        assert launch.view
        self._launch, self._machine, self._view = launch, machine, launch.view
        self._workdir = machine.workdir or workdir
        self._saved = Path(launch.folder, "machine.tar")
        self._removed = Path(launch.folder, "machine.removed")
        self._control = f"{launch.folder}/tmp/{basename(launch.paths.control)}"
        self._copied = [mount for mount in self._view.mounts if mount.writable]
        shown = {place for place, _ in self._view.places()} - {m.place for m in self._copied}
        self._passing = {
            *(OURS, "/trial", launch.paths.control, *_RUNTIMES_OWN, *machine.outputs, *shown)
        }
        """Places that are new for each command."""
        made = (*machine.folders, self._workdir)
        self._ours = {*made, *(at for place in (*self._passing, *made) for at in _above(place))}
        """Folders that the harness makes or writes in. They have to stay folders."""
        self._limit = (self._view.limits.disk_mb or LARGEST_MB) << 20
        globs = (form for glob in machine.protected for form in (glob, f"{glob}/*"))
        self._protected = re.compile("|".join(map(translate, globs)) or "(?!)")
        self._above_protected = {at for glob in machine.protected for at in _above(glob)}
        self._put_back: set[str] = set()

    def pack(self, parcel: Parcel) -> None:
        """Later members win, so nothing that an agent left stands in for what is added here."""
        machine, paths = self._machine, self._launch.paths
        if self._saved.exists():
            with tarfile.open(self._saved) as saved:
                for entry in saved:
                    if self._is_restored(_path(entry.name), entry.isdir()) and (
                        not entry.islnk() or self._is_restored(_path(entry.linkname))
                    ):
                        parcel.forward(entry, saved.extractfile(entry) if entry.isreg() else None)
        for folder in (paths.home, paths.control, *machine.folders, *machine.outputs):
            parcel.folder(folder)
        parcel.link(paths.workspace, self._workdir)
        if os.path.isdir(self._control) and not os.path.islink(self._control):
            parcel.copy(self._control, paths.control, follow_links=False)
        for mount in self._copied:
            parcel.copy(mount.source, mount.place, follow_links=True)

    def script(self) -> str:
        """Shell lines for what an archive cannot say, such as that a file was removed."""
        removed = self._removed.read_bytes().split(b"\0") if self._removed.exists() else []
        paths = [p for p in map(os.fsdecode, removed) if p and self._is_restored(p)]
        batches = (paths[at : at + _BATCH] for at in range(0, len(paths), _BATCH))
        lines = [f"rm -rf -- {shlex.join(batch)}" for batch in batches]
        if self._machine.workdir:
            lines.append(f"mkdir -p {shlex.quote(self._workdir)}")
        return "".join(f"{line} || exit\n" for line in lines)

    def collect(self, runtime: Runtime, container: str) -> None:
        """Take what is wanted out of a container whose processes are dead."""
        remove(self._control)
        self._copy_out(runtime, container, self._launch.paths.control, dirname(self._control))
        for folder in self._machine.outputs:
            self._copy_out(runtime, container, folder, self._control)
        if self._machine.protected:
            listed = Path(self._control, "put-back")
            remove(listed)
            listed.parent.mkdir(exist_ok=True)
            listed.write_bytes(os.fsencode("\0".join(self._put_back)))
        if self._machine.changes == "save":
            self._save(runtime, container)

    def _copy_out(self, runtime: Runtime, container: str, folder: str, into: str) -> None:
        top = f"/{basename(folder)}"
        remove(into + top)
        # A folder that the program removed leaves nothing to read.
        with suppress(HarnessError), runtime.reading("cp", f"{container}:{folder}", "-") as archive:
            for entry in self._limited(archive):
                if inside(path := _path(entry.name), top):
                    _extract(archive, entry, into + path)

    def _save(self, runtime: Runtime, container: str) -> None:
        lines = runtime("diff", container).split("\n")
        every = {_path(line[2:]): line[:1] for line in lines}
        listed = {path: kind for path, kind in every.items() if not _among(path, self._passing)}
        try:
            if listed.keys() - self._ours or self._machine.artifacts:
                self._export(runtime, container, listed)
                self._show_in_workspace()
                return
        except BaseException:
            self._forget()
            raise
        self._forget()

    def _export(self, runtime: Runtime, container: str, listed: dict[str, str]) -> None:
        """Keep the changed members of the whole file system's archive."""
        # A name with a line break in it can forge lines of `diff`, so the archive has the say.
        removed, folders = {path for path, kind in listed.items() if kind == "D"}, {"/"}

        def is_wanted(entry: tarfile.TarInfo) -> bool:
            removed.discard(path := _path(entry.name))
            if entry.isdir():
                folders.add(path)
            elif path in self._ours:
                return False
            return path in listed or "\n" in path or _among(path, self._machine.artifacts)

        with runtime.reading("export", container) as whole, tarfile.open(self._saved, "w") as saved:
            for entry in self._limited(filter(is_wanted, whole)):
                saved.addfile(entry, whole.extractfile(entry) if entry.isreg() else None)
        gone = sorted(path for path in removed - self._ours if dirname(path) in folders)
        self._removed.write_bytes(os.fsencode("\0".join(gone)))

    def _forget(self) -> None:
        self._saved.unlink(missing_ok=True)
        self._removed.unlink(missing_ok=True)

    def _show_in_workspace(self) -> None:
        """Copy the working folder's changed files there, for `checkout`, diffs and the viewer."""
        workspace = f"{self._launch.folder}/workspace"
        for name in os.listdir(workspace):
            remove(f"{workspace}/{name}")
        with tarfile.open(self._saved) as saved:
            for entry in saved:
                if inside(path := _path(entry.name), self._workdir):
                    _extract(saved, entry, f"{workspace}/{os.path.relpath(path, self._workdir)}")

    def _is_restored(self, path: str, is_folder: bool = False) -> bool:
        machine = self._machine
        if machine.changes == "artifacts" and not _among(path, machine.artifacts):
            return False
        if self._protected.match(path) or (path in self._above_protected and not is_folder):
            self._put_back.update(() if is_folder else (path,))
            return False
        return not _among(path, (*self._passing, *(mount.place for mount in self._copied)))

    def _limited(self, entries: Iterable[tarfile.TarInfo]) -> Iterator[tarfile.TarInfo]:
        size = 0
        for entry in entries:
            if (size := size + entry.size) > self._limit:
                raise TooLarge(f"stopped for writing over {self._limit >> 20} MB; see --max-disk")
            if not (entry.ischr() or entry.isblk()):
                yield entry


def _extract(archive: tarfile.TarFile, entry: tarfile.TarInfo, destination: str) -> None:
    """Only regular files come out, into a new folder, so no link can be on the way."""
    if entry.isreg() and (content := archive.extractfile(entry)):
        with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
            if len(destination) < _LONGEST_PATH:
                os.makedirs(dirname(destination), exist_ok=True)
                with open(destination, "xb") as file:
                    shutil.copyfileobj(content, file)
                os.chmod(destination, 0o755 if entry.mode & 0o100 else 0o644)


def _path(name: str) -> str:
    return os.path.normpath(f"/{name.lstrip('/')}")


def _above(path: str) -> Iterator[str]:
    while path != "/":
        yield (path := dirname(path))


def _among(path: str, places: Collection[str]) -> bool:
    return any(inside(path, place) for place in places)
