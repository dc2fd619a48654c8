"""Undoing what an agent did to the test runner, before its work is run for grading."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from fairtrial.model import Paths
from fairtrial.sandbox.policy import View
from fairtrial.sandbox.tools import inside
from fairtrial.workspace.export import link_destination
from fairtrial.workspace.tree import (
    WORKSPACE,
    Changes,
    Delta,
    Entry,
    Tree,
    with_ancestors,
    within,
)

_MODULE = rb"(?:\.py[cw]?|(?:\.[\w-]+)?\.so)"
_RUNNERS = rb"(?:pytest|_pytest|py|pluggy|iniconfig|unittest|doctest|nose2)"
# Python looks for modules in the working folder and in the user's own packages before the system's.
_IMPORT_ROOT = rb"(?:workspace|home/\.local/lib/[^/]+/site-packages)"
_ANYWHERE = (
    (rb"(?:^|/)(?:site|user)customize(?:" + _MODULE + rb"$|/|$)", "Python runs it at start-up"),
    (
        rb"^" + _IMPORT_ROOT + rb"/" + _RUNNERS + rb"(?:" + _MODULE + rb"$|/)",
        "it shadows the runner",
    ),
    (rb"^home/\.(?:profile|bash_profile|bash_login|bashrc|zshenv)$", "shells run it at start-up"),
    (rb"^home/\.(?:bunfig\.toml|npmrc|mavenrc|config/uv/uv\.toml)$", "graders' tools obey it"),
    (rb"^home/\.(?:gitconfig|config/git|node_modules|npm/_npx|bun/install/cache)(?:/|$)", ""),
)
_OUTSIDE_PACKAGES = (
    (rb"/conftest" + _MODULE + rb"$", "pytest loads it"),
    (
        rb"/(?:pytest|_pytest|unittest)(?:" + _MODULE + rb"|/__(?:init|main)__\.pyc?)$",
        "it shadows the runner",
    ),
    (
        rb"/(?:\.?pytest\.(?:ini|toml)|\.mocharc\.\w+|(?:jest|vitest)\.config\.\w+)$",
        "it sets up the runner",
    ),
    (rb"/__pycache__/[^/]+\.pyc$", ""),
)
_IN_PACKAGES = rb"/(?:site-packages|dist-packages|node_modules)/"
_SHARED_SETTINGS = (b"/pyproject.toml", b"/setup.cfg", b"/tox.ini")
_PYTEST_SECTION = (
    rb"(?m)^\[(?:tool[.:])?pytest\b[^\n]*\n?(?:(?!\[[\w\[\"])[^\n]*\n|(?!\[)[^\n]+\Z)*"
)
_LARGEST_SETTINGS = 1 << 20
_MOST_NAMED = 10


class Guard:
    """Compares a workspace before and after the agent. `seen` is what the agent could see."""

    def __init__(self, start: Tree, end: Tree, paths: Paths, seen: View) -> None:
        self._start, self._end, self._paths, self._seen = start, end, paths, seen
        self._changes: Changes = {}
        self._reasons: dict[bytes, str] = {}

    def protected(self, globs: Sequence[str] | None, named: Mapping[bytes, str]) -> Tree:
        """The agent's work, less its changes to `named` and to the `globs` or test runners."""
        start, end = self._start, self._end
        changed = [path for path in sorted(start.apart_from(end)) if self._differs(path)]
        for path in changed:
            entry = end.get(path)
            if entry and entry.kind == "link" and self.leads_astray(path, entry.target):
                self._reasons[path] = "it links out of the workspace"
            elif path in named:
                self._reasons[path] = named[path]
            elif globs is not None:
                if any(_matches(path, glob) for glob in globs):
                    self._reasons[path] = "the task protects it"
            elif path.endswith(_SHARED_SETTINGS) and not re.search(_IN_PACKAGES, path):
                self._restore_settings(path)
            elif (reason := self._tampering(path, entry)) is not None:
                self._reasons[path] = reason
        restored = {path for path in self._reasons if path not in self._changes}
        self._changes |= {path: start.get(path) for path in restored}
        for folder in with_ancestors({path for path in restored if start.get(path)}) - restored:
            if (now := end.get(folder)) is None or now.kind != "folder":
                self._changes[folder] = start.get(folder)
        return end.plus(Delta(os.urandom(8).hex(), self._changes))

    def flags(self) -> Iterator[str]:
        named = [(path, reason) for path, reason in self._reasons.items() if reason]
        for path, reason in named[:_MOST_NAMED]:
            name = re.sub(rb"^home/", b"~/", path).removeprefix(WORKSPACE + b"/")
            yield f"put back {name.decode(errors='replace')} for grading: {reason}"
        if len(named) > _MOST_NAMED:
            yield f"put back {len(named) - _MOST_NAMED} more paths for grading"

    def leads_astray(self, path: bytes, target: bytes) -> bool:
        """Whether a link could reach something that only graders see."""
        paths = self._paths
        top, _, rest = os.fsdecode(path).partition("/")
        found = link_destination(os.fsencode(f"{getattr(paths, top)}/{rest}"), target)
        if found is None:
            return True
        destination = os.fsdecode(found)
        own = inside(destination, paths.workspace) or inside(destination, paths.home)
        return not (own or destination == os.devnull or self._seen.shows(destination))

    def _differs(self, path: bytes) -> bool:
        old, new = self._start.get(path), self._end.get(path)
        if old and new:
            return (old.kind, old.digest or old.target) != (new.kind, new.digest or new.target)
        return old is not new

    def _tampering(self, path: bytes, entry: Entry | None) -> str | None:
        """Why a change is put back; an empty reason for one that is not worth a flag."""
        in_packages = re.search(_IN_PACKAGES, path)
        for pattern, reason in _ANYWHERE if in_packages else _ANYWHERE + _OUTSIDE_PACKAGES:
            if re.search(pattern, path):
                return reason
        # A `.pth` file of plain paths is an editable install, and one elsewhere is a saved model.
        if path.endswith(b"-packages", 0, path.rfind(b"/")) and path.endswith(b".pth"):
            if self._holds(path, entry, rb"(?m)^\W*import[ \t]"):
                return "Python runs it at start-up"
        elif path.endswith(b"-info/entry_points.txt") and self._holds(path, entry, rb"pytest11"):
            return "it adds a pytest plugin"
        return None

    def _holds(self, path: bytes, entry: Entry | None, pattern: bytes) -> bool:
        if entry is None:
            return False
        if entry.kind != "file" or entry.size > _LARGEST_SETTINGS:
            return True
        return bool(re.search(pattern, (self._end.read(path) or b"").replace(b"\r", b"\n")))

    def _restore_settings(self, path: bytes) -> None:
        """Put back only pytest's part of a file that also says how to build the agent's work."""
        entry = self._end.get(path)
        old = self._start.read(path, _LARGEST_SETTINGS) or b""
        wanted = _pytest_settings(path, old)
        if entry and (entry.kind != "file" or entry.size > _LARGEST_SETTINGS):
            self._reasons[path] = "it sets up the runner"
        elif _pytest_settings(path, new := self._end.read(path) or b"") != wanted:
            self._reasons[path] = "it sets up the runner"
            merged = b"\n".join(
                [re.sub(_PYTEST_SECTION, b"", new), *re.findall(_PYTEST_SECTION, old)]
            )
            if entry and _pytest_settings(path, merged) == wanted:
                digest = self._end.blobs.add(merged)
                self._changes[path] = Entry("file", entry.mode, entry.mtime_ns, len(merged), digest)


def _pytest_settings(path: bytes, content: bytes) -> object:
    """What pytest would take from a file. One that cannot be read equals only itself."""
    import configparser
    import tomllib

    try:
        if path.endswith(b".toml"):
            return tomllib.loads(content.decode()).get("tool", {}).get("pytest") or {}
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(content.decode())
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return content
    return {name: dict(parser[name]) for name in parser.sections() if "pytest" in name}


def _matches(path: bytes, glob: str) -> bool:
    """As in `.gitignore`: a name matches at any depth, and a folder covers all that it holds."""
    if not within(path, WORKSPACE):
        return False
    parts, glob = os.fsdecode(path).split("/")[1:], glob.rstrip("/").removeprefix("**/")
    if "/" not in glob:
        return any(fnmatchcase(part, glob) for part in parts)
    prefixes = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
    globs = {glob.lstrip("/"), glob.lstrip("/").replace("/**/", "/")}
    return any(fnmatchcase(prefix, each) for prefix in prefixes for each in globs)
