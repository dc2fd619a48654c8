"""The entries of `imports`, and which tests each selects."""

from __future__ import annotations

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.evals.suites.nouns import Rules, Test
from fairtrial.evals.suites.patterns import matches
from fairtrial.evals.suites.rules import read_run
from fairtrial.formats import Findings, Map, Origin, locate, place


class Import(Struct, frozen=True):
    path: str
    at: Origin
    test_ids: list[str]
    tags: list[str]
    metadata: Map
    rules: Rules

    def taken(self, tests: list[Test], found: Findings) -> list[Test]:
        """The tests that it selects, under its `run`."""
        chosen = [replace(t, rules=t.rules.over(self.rules)) for t in tests if self._selects(t)]
        if tests and not chosen:
            found.warn(f"this selects none of the tests in '{self.path}'", self.at)
        return chosen

    def _selects(self, test: Test) -> bool:
        tags = (str(tag) for tag in _listed(test.metadata.get("tags")))
        return (
            (not self.test_ids or matches(test.id, self.test_ids))
            and (not self.tags or any(matches(tag, self.tags) for tag in tags))
            and all(
                any(each in _listed(test.metadata.get(key)) for each in _listed(wanted))
                for key, wanted in self.metadata.items()
            )
        )


def read_imports(imports: Map, kind: str, found: Findings) -> list[Import]:
    entries = found.items(imports, kind)
    mappings = (
        entry if isinstance(entry, Map) else locate({"path": entry}, place(entries, index))
        for index, entry in enumerate(entries)
    )
    return [_import(entry, found) for entry in mappings if found.require(entry, "path")]


def _import(entry: Map, found: Findings) -> Import:
    found.unknown(entry, ("path", "select", "run"))
    select = entry.get("select")
    if not isinstance(select, Map):
        select = locate({"test_ids": select}, place(entry, "select"))
    found.unknown(select, ("test_ids", "tags", "metadata"))
    return Import(
        found.text(entry, "path", ""),
        place(entry, "path"),
        found.texts(select, "test_ids"),
        found.texts(select, "tags"),
        found.mapping(select, "metadata"),
        read_run(entry, found),
    )


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
