"""Regular expressions, with the meaning that they have in JavaScript."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path

import regress

from fairtrial.grading.verdict import Scorer, Submission, Verdict

CPU_SECONDS = 2
_SURELY_QUICK = 10**8
_SURROGATE_SHIFT = 0x800

# A search cannot be interrupted, so one that might take long runs in a process of its own.
_SEARCH = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
sys.path.append(sys.argv[1])
import regress
source, flags, text = json.load(sys.stdin)
match = regress.Regex(source, flags).find(text)
print(match.range().start if match else -1)
"""


class Pattern(Scorer, frozen=True):
    source: str
    flags: str = ""

    def fault(self) -> str | None:
        """Why JavaScript would refuse this pattern."""
        flags = set(self.flags)
        if len(flags) < len(self.flags) or not flags <= set("dgimsuvy") or flags >= {"u", "v"}:
            return f"'{self.flags}' is not a valid set of flags"
        try:
            regress.Regex(self._source(), self.flags)
        except regress.RegressError as error:
            return str(error)
        return None

    def score(self, submission: Submission) -> Verdict:
        shown = f"/{self.source}/{self.flags}"
        start = _search(self._source(), self.flags, self._characters(submission.answer))
        if start is None:
            return Verdict.crash(f"{shown} took over {CPU_SECONDS} s on the answer")
        found = start == 0 if "y" in self.flags else start >= 0
        return Verdict.of(found, f"The answer {'matches' if found else 'does not match'} {shown}")

    @property
    def _unicode(self) -> bool:
        return "u" in self.flags or "v" in self.flags

    def _source(self) -> str:
        source = self._characters(self.source)
        if self._unicode:
            return source
        return re.sub(
            r"\\(?:u([dD][89a-fA-F][0-9a-fA-F]{2})|.)",
            lambda match: chr(int(match[1], 16) + _SURROGATE_SHIFT) if match[1] else match[0],
            source,
        )

    def _characters(self, text: str) -> str:
        """Without `u`, JavaScript sees an emoji as two surrogates. Private characters stand in."""
        wide = "" if self._unicode else "\U00010000-\U0010ffff"
        return re.sub(f"[\ud800-\udfff{wide}]", _stand_ins, text)


def _stand_ins(match: re.Match[str]) -> str:
    units = match[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "".join(chr(int(unit, 16) + _SURROGATE_SHIFT) for unit in units)


def _search(source: str, flags: str, text: str) -> int | None:
    """Where the first match starts, -1 if there is none, or `None` if the search was given up."""
    if _is_surely_quick(source, len(text)):
        match = regress.Regex(source, flags).find(text)
        return match.range().start if match else -1
    library = str(Path(regress.__file__).parents[1])
    search = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _SEARCH, library],
        input=json.dumps([source, flags, text]).encode(),
        capture_output=True,
    )
    return int(search.stdout) if search.returncode == 0 else None


def _is_surely_quick(source: str, length: int) -> bool:
    """With no repeated group, each repeat tries at most every length, and each choice two ways."""
    if re.search(r"\)[*+{]|\\[1-9kq]", source) or len(source) > 1000:
        return False
    repeats, choices = (sum(map(source.count, marks)) for marks in ("*+{", "?|"))
    return bool(len(source) * (length + 1) ** (repeats + 1) * 2**choices < _SURELY_QUICK)
