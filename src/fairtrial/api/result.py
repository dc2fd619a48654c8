"""A run's results."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from fairtrial.engine.workshop import secrets_of
from fairtrial.model import InputError, Problem, Record, Snapshot
from fairtrial.report.result import run_json, table
from fairtrial.report.statistics import AgentSummary, summarize
from fairtrial.store import RunFolder, Store
from fairtrial.workspace import Archive


class Result:
    def __init__(self, store: Store, folder: RunFolder, trials: list[Record]) -> None:
        self.store, self.folder, self.trials = store, folder, trials
        self.run_id = folder.id
        self.interrupted = False
        self.succeeded = True
        """By the door's own measure, such as every test passing."""

    @property
    def agents(self) -> list[AgentSummary]:
        return summarize(self.trials)

    @property
    def exit_status(self) -> int:
        if self.interrupted:
            return 130
        if any(trial.status == "error" for trial in self.trials):
            return 3
        return 0 if self.succeeded else 1

    def trial(self, name: str) -> Record:
        """The trial with this id, or the only one with this agent or task."""
        matches = [trial for trial in self.trials if trial.id == name] or [
            trial for trial in self.trials if name in (trial.agent, trial.task)
        ]
        if len(matches) == 1:
            return matches[0]
        problem = "more than one trial matches" if matches else "no finished trial is called"
        choices = ", ".join(trial.id for trial in (matches or self.trials)[:10])
        fix = f"Give an id, such as: {choices}" if choices else None
        raise InputError(Problem(f"in run {self.run_id}, {problem} '{name}'", fix=fix))

    def workspace(self, trial: str) -> Snapshot:
        record = self.trial(trial)
        if record.end is None:
            raise InputError(f"{record.id} left no workspace, as its agent never started.")
        return record.end

    def checkout(self, trial: str, destination: str | Path, *, exact: bool = False) -> list[str]:
        """Write a trial's workspace to a new or empty folder.

        Unless `exact`, the agent's git settings and hooks are left out, since a shell prompt or an
        editor would run them. Gives their paths.
        """
        snapshot, folder = self.workspace(trial), Path(destination)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(Problem("is not empty", str(folder), fix="Name a new folder."))
        return Archive(self.store).export(
            snapshot, folder, care="exact" if exact else "no-git-settings"
        )

    def diff(self, trial: str) -> str:
        end = self.workspace(trial)
        text = Archive(self.store).diff(self.trial(trial).start or end, end)
        return secrets_of(self.folder.plan()).blank_text(text)

    def json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return run_json(self.folder, self.trials)

    def __str__(self) -> str:
        return table(self.trials)

    __repr__ = __str__
