"""Finding what the programs on PATH need in order to run, and nothing around it."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from os.path import basename, dirname, exists, isdir

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store", "/snap")
_SYSTEM_PREFIXES = tuple(f"{folder}/" for folder in SYSTEM)

INSTALL_VARIABLES = ("JAVA_HOME", "GOROOT", "RUSTUP_HOME", "DOTNET_ROOT", "M2_HOME")
CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
)
_GENERAL = ("/opt", "/srv", "/mnt", "/media", "/var/lib", "/var/tmp", "/tmp", "/run", "/etc")
_GENERAL_AT_HOME = (".local/share", ".local/state", ".config", ".cache", "Documents", "Downloads")
_SIGNS_OF_AN_INSTALL = ("lib", "libexec", "conda-meta")


def inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies in it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def search_path(environ: Mapping[str, str]) -> list[str]:
    """The folders on PATH. A relative one would mean the agent's own files, and is dropped."""
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    return list(dict.fromkeys(os.path.normpath(f) for f in folders if f.startswith("/")))


def which(program: str, environ: Mapping[str, str]) -> str | None:
    paths = [program] if "/" in program else [f"{at}/{program}" for at in search_path(environ)]
    return next((p for p in paths if os.path.isfile(p) and os.access(p, os.X_OK)), None)


class Tools:
    """The paths that make up the tools. They may still hold links."""

    def __init__(self, environ: Mapping[str, str], personal: Collection[str]) -> None:
        """`personal` folders, such as home and the project, are never taken for an install."""
        self._environ = environ
        self._home = os.path.realpath(environ.get("HOME") or os.path.expanduser("~"))
        at_home = (f"{self._home}/{name}" for name in _GENERAL_AT_HOME)
        self._general = (*_GENERAL, *at_home, *personal)

    def on_path(self) -> list[str]:
        found = []
        for folder in dict.fromkeys(map(os.path.realpath, search_path(self._environ))):
            found += self._install_around(folder)
            for program in _programs_linked_from(folder):
                found += self.program(program)
        found += [folder for folder in search_path(self._environ) if not self._is_general(folder)]
        for name in (*INSTALL_VARIABLES, *CERTIFICATE_VARIABLES):
            if (path := self._environ.get(name, "")).startswith("/") and not self._is_general(path):
                found.append(path)
        if any(folder.endswith("/.cargo/bin") for folder in found):
            found.append(f"{self._home}/.rustup")
        return list(dict.fromkeys(found))

    def program(self, path: str) -> list[str]:
        """A program's file, and the install that it belongs to."""
        real = os.path.realpath(path)
        folder = dirname(real)
        if basename(folder) in ("bin", "sbin") or "/node_modules/" in real:
            return [path, *self._install_around(folder)]
        unpacked = any(inside(folder, at) for at in ("/opt", f"{self._home}/.local/share"))
        return [path, folder] if unpacked and not self._is_general(folder) else [path]

    def _install_around(self, folder: str) -> list[str]:
        if _is_system(folder) or self._is_general(folder) or not isdir(folder):
            return []
        if "/node_modules/" in f"{folder}/":
            return [f"{folder}/".partition("/node_modules/")[0] + "/node_modules"]
        parent, name = dirname(folder), basename(folder)
        if self._is_general(parent):
            return [folder]
        if exists(f"{parent}/pyvenv.cfg"):
            return [parent, *self._base_interpreter(parent)]
        is_install = name in ("bin", "sbin", "condabin") and any(
            isdir(f"{parent}/{sign}") for sign in _SIGNS_OF_AN_INSTALL
        )
        return [parent if is_install or name == "shims" else folder]

    def _base_interpreter(self, venv: str) -> list[str]:
        with open(f"{venv}/pyvenv.cfg", errors="replace") as lines:
            settings = {k.strip(): v.strip() for k, _, v in (x.partition("=") for x in lines)}
        home = settings.get("home", "")
        if not home.startswith("/") or self._is_general(home) or inside(home, venv):
            return []
        return [home, *self._install_around(os.path.realpath(home))]

    def _is_general(self, folder: str) -> bool:
        real = os.path.realpath(folder)
        return any(inside(general, real) for general in self._general)


def _is_system(path: str) -> bool:
    return path.startswith(_SYSTEM_PREFIXES)


def _programs_linked_from(folder: str) -> Iterator[str]:
    """The links in a folder that lead out of it, and out of the system."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and "/" in (target := os.readlink(entry.path)):
                if target.startswith("/etc/alternatives/") and os.path.islink(target):
                    target = os.readlink(target)
                target = os.path.normpath(os.path.join(folder, target))
                if not _is_system(target) and os.path.isfile(target):
                    yield from (entry.path, target)
