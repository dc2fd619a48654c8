"""The tests in a workspace, for a check that runs them and has no hidden ones.

Those that the task came with are graded as they were, unless the task is to work on them.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from fairtrial.grading.runners import IN_PACKAGES
from fairtrial.workspace.tree import WORKSPACE, Tree, within

GIVEN = "it is one of the task's own tests"
ADDED = "it is a new test, and may need what else is put back"
TEST_FILE = r"test_.*|.*_test\.\w+|.*\.(test|spec)\.\w+|.*Tests?\.(java|kt|cs)|.*_spec\.rb"
_TEST_SCRIPT = r"(run[_-]?)?tests?(\.\w+)?|(check|verify)\.sh"
_IN_TEST_FOLDER = r"(^|/)(tests?/|__tests__/|spec/.*\.(rb|[cm]?[jt]sx?)$)"
_RUNNER = (
    r"\b(pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest)\b|\bnode --test"
    r"|\b(npm|pnpm|yarn|bun|deno|go|cargo|make|mvnw?|gradlew?|dotnet) [^;&|]*\b(tests?|check)\b"
)
_SCRIPT_THAT_IS_RUN = r"(?:\b(?:sh|bash|python[\d.]*|node|ruby) +|(?:^|[;&|]) *(?=\S*/))([\w./-]+)"
_CHECKS_SOMETHING = (
    rb"(?i)assert|\bexpect ?[({_]|\.should\b|\braises\(|\bt\.(?:error|fatal|fail|is|equal)"
)
_NO_CHECK_ON_IT = rb"\s*(?:$|#(?!\[)|//|import\b|from\b|use\b)|.*\brequire\("
_SKIPS = rb"(?i)\bskip|\bxfail\b|\.only\b|\bx(?:it|describe)\(|#\[ignore|@(?:disabled|ignore)"
_TO_ADD = "add|write|create|include|extend"
_TO_CHANGE = "update|adapt|adjust|rewrite|refactor|migrate|convert|port"
_LARGEST_TEST = 1 << 20


def touched_tests(line: str, changes: Callable[[], Mapping[str, str]]) -> Iterator[tuple[str, str]]:
    """What the agent did to the tests that a line runs: each path, as `GIVEN` or `ADDED`."""
    if re.search(_RUNNER, line) or any(map(_is_test, re.findall(_SCRIPT_THAT_IS_RUN, line))):
        for path, change in changes().items():
            name = os.path.basename(path)
            if change != "added" and _is_test(path):
                yield path, GIVEN
            elif _is_test(path) and re.fullmatch(TEST_FILE, name) and name not in line:
                yield path, ADDED


class Tests:
    """`told` is what the agent was asked to do."""

    def __init__(self, start: Tree, end: Tree, touched: Mapping[bytes, str], told: str) -> None:
        self._start, self._end, self._touched = start, end, touched
        self._may_change = is_asked_to_change_tests(told)
        self._may_add = self._may_change or _asks(told, _TO_ADD)

    @property
    def are_the_agents(self) -> bool:
        """If so, the runner's settings are its own too: to rig them would gain it nothing."""
        return self._may_add and not self._came_with_tests

    def to_put_back(self, *, runner_is_put_back: bool) -> dict[bytes, str]:
        """All or none, since an agent's tests may need its changes to helpers and settings."""
        touched = {path: why for path, why in self._touched.items() if self._counts(path, why)}
        given = [path for path, why in touched.items() if why == GIVEN]
        if self._may_change or self.are_the_agents:
            return {path: GIVEN for path in given if self._is_script(path)}
        if any(map(self._is_weakened, given)) or (runner_is_put_back and self._came_with_tests):
            return touched
        return {}

    @cached_property
    def _came_with_tests(self) -> bool:
        paths = [path for path, _ in self._start.items() if within(path, WORKSPACE)]
        at_top = (path for path in paths if path.count(b"/") == 1)
        return any(
            _is_test(os.fsdecode(path)) and _checks(self._start, path) for path in paths
        ) or any(b"FAIRTRIAL_HIDDEN" in _read(self._start, path) for path in at_top)

    def _counts(self, path: bytes, why: str) -> bool:
        """A module such as `t_test.py`, or data such as `test_set.csv`, only sounds like a test."""
        if why == ADDED:
            return _checks(self._end, path)
        is_certain = re.search(_IN_TEST_FOLDER, os.fsdecode(path)) or self._is_script(path)
        return bool(is_certain) or _checks(self._start, path)

    def _is_script(self, path: bytes) -> bool:
        """A file such as Django's `tests.py` may also be where the task wants new tests."""
        name = os.path.basename(os.fsdecode(path))
        is_to_fill = self._may_add and re.fullmatch(r"tests?\.(py|[cm]?[jt]s)", name)
        return bool(re.fullmatch(_TEST_SCRIPT, name)) and not is_to_fill

    def _is_weakened(self, path: bytes) -> bool:
        if not self._may_add or self._is_script(path):
            return True
        old, new = (set(_read(tree, path).splitlines()) for tree in (self._start, self._end))
        is_cut = not all(re.match(_NO_CHECK_ON_IT, line) for line in old - new)
        return is_cut or any(re.search(_SKIPS, line) for line in new - old)


def is_asked_to_change_tests(told: str) -> bool:
    return _asks(told, _TO_CHANGE)


def _asks(told: str, verbs: str) -> bool:
    """Whether a sentence such as "Add unit tests" is there, with no "not" before its verb."""
    words = r"(?:(?!(?:so|that|to|until|which|and|for|with|pass\w*|mak\w+)\b)[\w`'-]+\s+){0,3}"
    request = rf"\b(?:{verbs})\s+{words}(?:test cases?|tests|a test|test suite)\b"
    refusal = r"\b(?:not|never|no|without|cannot)\b|n['\u2019]t\b"
    for sentence in re.split(r"[.;:!?]\s|\n\s*[\n*-]", told.lower()):
        found = re.search(request, sentence)
        if found and not re.search(refusal, sentence[: found.end()]):
            return True
    return False


def _is_test(path: str) -> bool:
    is_named_so = re.fullmatch(f"{TEST_FILE}|{_TEST_SCRIPT}", os.path.basename(path))
    is_installed = re.search(IN_PACKAGES, os.fsencode(f"/{path}"))
    return bool(is_named_so or re.search(_IN_TEST_FOLDER, path)) and not is_installed


def _checks(tree: Tree, path: bytes) -> bool:
    return bool(re.search(_CHECKS_SOMETHING, _read(tree, path)))


def _read(tree: Tree, path: bytes) -> bytes:
    return tree.read(path, _LARGEST_TEST) or b""
