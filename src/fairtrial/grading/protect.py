"""Undoing what an agent did to the test runner, before its work is run for grading."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial

from msgspec.structs import replace

from fairtrial.grading import runners
from fairtrial.grading.given_tests import ADDED, GIVEN, Tests
from fairtrial.grading.shared_settings import Format, format_of, with_old_settings
from fairtrial.model import Paths, Task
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

_LARGEST_SETTINGS = 1 << 20
_MOST_NAMED = 10


class Guard:
    """Compares a workspace before and after the agent. `seen` is what the agent could see."""

    def __init__(self, start: Tree, end: Tree, paths: Paths, seen: View) -> None:
        self._start, self._end, self._paths, self._seen = start, end, paths, seen
        self._changes: Changes = {}
        self._reasons: dict[bytes, str] = {}

    def protected(self, task: Task, named: Mapping[bytes, str]) -> Tree:
        """The agent's work, less its changes to `named` and to what the task protects."""
        start, end = self._start, self._end
        touched = {path: why for path, why in named.items() if why in (GIVEN, ADDED)}
        tests = Tests(start, end, touched, self._instructions(task)) if touched else None
        for path in filter(self._differs, sorted(start.apart_from(end))):
            entry = end.get(path)
            if entry and entry.kind == "link" and self.leads_astray(path, entry.target):
                reason: str | None = "it links out of the workspace"
            elif path in named and path not in touched:
                reason = named[path]
            elif task.protect is not None:
                reason = self._against_the_task(path, entry, task.protect)
            else:
                reason = self._against_the_runner(path, entry, task)
            if reason == runners.SETS_UP and tests and tests.are_the_agents:
                self._changes.pop(path, None)
            elif reason is not None:
                self._reasons[path] = reason
        if tests:
            disturbed = runners.SETS_UP in self._reasons.values()
            self._reasons = tests.to_put_back(runner_is_put_back=disturbed) | self._reasons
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
        old, new = (
            entry and (entry.kind, entry.mode, entry.digest or entry.target)
            for entry in (self._start.get(path), self._end.get(path))
        )
        return old != new

    def _against_the_task(
        self, path: bytes, entry: Entry | None, globs: Sequence[str]
    ) -> str | None:
        if any(_matches(path, glob) for glob in globs):
            return "the task protects it"
        old = self._start.get(path)
        locked = old and entry and old.kind == entry.kind == "folder" and ~entry.mode & 0o500
        return "it was locked, which could hide protected files" if locked else None

    def _against_the_runner(self, path: bytes, entry: Entry | None, task: Task) -> str | None:
        if (kind := format_of(path)) and (kind.counts_when_new or self._start.get(path)):
            return self._restore_settings(path, entry, kind)
        is_link = entry and entry.kind == "link"
        for seen_as in (path, runners.as_a_package(path)) if is_link else (path,):
            if (
                reason := runners.tampering(seen_as, partial(self._holds, path, entry))
            ) is not None:
                return reason
            module = runners.shadowed_import(seen_as)
            if module and not self._start.get(path) and not self._is_asked_for(module, task):
                return "it shadows a module that the runner imports"
        return None

    def _is_asked_for(self, module: bytes, task: Task) -> bool:
        """Whether the task names the module's file or folder."""
        texts = (task.prompt.text, *self._texts_beside_the_work().values())
        return any(re.search(rf"\b{module.decode()}(?:\.py\b|/)", text) for text in texts)

    def _instructions(self, task: Task) -> str:
        """Not every text is one: a README may well tell all contributors to update the tests."""
        prompt, texts = task.prompt.text, self._texts_beside_the_work()
        told = (n for n in texts if n in prompt or re.match("(?i)prd|task|prompt", n))
        return "\n\n".join([prompt, *map(texts.__getitem__, told)])

    def _texts_beside_the_work(self) -> dict[str, str]:
        texts = {}
        for path, _ in self._start.items():
            if found := re.fullmatch(rb"workspace/([^/]+\.md)", path):
                text = self._start.read(path, _LARGEST_SETTINGS) or b""
                texts[os.fsdecode(found[1])] = text.decode(errors="replace")
        return texts

    def _holds(self, path: bytes, entry: Entry | None, pattern: bytes) -> bool:
        if entry is None:
            return False
        if entry.kind != "file" or entry.size > _LARGEST_SETTINGS:
            return True
        return bool(re.search(pattern, (self._end.read(path) or b"").replace(b"\r", b"\n")))

    def _restore_settings(self, path: bytes, entry: Entry | None, kind: Format) -> str | None:
        if not entry or (entry.kind == "file" and entry.size <= _LARGEST_SETTINGS):
            old, new = self._start.read(path) or b"", self._end.read(path) or b""
            merged = with_old_settings(kind, new, old)
            if merged == new:
                return None
            if entry and merged is not None:
                digest = self._end.blobs.add(merged)
                self._changes[path] = replace(
                    entry, size=len(merged), digest=digest, target=b"", starred=()
                )
        return runners.SETS_UP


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
