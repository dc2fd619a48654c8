"""A shell line as a grader, with the task's hidden folder beside it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from fairtrial.grading.given_tests import TEST_FILE, touched_tests
from fairtrial.grading.protocol import Work
from fairtrial.model import Access, Check, Command, Outcome, Problem, shell

DEFAULT_TIMEOUT = 600.0
_SHOWN = 1500


class ShellCheck(Struct, frozen=True, omit_defaults=True):
    name: str
    line: str
    hidden: str | None = None
    """A folder that is shown read-only at `$FAIRTRIAL_HIDDEN`."""
    junit: str | None = None
    network: bool = False
    timeout: float = DEFAULT_TIMEOUT

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        if "FAIRTRIAL_HIDDEN" in self.line and not os.path.isdir(self.hidden or ""):
            message = f"the check '{self.name}' uses $FAIRTRIAL_HIDDEN, but the folder is missing"
            return [Problem(message, self.hidden, fix="Create it, with the hidden tests inside.")]
        return []

    def grade(self, work: Work) -> Sequence[Check]:
        work.reset()
        env, access = {}, Access()
        if self.hidden:
            env, access = {"FAIRTRIAL_HIDDEN": self.hidden}, Access(reads=(self.hidden,))
        if "FAIRTRIAL_HIDDEN" not in self.line and work.trial.task.protect is None:
            for path, why in touched_tests(self.line, work.changes):
                work.put_back(path, why)
        if self.hidden:
            _put_back_lookalikes(work, self.hidden)
        if self.junit:
            work.remove(self.junit)
        outcome = work.run(
            Command(
                shell(self.line),
                env=env,
                timeout=self.timeout,
                access=access,
                network=self.network,
                log=f"check-{self.name}",
            )
        )
        passed, reason = self._judge(work, outcome)
        logs = tuple(log.name for log in outcome.logs)
        return [Check(self.name, passed, float(passed), reason, files=logs)]

    def _judge(self, work: Work, outcome: Outcome) -> tuple[bool, str]:
        said = f"{outcome.stdout}\n{outcome.stderr}".strip()[-_SHOWN:]
        if outcome.timed_out:
            return False, f"timed out after {self.timeout:g} s\n{said}".strip()
        if outcome.exit_code:
            return False, f"exit status {outcome.exit_code}\n{said}".strip()
        if self.junit:
            return read_junit(work.read(self.junit), self.junit)
        return True, "exit status 0"


def read_junit(report: bytes | None, name: str) -> tuple[bool, str]:
    """Passing takes at least one passed test, and no failure, error or skip."""
    from xml.etree import ElementTree

    if report is None:
        return False, f"the check exited with 0, but wrote no {name}"
    try:
        root = ElementTree.fromstring(report)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        return False, f"{name} is not a JUnit report: {error}"
    cases = sum(1 for _ in root.iter("testcase"))
    troubles = {tag: sum(1 for _ in root.iter(tag)) for tag in ("failure", "error", "skipped")}
    if any(troubles.values()):
        counted = ", ".join(f"{count} {tag}" for tag, count in troubles.items() if count)
        return False, f"{name}: {counted}, of {cases} in all"
    return cases > 0, f"{name}: {cases} passed" if cases else f"{name} holds no test"


def _put_back_lookalikes(work: Work, hidden: str) -> None:
    """A file named like a hidden test could be run in its place, or keep it from being copied."""
    tests = {n for _, _, names in os.walk(hidden) for n in names if re.fullmatch(TEST_FILE, n)}
    for path in work.changes() if tests else ():
        parts = path.split("/")
        if depth := next((i + 1 for i, part in enumerate(parts) if part in tests), 0):
            work.put_back("/".join(parts[:depth]), "it has the name of a hidden test")
