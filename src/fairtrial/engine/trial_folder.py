"""Writing one trial's folder in the store."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from fairtrial.model import Record
from fairtrial.store import TRANSCRIPT, Secrets, from_json, to_json, write_atomically
from fairtrial.store.runs import CHECKPOINT, RECORD

_EARLIER = "earlier-"


def blanked(record: Record, secrets: Secrets) -> Record:
    """With no secret in it. Its names stay, since the plan and the door know it by them."""
    clean = from_json(secrets.blank(to_json(record)), Record, record.id)
    return replace(clean, id=record.id, task=record.task, agent=record.agent)


class TrialFolder:
    def __init__(self, path: Path, secrets: Secrets) -> None:
        self.path, self._secrets = path, secrets
        os.makedirs(path, exist_ok=True)

    def checkpoint(self, record: Record) -> None:
        write_atomically(f"{self.path}/{CHECKPOINT}", to_json(blanked(record, self._secrets)))

    def finish(self, record: Record) -> Record:
        """Store the record, and give it as it was stored."""
        record = blanked(record, self._secrets)
        write_atomically(f"{self.path}/{RECORD}", to_json(record))
        with suppress(FileNotFoundError):
            os.unlink(f"{self.path}/{CHECKPOINT}")
        return record

    def set_aside(self, earlier: Record, *, keep_agents: bool) -> None:
        """Move what an earlier try or an earlier grading left into a subfolder."""
        names = os.listdir(self.path)
        kept = (_EARLIER, CHECKPOINT, *((TRANSCRIPT, "agent") if keep_agents else ()))
        if moved := [name for name in names if not name.startswith(kept)]:
            self.checkpoint(earlier)
            aside = self.path / f"{_EARLIER}{1 + sum(n.startswith(_EARLIER) for n in names)}"
            aside.mkdir()
            for name in moved:
                os.rename(self.path / name, aside / name)

    def write_traceback(self, error: Exception) -> None:
        import traceback

        text = "".join(traceback.format_exception(error))
        write_atomically(self.path / "traceback.log", self._secrets.blank_text(text))
