"""The trials of a run: each cell's attempts, and what each waits for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from fairtrial.evals.matrix import Cell
from fairtrial.evals.staging import Staging
from fairtrial.evals.suites.nouns import Repeat, Test
from fairtrial.formats import Findings
from fairtrial.model import Entrant, Task, Trial, trial_id

ONCE = Repeat()
Key = tuple[str, str, str]
"""A suite's file, a test's id, and a target's name."""


class Series(Struct):
    """The attempts of one target at one test."""

    cell: Cell
    task: Task
    entrant: Entrant
    repeat: Repeat

    @property
    def planned(self) -> int:
        """Attempts that depend on how earlier ones went are added as the run goes."""
        is_open = self.repeat.early_exit or self.repeat.cost_limit_usd is not None
        return 1 if is_open else self.repeat.count

    def trial_id(self, attempt: int) -> str:
        return trial_id(self.task.id, self.entrant.name, min(attempt, self.planned))


def key_of(cell: Cell, test_id: str | None = None) -> Key:
    return cell.test.suite.files.name, test_id or cell.test.id, cell.column.target.name


def task_names(tests: Sequence[Test]) -> dict[tuple[str, str], str]:
    """A test's id, with its suite's name or file in front where the id alone is not unique."""
    suites: dict[str, dict[str, str]] = defaultdict(dict)
    for test in tests:
        suites[test.id][test.suite.files.name] = test.suite.name
    names = {}
    for test_id, owners in suites.items():
        by_name = len(set(owners.values())) == len(owners)
        for file, name in owners.items():
            prefix = "" if len(owners) == 1 else f"{name if by_name else file}/"
            names[file, test_id] = prefix + test_id
    return names


def series_of(cells: Sequence[Cell], staging: Staging, count: int) -> dict[Key, Series]:
    """`count` is --repeat. A suite that is both imported and named runs once."""
    names = task_names([cell.test for cell in cells])
    series: dict[Key, Series] = {}
    for cell in cells:
        if (key := key_of(cell)) not in series:
            repeat = cell.rules.repeat or ONCE
            if count > 1:
                repeat = replace(cell.rules.repeat or Repeat(strategy="pass_all"), count=count)
            entrant = staging.entrant(cell, repeated=repeat.count > 1)
            series[key] = Series(cell, staging.task(cell, names[key[:2]]), entrant, repeat)
    return series


def trials_of(series: dict[Key, Series], found: Findings, *, carry_over: bool) -> Iterator[Trial]:
    latest: dict[tuple[object, int], Series] = {}
    for each in _in_order(series) if carry_over else series.values():
        test, setup = each.cell.test, each.cell.setup
        before = _dependencies(each, series)
        inherits = setup.shared and all(b.task.recipe == each.task.recipe for b in before)
        if setup.shared and not inherits:
            message = "this test starts afresh, as a test that it depends on has another workspace"
            found.warn(message, test.source, "depends_on")
        if carry_over and inherits:
            folder = (each.cell.column, id(each.task.recipe))
            before += [latest[folder]] if folder in latest else []
            latest[folder] = each
        for attempt in range(1, each.planned + 1):
            yield Trial(
                each.trial_id(attempt),
                each.task,
                each.entrant,
                attempt,
                after=tuple(dict.fromkeys(other.trial_id(attempt) for other in before)),
                inherits=inherits and bool(before),
                despite_errors=bool(before) and (test.despite_errors or not test.depends_on),
            )


def needed(series: dict[Key, Series], wanted: set[Key]) -> dict[Key, Series]:
    """The wanted series, and those that they depend on."""
    pending, reached = list(wanted), set()
    while pending:
        if (key := pending.pop()) not in reached:
            reached.add(key)
            pending += (key_of(each.cell) for each in _dependencies(series[key], series))
    return {key: each for key, each in series.items() if key in reached}


def _dependencies(each: Series, series: dict[Key, Series]) -> list[Series]:
    keys = (key_of(each.cell, name) for name in each.cell.test.depends_on)
    return [series[key] for key in keys if key in series]


def _in_order(series: dict[Key, Series]) -> Iterator[Series]:
    """As written, except that each comes after those that it depends on."""
    seen: set[int] = set()
    pending = [(each, False) for each in reversed(series.values())]
    while pending:
        each, is_ready = pending.pop()
        if is_ready:
            yield each
        elif id(each) not in seen:
            seen.add(id(each))
            pending += [(each, True), *((d, False) for d in reversed(_dependencies(each, series)))]
