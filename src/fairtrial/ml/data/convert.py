"""From a user's dataset to its prepared form, with every check on the way."""

from __future__ import annotations

import filecmp
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fairtrial.formats import Findings, read_text
from fairtrial.formats.tables import column_key, write_table
from fairtrial.ml.data import flat, leaks
from fairtrial.ml.data.features import Features, read_features
from fairtrial.ml.data.groups import find_groups
from fairtrial.ml.data.inputs import Inputs, are_row_numbers, can_merge, kind_of
from fairtrial.ml.data.labels import Labels, encode, read_labels
from fairtrial.ml.data.metadata import Metadata, Overrides, read_metadata
from fairtrial.ml.data.source import DESCRIPTION, Source, copy_tree, structure
from fairtrial.ml.folders import write_json
from fairtrial.model import InputError, Problem


class Conversion:
    """Writes the test split under `hidden`, and all else under `public`."""

    def __init__(self, source: Source, overrides: Overrides, public: Path, hidden: Path) -> None:
        self.source = source
        self.public = public
        self.folders = {s: (hidden if s == "test" else public) / s for s in source.splits}
        self.found = Findings()
        self.metadata = read_metadata(source.top("metadata.json"), overrides, self.found)

    def run(self) -> list[str]:
        """Gives what the user should know about the dataset."""
        labels = self._from_flat_files() if self.source.is_flat else self._from_folders()
        values, mapping = encode(labels, self.metadata)
        inputs = {s: Inputs(self.folders[s] / "input", of.ids) for s, of in labels.items()}
        for split, of in labels.items():
            _refuse_missing_inputs(inputs[split], of)
            rows = zip(of.ids, values[split], strict=True)
            write_table(self.folders[split] / "labels.csv", ["id", "numeric_label"], rows)
        self.metadata = self._complete(labels, inputs, mapping)
        write_json(self.public / "metadata.json", self.metadata)
        self._copy_documents()
        self._note_lone_rows(labels["train"], values["train"])
        notes = [*self._describe_inputs(inputs), *self._examine(labels, inputs, values["train"])]
        return [*map(str, self.found.warnings), *notes]

    def _from_folders(self) -> dict[str, Labels]:
        source = self.source
        labels = {
            split: read_labels(source.part(split, "labels.csv"), self.metadata, self.found)
            for split in source.splits
        }
        for split, folder in self.folders.items():
            copy_tree(source.part(split, "input"), folder / "input")
            if split != "test" and source.part(split, "extras").is_dir():
                copy_tree(source.part(split, "extras"), folder / "extras")
        return labels

    def _from_flat_files(self) -> dict[str, Labels]:
        training = flat.open_flat(self.source.splits["train"], self.metadata)
        label_column, columns = flat.name_columns(training, self.metadata)
        self.metadata = replace(self.metadata, label_column=label_column, input_columns=columns)
        labels = {}
        for split, file in self.source.splits.items():
            table = flat.open_flat(file, self.metadata)
            folder = self.folders[split] / "input"
            found = flat.convert(table, split, self.metadata, folder, self.found)
            if found is None:
                fix = "Every split needs labels. `fairtrial ml predict` takes a file without."
                raise InputError(Problem(f"has no column '{label_column}'", str(file), 1, fix))
            labels[split] = found
        return labels

    def _complete(
        self, labels: dict[str, Labels], inputs: dict[str, Inputs], mapping: dict[str, int] | None
    ) -> Metadata:
        kind = kind_of(list(inputs.values()))
        mergeable = kind != "opaque"
        if mergeable and "validation" in labels:
            apart = set(labels["train"].ids).isdisjoint(labels["validation"].ids)
            mergeable = apart and can_merge(inputs["train"], inputs["validation"])
        return replace(
            self.metadata,
            label_to_scalar=mapping,
            splits={"validation_rows": None} | {f"{s}_rows": len(labels[s].ids) for s in labels},
            input_structure=structure(inputs["train"].folder),
            input_kind=kind,
            mergeable=mergeable,
        )

    def _note_lone_rows(self, labels: Labels, classes: list[float]) -> None:
        counts = Counter(classes if self.metadata.classes else ())
        if lone := [each for each, count in counts.items() if count == 1]:
            row, more = classes.index(lone[0]), f", as are {len(lone) - 1:,} more" * (len(lone) > 1)
            message = f"the class {labels.cells[row][:40]!r} is in one training row only{more}"
            self.found.add(labels.table.error(row, message).problems, as_warnings=True)

    def _copy_documents(self) -> None:
        description = self.source.top(DESCRIPTION)
        text = read_text(description) if description.exists() else "No description was given.\n"
        (self.public / DESCRIPTION).write_text(text, encoding="utf-8")
        if self.source.top("supplementary").is_dir():
            copy_tree(self.source.top("supplementary"), self.public / "supplementary")

    def _describe_inputs(self, inputs: dict[str, Inputs]) -> Iterator[str]:
        if self.metadata.input_kind == "opaque":
            yield (
                "input/ is not tables with an id column or files named by id. It is never divided "
                "or merged: labels.csv says which rows to use. Single rows are not compared."
            )
            yield from (str(of.faults[0]) for of in inputs.values() if of.faults)
            for (first, one), (second, other) in combinations(inputs.items(), 2):
                _, *rest = filecmp.cmpfiles(one.folder, other.folder, one.others, shallow=False)
                if one.others and not any(rest):
                    yield f"{first} and {second} have identical input files."
            return
        if not self.metadata.mergeable:
            yield (
                "train and validation share ids or differ in their columns, so they are never "
                "merged: there is no new split and no refit on both."
            )
        for split, of in inputs.items():
            if not can_merge(inputs["train"], of):
                yield f"the tables in {split}/input and train/input differ in their columns."
            if of.unlabelled:
                yield f"{len(of.unlabelled):,} files in {split}/input have no label, and go unused."

    def _examine(
        self, labels: dict[str, Labels], inputs: dict[str, Inputs], training_labels: list[float]
    ) -> Iterator[str]:
        """Look for leaks, and write down the groups of rows that must stay together."""
        ids = {split: of.ids for split, of in labels.items()}
        features = read_features([(inputs[split], ids[split]) for split in ids])
        declared = self._declared_groups(labels, features)
        identities = features.identities()
        if self.metadata.input_kind != "opaque" and identities.any():
            fix = "A model can pass those by memory."
            yield from leaks.shared_values(identities, ids, "an input identical to", fix)
        if declared is not None:
            unique = np.where(declared == "", np.arange(len(declared)), declared)
            fix = "Scores on them say little about new groups."
            yield from leaks.shared_values(unique, ids, f"the same {self._group_name} as", fix)
        are_hidden = are_row_numbers(inputs["train"], ids["train"], len(identities))
        shown_ids = None if are_hidden and self.metadata.input_kind == "table" else ids["train"]
        yield from leaks.giveaways(features, shown_ids, training_labels, self.metadata)
        groups = find_groups(features, declared)
        if len(np.unique(groups)) < len(groups):
            numbers = iter(groups.tolist())
            for split, folder in self.folders.items():
                rows = zip(ids[split], numbers, strict=False)
                write_table(folder / "groups.csv", ["id", "group"], rows)

    @property
    def _group_name(self) -> str:
        return self.metadata.group_column or ""

    def _declared_groups(
        self, labels: dict[str, Labels], features: Features
    ) -> NDArray[np.object_] | None:
        if not self._group_name:
            return None
        if labels["train"].groups:
            cells = [cell for of in labels.values() for cell in of.groups or [""] * len(of.ids)]
            return np.array(cells, object)
        if column_key(self._group_name) in features.columns:
            column = features.columns[column_key(self._group_name)]
            return np.where(column.isna(), "", column.astype(str).to_numpy(object))
        message = f"group_column is '{self._group_name}', and there is no such column"
        fix = "Put it in labels.csv, or in a table in input/ with one row for each id."
        raise InputError(Problem(message, str(self.source.top("metadata.json")), fix=fix))


def _refuse_missing_inputs(inputs: Inputs, labels: Labels) -> None:
    """Where the input is plainly keyed by id, a label without one could never be predicted."""
    is_keyed = not inputs.others or len(inputs.missing) < len(labels.ids) / 2
    if inputs.missing and is_keyed:
        row = next(row for row, name in enumerate(labels.ids) if name in inputs.missing)
        more = f", nor for {len(inputs.missing) - 1:,} more" if len(inputs.missing) > 1 else ""
        message = f"input/ has no row or file for the id '{labels.ids[row]}'{more}"
        raise labels.table.error(row, message, "Ids are text, so 007 is not 7.")
