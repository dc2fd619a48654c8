"""The run's Python environment, its frozen versions and its pins.

It starts with no download: the scientific libraries are borrowed from the harness through links.
The agent can write to it, so the harness never runs or imports any of it outside a sandbox.
"""

from __future__ import annotations

import os
import re
import sys
import venv
from functools import cache
from importlib import import_module, metadata
from importlib.util import cache_from_source, find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from fairtrial.formats import Findings, read_yaml
from fairtrial.ml.baseline.agent import PACKAGES
from fairtrial.ml.folders import building, copy, link, link_tree, walk
from fairtrial.model import Access, Command, InputError, Mount, Problem
from fairtrial.sandbox.stage import Stage
from fairtrial.store import remove

WEIGHTS = "weights"

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_SITE = f"lib/python{_PYTHON}/site-packages"
_BORROWED = "borrowed"
_LENDER = "borrowed/lender.txt"
_INSTALLED = re.compile(r"([A-Za-z0-9][\w.]*)-([\w.!+]+)\.dist-info")
_CONDA_PACKAGE = re.compile(r"(\w[\w.-]*)-([\w.!+]+)-[\w.+]+\.json")
_WARM = ("ensemble", "svm", "linear_model", "neural_network", "gaussian_process", "decomposition")


def access(folder: Path, *, writable: bool = False) -> Access:
    """What puts a sealed command in this environment."""
    prefix = "CONDA_PREFIX" if (folder / "conda-meta").exists() else "VIRTUAL_ENV"
    variables = {
        prefix: str(folder),
        "UV_PYTHON": f"{folder}/bin/python",
        "UV_LINK_MODE": "copy",
        "UV_COMPILE_BYTECODE": "1",
        "UV_NATIVE_TLS": "1",
        "MAMBA_ROOT_PREFIX": "~/.cache/micromamba",
        "PYTHONNOUSERSITE": "1",
        "HF_HOME": f"{folder}/{WEIGHTS}/huggingface",
        "TORCH_HOME": f"{folder}/{WEIGHTS}/torch",
    }
    libraries = sorted({str(each.locate_file("")) for each in _lent().values()})
    return Access(
        reads=(sys.base_prefix, find_uv_bin(), *libraries),
        mounts=(Mount(str(folder), writable=writable),),
        env=variables,
        path=(f"{folder}/bin",),
    )


def create(folder: Path, stage: Stage, conda: list[str] | None = None) -> None:
    """A virtual environment, or with a list of packages a conda one."""
    remove(folder)
    if conda is None:
        venv.EnvBuilder(symlinks=True).create(folder)
        with open(folder / "pyvenv.cfg", "a") as settings:
            settings.write("relocatable = true\n")
    else:
        # Micromamba will not make an environment in a folder that exists, as a mount point must.
        (folder / "conda-meta").mkdir(parents=True)
        (folder / "conda-meta/history").touch()
        wanted = conda or [f"python={_PYTHON}"]
        argv = ("micromamba", "install", "-y", "-p", str(folder), "-c", "conda-forge", *wanted)
        _install(stage, folder, argv)
    _borrow(folder)


def is_usable(folder: Path) -> bool:
    """Whether the Python and the libraries that it borrows are still those of this harness."""
    lender = folder / _LENDER
    return _is_plain(lender) and lender.read_bytes() == _lender()


def rebuild(folder: Path, pins_file: Path, stage: Stage) -> None:
    """Make an environment again from its pins. Pretrained weights in it are kept."""
    found, pins = Findings(), read_yaml(pins_file)
    entries = found.items(pins if isinstance(pins, dict) else {}, "dependencies")
    conda = [entry for entry in entries if isinstance(entry, str)]
    wanted = {pin for each in entries if isinstance(each, dict) for pin in found.texts(each, "pip")}
    found.raise_problems()
    with building(folder) as draft:
        is_conda = conda not in ([], [f"python={_PYTHON}", "pip"])
        create(draft, stage, conda if is_conda else None)
        if missing := sorted(wanted - set(_pip_pins(draft))):
            _install(stage, draft, ("uv", "pip", "install", "--no-deps", "--", *missing))
        if _names(folder, WEIGHTS):
            link_tree(folder / WEIGHTS, draft / WEIGHTS)


def pins(folder: Path) -> str:
    """`environment.yml`, from the names of the files that installers leave."""
    found = filter(None, map(_CONDA_PACKAGE.fullmatch, _names(folder, "conda-meta")))
    conda = [f"{each[1]}={each[2]}" for each in found] or [f"python={_PYTHON}", "pip"]
    lines = ["name: fairtrial-ml", "channels:", "  - conda-forge", "dependencies:"]
    lines += [*(f"  - {pin}" for pin in conda), "  - pip:"]
    return "\n".join([*lines, *(f"      - {pin}" for pin in _pip_pins(folder)), ""])


def freeze(live: Path, versions: Path) -> int:
    """Keep the environment as it stands. Files that the last version has too are shared."""
    latest = max((int(path.name) for path in versions.glob("[0-9]*")), default=-1)
    previous = versions / str(latest)
    before, now = _listing(previous) if latest >= 0 else {}, _listing(live)
    if before == now:
        return latest
    with building(versions / str(latest + 1)) as draft:
        _write(now, live, draft, before, previous)
    return latest + 1


def thaw(frozen: Path, live: Path) -> None:
    """Put the agent's environment back to a frozen version, with files of its own."""
    wanted = _listing(frozen)
    try:
        if wanted == _listing(live):
            return
    except OSError:
        remove(live)
    with building(live) as draft:
        _write(wanted, frozen, draft, {}, frozen)


_Listing = dict[str, tuple[int, int, int] | str | None]
"""For each path: a file's size, time and mode, a link's target, or `None` for a folder."""


def _listing(folder: Path) -> _Listing:
    found: _Listing = {}
    for path, entry in walk(folder):
        if entry.is_symlink():
            found[path] = os.readlink(entry)
        elif entry.is_dir():
            found[path] = None
        elif entry.is_file():
            facts = entry.stat()
            found[path] = facts.st_size, facts.st_mtime_ns, facts.st_mode & 0o777
    return found


def _write(listing: _Listing, source: Path, target: Path, known: _Listing, shared: Path) -> None:
    for path, facts in listing.items():
        if facts is None:
            os.mkdir(f"{target}/{path}")
        elif isinstance(facts, str):
            os.symlink(facts, f"{target}/{path}")
        elif known.get(path) == facts:
            link(f"{shared}/{path}", f"{target}/{path}")
        else:
            copy(f"{source}/{path}", f"{target}/{path}")


def _install(stage: Stage, folder: Path, argv: tuple[str, ...]) -> None:
    command = Command(argv, access=access(folder, writable=True), network=True, log="install")
    outcome = stage.run(command)
    if outcome.exit_code != 0:
        message = f"{argv[0]} could not build the environment: {outcome.stderr.strip()[-1000:]}"
        raise InputError(Problem(message, fix="It needs the network, and its package registry."))


def _borrow(folder: Path) -> None:
    (folder / _BORROWED).mkdir()
    if (folder / _SITE).is_dir():
        (folder / _SITE / "borrowed.pth").write_text(f"../../../{_BORROWED}\n")
        for each in _lent().values():
            for name in {file.parts[0] for file in each.files or ()} - {"..", "__pycache__"}:
                (folder / _BORROWED / name).symlink_to(str(each.locate_file(name)))
    (folder / _LENDER).write_bytes(_lender())
    for name in ("uv", "pip"):
        remove(folder / "bin" / name)
    (folder / "bin/uv").symlink_to(find_uv_bin())
    (folder / "bin/pip").write_text('#!/bin/sh\nexec uv pip "$@"\n')
    (folder / "bin/pip").chmod(0o755)
    # Sandboxes cannot cache bytecode for what they borrow, and would compile it at every start.
    spec = find_spec("sklearn")
    if spec and spec.origin and not os.path.exists(cache_from_source(spec.origin)):
        for name in _WARM:
            import_module(f"sklearn.{name}")


@cache
def _lent() -> dict[str, metadata.Distribution]:
    """The harness's scientific libraries, and all that they need."""
    found: dict[str, metadata.Distribution] = {}
    pending = list(PACKAGES)
    while pending:
        name = canonicalize_name(pending.pop())
        if name not in found:
            found[name] = metadata.distribution(name)
            needs = map(Requirement, found[name].requires or ())
            pending += (n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""}))
    return dict(sorted(found.items()))


@cache
def _lender() -> bytes:
    lines = (f"{name} {each.version} {each.locate_file('')}" for name, each in _lent().items())
    return os.fsencode("\n".join([os.path.realpath(sys.executable), *lines, ""]))


def _pip_pins(folder: Path) -> list[str]:
    versions = {}
    for place in (_BORROWED, _SITE):
        for found in filter(None, map(_INSTALLED.fullmatch, _names(folder, place))):
            name, installer = canonicalize_name(found[1]), folder / place / found[0] / "INSTALLER"
            versions[name] = found[2]
            if place == _SITE and _is_plain(installer) and installer.read_bytes()[:5] == b"conda":
                del versions[name]
    return [f"{name}=={version}" for name, version in sorted(versions.items())]


def _names(folder: Path, below: str) -> list[str]:
    """The agent could have put a link there, to have the harness list a hidden folder."""
    path = folder.resolve() / below
    return sorted(os.listdir(path)) if path.resolve() == path and path.is_dir() else []


def _is_plain(file: Path) -> bool:
    return not file.is_symlink() and file.is_file() and file.stat().st_size < 100_000
