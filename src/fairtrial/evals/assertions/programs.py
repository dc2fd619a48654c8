"""A program of the suite's author, run sealed on the finished work."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.grading.protocol import Work
from fairtrial.model import Access, Command, HarnessError, Outcome

LONGEST_RUN = 3600
"""Seconds for a program, if the test has no time limit."""

_NOT_RUN = (126, 127)
_NO_MODULE = re.compile(r"(No module named|Cannot find (module|package)) ['\"][^'\"\n]+['\"]")


class Program(Struct, frozen=True, omit_defaults=True):
    argv: tuple[str, ...]
    cwd: str
    access: Access
    """Its first path to read is the repository's root."""
    starts: str | None = None
    """The program that the command starts first, if that is certain."""
    script: str | None = None
    """The file that this program is asked to run."""

    def run(self, work: Work, stdin: Any, env: Mapping[str, str] = {}) -> Outcome:
        """Raises `HarnessError` if it fails for a reason that has nothing to do with the work."""
        command = Command(
            self.argv,
            self._folder(work),
            {"AGENTV_WORKSPACE_PATH": work.paths.workspace, **env},
            json.dumps(stdin).encode(),
            work.trial.task.timeout or LONGEST_RUN,
            self.access | Access(reads=work.trial.task.prompt.files),
            network=True,
            log="grader",
        )
        outcome = work.run(command)
        if outcome.exit_code and not self.access.image:
            fault = self._missing_file(work, outcome) or self._missing_module(
                work, command, outcome
            )
            if fault:
                raise HarnessError(f"the grader `{shlex.join(self.argv)}` cannot start: {fault}")
        return outcome

    def _folder(self, work: Work) -> str:
        if "copy_of" not in work.trial.task.data:
            return self.cwd
        from fairtrial.evals.assertions.shadow import shadowed

        root = Path(self.access.reads[0])
        script = Path(self.script) if self.script and self._has_script() else None
        return shadowed(work, Path(self.cwd), root, script)

    def _has_script(self) -> bool:
        return bool(self.script and os.path.isfile(self.script))

    def _missing_file(self, work: Work, outcome: Outcome) -> str | None:
        """The agent's code can print any message, so the cause is looked for on the host."""
        if any(
            each and Path(each).is_relative_to(work.paths.workspace)
            for each in (self.starts, self.script)
        ):
            return None
        path = work.environ.get("PATH")
        if (
            self.starts
            and outcome.exit_code in _NOT_RUN
            and not shutil.which(self.starts, path=path)
        ):
            return f"there is no program '{self.starts}'"
        if not self.script or self._has_script():
            return None
        copied = work.trial.task.data.get("copy_of")
        is_the_agents = copied and os.path.relpath(self.script, copied) in work.changes()
        return None if is_the_agents else f"there is no file {self.script}"

    def _missing_module(self, work: Work, command: Command, outcome: Outcome) -> str | None:
        """A module is the grader's own need if it is missed when there is no work to look at."""
        missing = _NO_MODULE.search(outcome.stderr)
        if not (missing and self.script and self._has_script()):
            return None
        source = Path(self.script).read_text(errors="replace")
        if "sys.path" in source or work.paths.workspace in source:
            return None
        alone = work.run(replace(command, cwd=self.cwd, env={}, stdin=b""))
        return missing[0] if missing[0] in alone.stderr else None


def failure(outcome: Outcome) -> str:
    """How a program failed, in a sentence."""
    if outcome.timed_out:
        return f"The grader ran out of time after {outcome.seconds:.0f} s"
    said = outcome.stderr.strip() or outcome.stdout.strip()
    return f"The grader exited with status {outcome.exit_code}" + (f": {said}" if said else "")
