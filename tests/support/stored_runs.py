"""Runs written straight into a store, for tests of what reads them."""

import time
from collections import Counter

from fairtrial.model import Entrant, Part, Plan, Prompt, Record, RunInfo, Task, Trial, trial_id
from fairtrial.store import TRANSCRIPT, to_json
from fairtrial.store.runs import RECORD


def record(task="task", agent="agent", status="passed", attempt=1, **fields):
    """`status` may be a truth value, for passed or failed."""
    if not isinstance(status, str):
        status = "passed" if status else "failed"
    fields.setdefault("score", {"passed": 1.0, "failed": 0.0}.get(status))
    name = trial_id(task, agent, attempt)
    return Record(id=name, task=task, agent=agent, status=status, attempt=attempt, **fields)


def results(agent, outcomes, **fields):
    """An outcome, or a list of them, for each of task-0, task-1 and so on."""
    return [
        record(f"task-{number}", agent, status, attempt, **fields)
        for number, each in enumerate(outcomes)
        for attempt, status in enumerate(each if isinstance(each, list) else [each], 1)
    ]


def store_run(store, records, **fields):
    store.create()
    folder = store.new_run()
    folder.trials.mkdir(parents=True)
    for each in records:
        folder.trial(each.id).mkdir()
        (folder.trial(each.id) / RECORD).write_bytes(to_json(each))
    info = {
        "door": "eval",
        "title": "a stored run",
        "sandbox": "bwrap",
        "started": time.time() - 90,
        "ended": time.time(),
        "planned": len(records),
        "counts": dict(Counter(each.status for each in records)),
        "agents": tuple(dict.fromkeys(each.agent for each in records)),
    } | fields
    trials = tuple(
        Trial(each.id, Task(each.task, Prompt("")), Entrant(each.agent, Part("")), each.attempt)
        for each in records
    )
    folder.plan_file.write_bytes(to_json(Plan(info["door"], info["title"], trials)))
    folder.write_info(RunInfo(id=folder.id, **info))
    return folder


def write_transcript(folder, trial, events):
    path = folder.trial(trial) / TRANSCRIPT
    path.write_bytes(b"".join(to_json(event) + b"\n" for event in events))
    return path
