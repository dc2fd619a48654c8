"""Transcripts that no well-behaved agent leaves must still export."""

import json

import msgspec
import pytest

from fairtrial.model import Event, Record, Usage
from fairtrial.report.atif import trajectory
from fairtrial.store.runs import TRANSCRIPT, RunFolder
from tests.agents.clis import assert_harbor_accepts


def export(tmp_path, *events):
    folder, file = RunFolder(tmp_path / "run"), tmp_path / "trajectory.json"
    folder.trial("t").mkdir(parents=True)
    (folder.trial("t") / TRANSCRIPT).write_bytes(msgspec.json.Encoder().encode_lines(events))
    exported = trajectory(folder, Record(id="t", task="task", agent="it", status="error"))
    file.write_text(json.dumps(exported))
    assert_harbor_accepts(file)
    return exported


def test_a_trial_that_never_started(tmp_path):
    exported = export(tmp_path)
    assert exported["final_metrics"] == {"total_steps": 1} and "reward" not in exported["extra"]


def test_results_stay_with_their_calls_and_strays_name_none(tmp_path):
    steps = export(
        tmp_path,
        Event("user", "Go."),
        Event("thinking", "Hm."),
        Event("tool_call", tool="ls", call_id="a", usage=Usage(9, 2)),
        Event("tool_call"),
        Event("tool_result", "files", call_id="a"),
        Event("tool_result", "stray", call_id="z", failed=True),
        Event("text", "Done."),
        Event("error", "500"),
        Event("tool_result", "late", call_id="a"),
    )["steps"]
    assert [step["source"] for step in steps] == ["user", "agent", "agent", "system", "agent"]
    assert steps[1]["metrics"] == {"prompt_tokens": 9, "completion_tokens": 2}
    assert [r.get("source_call_id") for r in steps[1]["observation"]["results"]] == ["a", None]


def test_the_validator_can_refuse(tmp_path):
    (tmp_path / "bad.json").write_text('{"agent": {"name": "it", "version": "1"}, "steps": []}')
    with pytest.raises(AssertionError, match="steps"):
        assert_harbor_accepts(tmp_path / "bad.json")
