"""Ids are unique within the suite that defines them, and dependencies lead somewhere."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from fairtrial.evals.suites.nouns import Suite, Test
from fairtrial.formats import Findings, did_you_mean, place

_MOST_SUGGESTIONS = 5
"""Each looks at every id."""


def check_ids(tests: Iterable[Test], found: Findings) -> None:
    by_id: dict[tuple[Suite, str], Test] = {}
    for test in tests:
        first = by_id.setdefault((test.suite, test.id), test)
        if not test.id:
            found.error("the test's id is empty", test.source, "id")
        elif first is not test:
            here, there = place(test.source, "id"), place(first.source, "id")
            fix = f"The other is at {os.path.basename(there.file or '')}:{there.line}."
            if here == there and test.vars != first.vars:
                fix = "A var that holds a list multiplies the test, so use it in the id."
            found.error(f"two tests have the id '{test.id}'", here, fix=fix)
    _check_dependencies(by_id, found)


def _check_dependencies(by_id: Mapping[tuple[Suite, str], Test], found: Findings) -> None:
    waits = {key: [(key[0], n) for n in t.depends_on] for key, t in by_id.items() if t.depends_on}
    missing = ((key, each) for key in waits for each in waits[key] if each not in by_id)
    for number, (key, (suite, name)) in enumerate(missing):
        others = (other for owner, other in by_id if owner is suite)
        fix = did_you_mean(name, others) if number < _MOST_SUGGESTIONS else None
        found.error(f"there is no test '{name}'", by_id[key].source, "depends_on", fix)
    try:
        TopologicalSorter(waits).prepare()
    except CycleError as error:
        circle = error.args[1]
        message = f"these tests wait for each other: {', '.join(name for _, name in circle[1:])}"
        found.error(message, by_id[circle[0]].source, "depends_on")
