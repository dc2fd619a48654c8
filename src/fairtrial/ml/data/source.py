"""A dataset folder as the user laid it out."""

from __future__ import annotations

import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from fairtrial.formats import did_you_mean
from fairtrial.ml.folders import copy_content, walk
from fairtrial.model import InputError, Problem

SPLITS = ("train", "validation", "test")
DESCRIPTION = "dataset_description.md"

_TOP_LEVEL = (*SPLITS, *(f"{split}.csv" for split in SPLITS), "supplementary", "metadata.json")
_LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "__MACOSX", ".ipynb_checkpoints"})
_LAYOUT = "A dataset holds train/ (with input/ and labels.csv) or train.csv."


class Source:
    """Finds the parts of a dataset, in any letter case, and refuses a layout that is wrong."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(Problem("is not a folder", str(folder), fix=_LAYOUT))
        self.folder = folder
        self._entries = _entries(folder)
        self.is_flat = "train" not in self._entries and "train.csv" in self._entries
        suffix = ".csv" if self.is_flat else ""
        self.splits = {s: self._entries[s + suffix] for s in SPLITS if s + suffix in self._entries}
        if "train" not in self.splits:
            raise InputError(Problem("has no training split", str(folder), fix=_LAYOUT))
        problems = self._unknown_entries()
        if not self.is_flat:
            problems += [problem for split in self.splits for problem in self._check_split(split)]
        if problems:
            raise InputError(*problems)

    def top(self, name: str) -> Path:
        return self._entries.get(name, self.folder / name)

    def part(self, split: str, name: str) -> Path:
        return _entries(self.splits[split]).get(name, self.splits[split] / name)

    def _unknown_entries(self) -> list[Problem]:
        known = (*_TOP_LEVEL, DESCRIPTION)
        problems = []
        for name, path in self._entries.items():
            if name not in known:
                fix = "Splits are train, validation and test. Put other files in supplementary/."
                guess = did_you_mean({"val": "validation"}.get(name, name), known)
                problems.append(Problem("is not part of a dataset", str(path), fix=guess or fix))
            elif name.removesuffix(".csv") in SPLITS and path not in self.splits.values():
                fix = "Use folders for every split, or CSV files for every split."
                problems.append(Problem("is not laid out as train is", str(path), fix=fix))
            elif path.is_dir() == ("." in name):
                kind = "a file" if "." in name else "a folder"
                problems.append(Problem(f"must be {kind}", str(path), fix=_LAYOUT))
        return problems

    def _check_split(self, split: str) -> list[Problem]:
        if not self.splits[split].is_dir():
            return []
        inputs, labels = self.part(split, "input"), self.part(split, "labels.csv")
        fix = "Each split holds a folder input/ and a file labels.csv."
        if not inputs.is_dir() or not labels.is_file():
            return [Problem("is missing", str(labels if inputs.is_dir() else inputs), fix=fix)]
        found, first = structure(inputs), self.part("train", "input")
        if not found:
            return [Problem("is empty", str(inputs), fix="Put the samples there.")]
        if split != "train" and first.is_dir() and found != structure(first):
            message = f"holds {_some(found)}, and train/input holds {_some(structure(first))}"
            fix = "Use the same names. Files for each sample go in a folder, such as input/images/."
            return [Problem(message, str(inputs), fix=fix)]
        return []


def structure(inputs: Path) -> tuple[str, ...]:
    """The sorted names at the top of an `input/`. Folders end in a slash."""
    with os.scandir(inputs) as entries:
        return tuple(sorted(e.name + "/" * e.is_dir() for e in entries if not _is_litter(e.name)))


def stamp(*folders: Path, shared: bool = False) -> str:
    """Changes when a file in the folders does. Refuses links, which could lead to test labels.

    Files that are `shared` through hard links have a ctime that says nothing.
    """
    digest = sha256()
    for folder in filter(Path.is_dir, folders):
        for path, entry in walk(folder):
            if path.startswith(".") or entry.is_dir(follow_symlinks=False):
                continue
            if not entry.is_file(follow_symlinks=False):
                what = "is a symbolic link" if entry.is_symlink() else "is not a regular file"
                raise InputError(Problem(what, entry.path, fix="Put the file itself there."))
            facts = entry.stat()
            changed = facts.st_mtime_ns if shared else facts.st_ctime_ns
            digest.update(os.fsencode(f"{path} {facts.st_size} {changed} {facts.st_ino}"))
    return digest.hexdigest()


def copy_tree(source: Path, target: Path) -> None:
    """A copy that later edits of the user's files leave alone."""
    target.mkdir(parents=True)
    for path, entry in walk(source):
        if any(map(_is_litter, path.split("/"))):
            continue
        if entry.is_dir():
            os.mkdir(f"{target}/{path}")
        else:
            copy_content(entry.path, f"{target}/{path}")


def _entries(folder: Path) -> dict[str, Path]:
    shown = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return {path.name.lower(): path for path in shown if not _is_litter(path.name)}


def _is_litter(name: str) -> bool:
    return name in _LITTER or name.startswith("._")


def _some(names: Iterable[str]) -> str:
    *shown, last = list(names)[:4] or ["nothing"]
    return ", ".join([*shown, "..." if len(shown) == 3 else last])
