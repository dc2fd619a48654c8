"""The profile's text, and the wrapping around `sandbox-exec`. Neither needs a Mac."""

import json
import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtrial import api
from fairtrial.engine import step
from fairtrial.model import Access, Command, HarnessError, InputError, Mount, Options, shell
from fairtrial.sandbox.policy import Policy
from fairtrial.sandbox.seatbelt import wall
from fairtrial.sandbox.seatbelt.profile import profile, quoted

STRING = r'"(?:[^"\\]|\\.)*"'


def verdict(text, operation, path):
    """What the last rule that names the operation and covers the path says."""
    rules = re.findall(rf"(?m)^\((allow|deny) ([^(\n]+) \(subpath ({STRING})\)\)$", text)
    return [
        "deny",
        *(
            action
            for action, operations, folder in rules
            if operation in operations and path.is_relative_to(json.loads(folder))
        ),
    ][-1]


def test_the_profile_follows_the_policy(tmp_path):
    project = tmp_path / 'a "project") (allow default'
    store, hidden = project / "store", project / "task/hidden"
    for folder in (store / "data", store / "lent", hidden):
        folder.mkdir(parents=True)
    environ = {"HOME": str(tmp_path), "PATH": "/usr/bin"}
    policy = Policy(environ, project=str(project), hidden=[str(hidden)], private=[str(store)])
    access = Access(reads=(str(project),), mounts=(Mount(str(store / "data")),))
    agents, graders = (
        profile(policy.view(access, grading=grading), str(store / "lent"), any_host=False)
        for grading in (False, True)
    )
    expected = {
        tmp_path / "diary": ("deny", "deny"),
        project / "notes": ("allow", "deny"),
        project / ".env": ("deny", "deny"),
        hidden / "test": ("deny", "deny"),
        store / "runs": ("deny", "deny"),
        store / "data/train": ("allow", "deny"),
        store / "lent/workspace/file": ("allow", "allow"),
        store / "lent/beside": ("deny", "deny"),
    }
    found = {
        p: (verdict(agents, "file-read*", p), verdict(agents, "file-write*", p)) for p in expected
    }
    assert found == expected
    assert verdict(graders, "file-read*", hidden) == "allow"
    assert f"(allow file-read-metadata (literal {quoted(str(store))}))" in agents

    code = re.sub(rf"{STRING}|;.*", "", agents)
    assert code.split()[:4] == ["(version", "1)", "(deny", "default)"]
    assert code.count("(") == code.count(")")
    assert "allow default" not in code
    assert re.findall(r"remote ip (\S+)\)\)", agents) == ['"localhost:*"']


@given(st.text(st.sampled_from('"\\\n\r\t();# n') | st.characters(min_codepoint=32)))
def test_a_path_stays_one_string(path):
    assert re.fullmatch(STRING, quoted(path))
    assert json.loads(quoted(path)) == path


def test_a_mount_at_another_path_is_refused(tmp_path):
    view = Policy({}).view(Access(mounts=(Mount(str(tmp_path), "/data"),)), grading=False)
    with pytest.raises(HarnessError, match="at another path"):
        profile(view, str(tmp_path), any_host=False)


@pytest.fixture
def no_wall(tmp_path, monkeypatch):
    """In place of `sandbox-exec`, a script that enforces nothing."""
    stand_in = tmp_path / "sandbox-exec"
    stand_in.write_text('#!/bin/sh\ngrep -q "deny default" "$2" && shift 2 && exec "$@"\n')
    stand_in.chmod(0o755)
    monkeypatch.setattr(wall, "SANDBOX_EXEC", str(stand_in))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"PATH": os.defpath, "HOME": str(tmp_path)})
    return Options(sandbox="seatbelt")


def test_the_probe_stops_a_run_if_the_profile_is_not_enforced(no_wall, tmp_path):
    with pytest.raises(InputError, match="could read this hidden path"):
        api.run([api.task("t", "Go.")], {"a": api.command("true")}, no_wall)


def test_commands_get_their_streams_and_a_missing_program_is_an_error(no_wall, tmp_path):
    with step(api.Store(), no_wall) as room:
        outcome = room.run(Command(shell("cat; pwd; sleep 999 & exit 3"), stdin=b"in "))
        assert (outcome.stdout, outcome.exit_code) == (f"in {room.paths.workspace}\n", 3)
        assert room.ticket.shared
        with pytest.raises(HarnessError, match="could not start"):
            room.run(Command(("no-such-program",)))
