"""A run's own copy of a dataset, and the split folders that are cut from it."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairtrial.formats.tables import write_table
from fairtrial.ml.data.inputs import Inputs, are_row_numbers, assemble
from fairtrial.ml.data.metadata import Metadata
from fairtrial.ml.folders import content_hash, link_tree
from fairtrial.model import InputError, Problem

Rows = Mapping[str, Sequence[str]]
"""Ids, under the name of the user's split that they come from."""

SELECTION_SHARE = {"validation": 0.5, "train": 0.2}
VALIDATION_SHARE = 0.15
_SHOWN_IDS = "shown_ids.csv"
_MINI_ROWS = 100
_MOST_MINI_ROWS = 2000


class Split:
    """A folder with `input/` and `labels.csv`, as the harness wrote it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.input = folder / "input"

    @cached_property
    def labels(self) -> dict[str, str]:
        return _read_pairs(self.folder / "labels.csv")

    @cached_property
    def groups(self) -> dict[str, str]:
        """Empty if each row stands alone."""
        file = self.folder / "groups.csv"
        return _read_pairs(file) if file.exists() else {}

    @cached_property
    def shown_ids(self) -> list[str]:
        """What `input/` calls each of the labels' rows."""
        file = self.folder / _SHOWN_IDS
        return list(
            map(_read_pairs(file).__getitem__, self.labels) if file.exists() else self.labels
        )

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.input, self.labels)

    @property
    def size(self) -> int:
        return (self.folder / "labels.csv").read_bytes().count(b"\n") - 1

    def truth(self) -> NDArray[np.float64]:
        return np.array(list(self.labels.values()), float)


class Dataset:
    """A prepared dataset with all of its splits. No agent ever sees this folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.metadata = Metadata.load(folder)
        names = (name for name in ("train", "validation", "test") if (folder / name).is_dir())
        self.splits = {name: Split(folder / name) for name in names}
        self._trainable = ("train", "validation") if self.metadata.mergeable else ("train",)

    def rows(self, *names: str) -> dict[str, list[str]]:
        return {name: list(self.splits[name].labels) for name in names if name in self.splits}

    def trainable_rows(self) -> Rows:
        """All rows outside the test split, as far as they can be put in one folder."""
        return self.rows(*self._trainable)

    @property
    def trainable_size(self) -> int:
        return sum(self.metadata.splits.get(f"{name}_rows") or 0 for name in self._trainable)

    def write(self, rows: Rows, folder: Path, names: Mapping[str, str] | None = None) -> Split:
        """Make a split folder. An input that cannot be divided goes in whole."""
        parts = [(self.splits[name], ids) for name, ids in rows.items() if ids]
        folder.mkdir(parents=True, exist_ok=True)
        labels = ((name, split.labels[name]) for split, ids in parts for name in ids)
        write_table(folder / "labels.csv", ["id", "numeric_label"], labels)
        if parts[0][0].groups:
            groups = ((name, split.groups[name]) for split, ids in parts for name in ids)
            write_table(folder / "groups.csv", ["id", "group"], groups)
        if self.metadata.input_kind == "opaque":
            [(split, _)] = parts
            link_tree(split.input, folder / "input")
        else:
            assemble([(split.inputs, set(ids)) for split, ids in parts], folder / "input", names)
        return Split(folder)

    def write_held_out(self, rows: Rows, folder: Path) -> Split:
        """For rows that score a model. Neither their order nor their numbers may tell a label."""
        if self.metadata.input_kind != "table":
            return self.write(rows, folder)
        [(source, ids)] = rows.items()
        inputs = self.splits[source].inputs
        # The same in every run, but from a seed that no script can work out to undo the shuffle.
        seed = b"".join(content_hash(keyed.table.path) for keyed in inputs.tables.values())
        shuffled = [ids[at] for at in np.random.default_rng(list(seed)).permutation(len(ids))]
        total = sum(filter(None, self.metadata.splits.values()))
        shown = sorted(ids) if are_row_numbers(inputs, ids, total) else shuffled
        names = dict(zip(shuffled, shown, strict=True))
        split = self.write(rows, folder, names)
        write_table(folder / _SHOWN_IDS, ["id", "shown"], names.items())
        return split

    def choose_selection(self, seed: int) -> dict[str, list[str]]:
        """Part of the validation split if there is one, else of the training split."""
        train, validation = self.splits["train"], self.splits.get("validation")
        if validation:
            trained = set(train.groups.values())
            everyone = list(validation.labels)
            unseen = [name for name in everyone if validation.groups.get(name) not in trained]
            for ids in (unseen, everyone) if len(unseen) >= len(everyone) / 4 else (everyone,):
                if chosen := self._hold_out(validation, ids, SELECTION_SHARE["validation"], seed):
                    return {"validation": chosen}
        return {"train": self._must_hold_out(list(train.labels), SELECTION_SHARE["train"], seed)}

    def first_split(self, selection: Rows, seed: int) -> tuple[Rows, Rows]:
        """The training and validation rows that are left."""
        left = self.rows("train", "validation")
        for name, ids in selection.items():
            left[name] = _without(left[name], ids)
        if "validation" in left:
            return {"train": left["train"]}, {"validation": left["validation"]}
        validation = self._must_hold_out(left["train"], VALIDATION_SHARE, seed)
        return {"train": _without(left["train"], validation)}, {"train": validation}

    def locate(self, ids: Sequence[str]) -> Rows:
        """For ids that occur in only one of the training and validation splits."""
        names = (name for name in self.splits if name != "test")
        return {name: [i for i in ids if i in self.splits[name].labels] for name in names}

    def sample(self, rows: Rows, most: int, *, most_in_class: int | None = None) -> Rows:
        """Some of the rows, drawn at random and kept in order."""
        pairs = [(name, each) for name, ids in rows.items() for each in ids]
        order = np.random.default_rng(0).permutation(len(pairs))
        if most_in_class:
            classes = np.array([self.splits[name].labels[each] for name, each in pairs])[order]
            place = _running_totals(np.unique(classes, return_inverse=True)[1], np.ones(len(order)))
            order = order[np.argsort(place, kind="stable")][: np.sum(place <= most_in_class)]
        chosen = [pairs[at] for at in np.sort(order[:most])]
        return {name: [each for source, each in chosen if source == name] for name in rows}

    def mini(self, rows: Rows) -> Rows:
        """Few enough rows to try a script on, with every class among them."""
        classes = len(self.metadata.classes)
        if not classes:
            return self.sample(rows, _MINI_ROWS)
        return self.sample(rows, max(_MOST_MINI_ROWS, 2 * classes), most_in_class=_MINI_ROWS)

    def _must_hold_out(self, ids: list[str], share: float, seed: int) -> list[str]:
        if chosen := self._hold_out(self.splits["train"], ids, share, seed):
            return chosen
        message = "the dataset is too small to set rows aside for validation and for selection"
        raise InputError(
            Problem(message, fix="It needs three independent rows or groups, or more.")
        )

    def _hold_out(self, split: Split, ids: list[str], share: float, seed: int) -> list[str]:
        """About `share` of the ids, in whole groups, with labels spread as in the rest."""
        keys = [split.groups[name] for name in ids] if split.groups else np.arange(len(ids))
        _, firsts, group, sizes = np.unique(keys, True, True, True)
        if len(sizes) < 2:
            return []
        order = np.random.default_rng(seed).permutation(len(sizes))
        labels = np.array([split.labels[name] for name in ids], float)[firsts]
        strata = np.unique(labels, return_inverse=True)[1]
        if not self.metadata.classes:
            strata = strata * np.clip(len(sizes) // 20, 1, 10) // (strata.max() + 1)
        taken = np.zeros(len(sizes), bool)
        for layers in (strata, np.zeros_like(strata)):
            midpoints = _running_totals(layers[order], sizes[order]) - sizes[order] / 2
            taken[order] = midpoints < share * np.bincount(layers, sizes)[layers[order]]
            if sizes[taken].sum() >= share * len(ids) / 2:
                break
        if not taken.any():
            taken[sizes.argmin()] = True
        return [name for name, is_taken in zip(ids, taken[group], strict=True) if is_taken]


def _read_pairs(file: Path) -> dict[str, str]:
    with open(file, encoding="utf-8", newline="") as lines:
        return dict(islice(csv.reader(lines), 1, None))


def _running_totals(kinds: NDArray[np.intp], sizes: NDArray[np.number]) -> NDArray[np.float64]:
    """For each item, the sum of the sizes of its kind up to and including it."""
    order = np.argsort(kinds, kind="stable")
    before = np.concatenate([[0], np.cumsum(np.bincount(kinds, sizes))])
    totals = np.empty(len(kinds))
    totals[order] = np.cumsum(sizes[order]) - before[kinds[order]]
    return totals


def _without(ids: Sequence[str], unwanted: Sequence[str]) -> list[str]:
    gone = set(unwanted)
    return [name for name in ids if name not in gone]
