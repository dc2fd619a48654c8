"""The commit that the user's own project is at."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from fairtrial.model import FairtrialError


def head_of(project: Path) -> str | None:
    if (project / ".git").exists():
        from fairtrial.workspace.repositories import git

        with suppress(FairtrialError):
            return git(project, "rev-parse", "--verify", "HEAD")
    return None
