"""Every error that fairtrial raises on purpose.

FairtrialError
├── InputError      the user can fix it; exit status 2
├── HarnessError    the harness or a provider broke; the trial is `error`, and is retried
└── Cancelled       the run was interrupted, or its budget is spent
"""

from __future__ import annotations

import sys

from msgspec import Struct


class Problem(Struct, frozen=True):
    """One thing that is wrong with the input: what, where, and what to do about it."""

    message: str
    file: str | None = None
    line: int | None = None
    fix: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        text = f"{place}: {self.message}" if place else self.message
        return f"{text.rstrip('.')}. {self.fix}" if self.fix else text


class FairtrialError(Exception):
    """An error whose text is meant for the user, with no traceback."""


class InputError(FairtrialError):
    """Bad input or a failed preflight, with all of its problems."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = [Problem(p) if isinstance(p, str) else p for p in dict.fromkeys(problems)]

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class HarnessError(FairtrialError):
    """Something broke that is not the agent's fault."""


class Cancelled(FairtrialError):
    """Work was cut off, and `resume` can do it again."""


def missing_extra(extra: str, job: str) -> InputError:
    """The error for a feature whose optional libraries are not installed.

    The command names the libraries, so it needs no source or index that has fairtrial.
    """
    import shlex
    from importlib.metadata import requires
    from importlib.util import find_spec

    listed = (line.partition(";") for line in requires("fairtrial") or ())
    libraries = [library.strip() for library, _, marker in listed if f"'{extra}'" in marker]
    with_pip = (sys.executable, "-m", "pip", "install")
    installer = with_pip if find_spec("pip") else ("uv", "pip", "install", "-p", sys.executable)
    fix = f"Install it with: {shlex.join([*installer, *libraries])}"
    return InputError(Problem(f"{job} needs the '{extra}' extra", fix=fix))
