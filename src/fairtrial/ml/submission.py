"""What an agent left in `current_step/`: its scripts, its notes, and the split that it proposes."""

from __future__ import annotations

import errno
import filecmp
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.formats import read_text
from fairtrial.formats.json_text import parse_json
from fairtrial.ml.config import EVALUATION, STEPS
from fairtrial.ml.data.splits import Split
from fairtrial.ml.folders import building, link_tree, tame, walk
from fairtrial.ml.layout import INFERENCE, PINS, SNAPSHOTS_OWN, TRAIN
from fairtrial.ml.predictions import Breach
from fairtrial.ml.study import Study, add_extras
from fairtrial.model import InputError
from fairtrial.sandbox.stage import Stage
from fairtrial.store import remove

TRAIN_IDS = "data_split/train_ids.txt"
VALIDATION_IDS = "data_split/validation_ids.txt"
EXTRAS = "extras"

_LONGEST_NOTES = 200_000
_RESERVED = (*SNAPSHOTS_OWN, EVALUATION, PINS, "runtime_info")
"""Names that the harness fills. A model that the agent trained itself is one of them."""


def collect(stage: Stage, folder: Path) -> None:
    """Copy the stage's workspace to `folder`, as plain files that are safe to open."""
    remove(folder)
    try:
        stage.export(folder)
        for path in (*tame(folder), *_RESERVED):
            remove(folder / path)
    except OSError as error:
        remove(folder)
        if error.errno != errno.ENAMETOOLONG:
            raise
        raise Breach(f"the files that you left cannot be read: {error.strerror}") from None


def require_scripts(folder: Path) -> None:
    if missing := [script for script in (TRAIN, INFERENCE) if not (folder / script).is_file()]:
        raise Breach(f"there is no regular file at {' or at '.join(missing)}")


def read_notes(step: Path) -> dict[str, Any]:
    """A step's `output.json`, with or without its wrapper, and any `notes.md`."""
    notes: dict[str, Any] = {}
    if text := _start_of(step / "output.json"):
        try:
            notes = msgspec.convert(msgspec.to_builtins(parse_json(text, "")), dict[str, Any])
        except (InputError, ValueError):
            notes = {"notes": text}
        if isinstance(notes.get("payload"), dict):
            notes = notes["payload"]
    if text := _start_of(step / "notes.md"):
        notes["notes"] = text
    return dict.fromkeys(STEPS[step.name]) | notes


class Proposal:
    """The split that an iteration asks for: the one that it was given, unless it says otherwise."""

    def __init__(self, study: Study, version: int, may_split: bool) -> None:
        self.study = study
        self.version = version
        self.given = study.layout.split(version)
        self.extras = study.layout.step / EXTRAS
        self.ids = self._read_ids(may_split)

    def build(self) -> int:
        """Gives the version of the split, which is a new one if anything differs."""
        layout, data = self.study.layout, self.study.data
        version, other_extras = self.version + 1, self.given / "validation" / EXTRAS
        if self.ids:
            train, validation = map(data.locate, self.ids)
            self.study.write_split(version, train, validation, self.extras, other_extras)
        elif _differ(self.extras, self.given / "train" / EXTRAS):
            with building(layout.split(version)) as draft:
                old = tuple(f"{side.name}/{EXTRAS}" for side in self.given.iterdir())
                link_tree(self.given, draft, without=old)
                add_extras(draft, self.extras, other_extras)
        else:
            version = self.version
        remove(self.extras)
        return version

    def _read_ids(self, may_split: bool) -> tuple[list[str], list[str]] | None:
        train, validation = (self._lines(name) for name in (TRAIN_IDS, VALIDATION_IDS))
        if train is None and validation is None:
            return None
        if validation is None:
            raise Breach(f"{TRAIN_IDS} needs {VALIDATION_IDS} beside it")
        old_train, old_validation = (Split(self.given / s).labels for s in ("train", "validation"))
        everyone, held_out = [*old_train, *old_validation], set(validation)
        if train is None:
            train = [name for name in everyone if name not in held_out]
        if held_out == old_validation.keys() and set(train) == old_train.keys():
            return None
        data = self.study.data
        if not may_split or ("validation" in data.splits and not data.metadata.mergeable):
            raise Breach(f"the split cannot be changed now. Delete {VALIDATION_IDS}")
        _check_ids(train, validation, everyone)
        return [i for i in everyone if i not in held_out], [i for i in everyone if i in held_out]

    def _lines(self, name: str) -> list[str] | None:
        file = self.study.layout.step / name
        if not file.exists():
            return None
        try:
            return [line.strip() for line in read_text(file).split("\n") if line.strip()]
        except InputError as error:
            raise Breach(f"{name} {error.problems[0].message}") from None


def _check_ids(train: list[str], validation: list[str], everyone: list[str]) -> None:
    listed, known = Counter(train + validation), set(everyone)
    faults = {
        "are not in the data that you were given": [i for i in listed if i not in known],
        "are on both sides, or twice on one": [i for i, count in listed.items() if count > 1],
        "are on neither side": [i for i in everyone if i not in listed],
    }
    for fault, ids in faults.items():
        if ids:
            raise Breach(f"in the new split, {len(ids):,} ids {fault}, such as {ids[0][:60]!r}")
    if not train or not validation:
        raise Breach("the new split needs rows on both sides")


def _differ(one: Path, other: Path) -> bool:
    ours, theirs = (
        [path for path, entry in walk(folder) if entry.is_file()] if folder.is_dir() else []
        for folder in (one, other)
    )
    return ours != theirs or any(filecmp.cmpfiles(one, other, ours, shallow=False)[1:])


def _start_of(file: Path) -> str:
    if not file.is_file():
        return ""
    with open(file, encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_LONGEST_NOTES).strip()
