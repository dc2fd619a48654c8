"""`prepared_datasets/` and `prepared_test_sets/`, kept in step with the user's dataset."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from fairtrial import __version__
from fairtrial.formats import read_text
from fairtrial.ml.data.metadata import Metadata, Overrides
from fairtrial.ml.data.source import SPLITS, Source, stamp
from fairtrial.ml.folders import building, content_hash, discard, walk, write_json
from fairtrial.model import InputError, Problem
from fairtrial.store import from_json, locked

PUBLIC = "prepared_datasets"
HIDDEN = "prepared_test_sets"
RECEIPT = ".fairtrial.json"


class Receipt(Struct, frozen=True):
    """What a prepared dataset was made from, and what was found on the way."""

    declared: str
    """A hash of the dataset's place and of its `metadata.json`."""
    overrides: Overrides
    source: str
    result: str
    """Stamps of the two folders."""
    digest: str
    """Of the inputs and labels: the same wherever the dataset lies."""
    notes: tuple[str, ...]


class Prepared(Struct, frozen=True):
    public: Path
    hidden: Path
    """It holds `test/`, and is absent where there is no test split."""
    metadata: Metadata
    receipt: Receipt

    def describe(self) -> Iterator[str]:
        metadata = self.metadata
        counts = ((split, metadata.splits.get(f"{split}_rows")) for split in SPLITS)
        rows = ", ".join(f"{count:,} {split}" for split, count in counts if count)
        classes = f" with {len(metadata.classes)} classes" if metadata.classes else ""
        yield f"{self.public.name}: {metadata.task_type}{classes}. Rows: {rows}"
        yield from (f"Note: {note}" for note in self.receipt.notes)
        yield f"Prepared in {self.public}" + f" and {self.hidden}" * self.hidden.exists()


def locate(name: Path) -> Path:
    """A dataset is named by its folder or, as in Agentomics, by its name in `datasets/`."""
    return "datasets" / name if not name.exists() and ("datasets" / name).is_dir() else name


@contextmanager
def prepared(folder: Path, project: Path, overrides: Overrides) -> Iterator[Prepared]:
    """The prepared form of a dataset, made anew if either has changed. It holds still meanwhile."""
    source, name = Source(folder), folder.resolve().name
    public, hidden = project / PUBLIC / name, project / HIDDEN / name
    if public.resolve().is_relative_to(folder.resolve()):
        fix = "Run fairtrial from the folder above, on the dataset as you laid it out."
        raise InputError(Problem("would hold its own prepared copy", str(folder), fix=fix))
    try:
        public.parent.mkdir(exist_ok=True)
        with locked(public.parent / ".lock"):
            receipt = _refresh(source, overrides, public, hidden)
            yield Prepared(public, hidden, Metadata.load(public), receipt)
    except OSError as error:
        message = f"the dataset cannot be prepared: {error.strerror or error}"
        raise InputError(Problem(message, str(error.filename or folder))) from error


def _refresh(source: Source, overrides: Overrides, public: Path, hidden: Path) -> Receipt:
    file = source.top("metadata.json")
    declared = f"{source.folder.resolve()}\n{read_text(file) if file.exists() else ''}"
    declared = sha256(os.fsencode(declared)).hexdigest()
    origin = f"{__version__} {stamp(source.folder)}"
    with suppress(OSError, InputError):
        old = from_json((public / RECEIPT).read_bytes(), Receipt, public / RECEIPT)
        if old.declared == declared:
            # What `prepare` was told still holds for `run`.
            overrides = replace(old.overrides, **to_builtins(overrides))
        result = stamp(public, hidden, shared=True)
        if (old.overrides, old.source, old.result) == (overrides, origin, result):
            return old
    notes = _convert(source, overrides, public, hidden)
    result = stamp(public, hidden, shared=True)
    receipt = Receipt(declared, overrides, origin, result, _digest(public, hidden), notes)
    write_json(public / RECEIPT, receipt)
    return receipt


def _convert(source: Source, overrides: Overrides, public: Path, hidden: Path) -> tuple[str, ...]:
    from fairtrial.ml.data.convert import Conversion

    with building(public) as new_public, building(hidden) as new_hidden:
        notes = Conversion(source, overrides, new_public, new_hidden).run()
    if "test" not in source.splits:
        discard(hidden)
    return tuple(notes)


def _digest(public: Path, hidden: Path) -> str:
    digest = sha256()
    for split in filter(Path.is_dir, (public / "train", public / "validation", hidden / "test")):
        for path, entry in walk(split):
            if entry.is_file() and path.partition("/")[0] in ("input", "labels.csv"):
                digest.update(os.fsencode(path) + content_hash(entry.path))
    return digest.hexdigest()
