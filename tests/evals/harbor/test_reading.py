"""What is read from a Harbor task, and what is refused. Nothing here needs a container."""

import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from fairtrial.evals import harbor
from fairtrial.evals.harbor.planning import Request, plan_run
from fairtrial.evals.harbor.task import without_canary
from fairtrial.evals.harbor.verifier import read_rewards
from fairtrial.formats import Findings
from fairtrial.model import Limits, Options
from tests.evals.harbor.kit import write_task


@pytest.mark.parametrize(
    ("as_json", "as_text", "rewards"),
    [
        (None, b" 1\n", {"reward": 1}),
        (None, b"-2.5", {"reward": -2.5}),
        (b'{"reward": 0, "speed": 0.5}', b"1", {"reward": 0, "speed": 0.5}),
    ],
)
def test_rewards(as_json, as_text, rewards):
    assert read_rewards(as_json, as_text) == rewards


@pytest.mark.parametrize(
    ("as_json", "as_text"),
    [
        *((None, text) for text in (None, b"", b"nan", b"inf", b"1 1", b"yes", b"\xff")),
        *((text, b"1") for text in (b"", b"{}", b"1", b'{"a": "1"}', b'{"a": true}', b'{"a": {}}')),
    ],
)
def test_a_missing_or_malformed_reward_is_not_a_score(as_json, as_text):
    with pytest.raises(ValueError, match="wrote"):
        read_rewards(as_json, as_text)


def test_only_leading_canary_lines_are_dropped():
    text = "<!-- CANARY 1 -->\n# a Canary\n\n# Feed the canary\nNow."
    assert without_canary(text) == "# Feed the canary\nNow."


def test_pythons_runner_is_among_the_basic_programs_and_other_packages_are_not(tmp_path):
    script = Path(harbor.__file__).with_name("programs.sh")
    env = {"PATH": f"{tmp_path}/.venv/bin:{Path(sys.executable).parent}:/usr/bin:/bin"}
    globs = subprocess.check_output(["sh", script], cwd=tmp_path, env=env, text=True).split()

    def is_protected(path):
        return any(fnmatchcase(str(path), form) for glob in globs for form in (glob, f"{glob}/*"))

    packages = Path(pytest.__file__).resolve().parents[1]
    runner = (packages / "_pytest/main.py", packages / "sitecustomize.py", tmp_path / "pytest.py")
    assert all(map(is_protected, (*runner, Path(os.__file__).resolve(), sys.executable)))
    own = (packages / "numpy/__init__.py", tmp_path / ".venv/bin/python", tmp_path / "main.py")
    assert not any(map(is_protected, own))


def test_a_dataset_with_older_keys(fairtrial):
    old = '[environment]\nmemory = "2G"\nstorage = "512M"\ncpus = 2\nallow_internet = false'
    write_task(fairtrial, "set/old", toml=old)
    write_task(fairtrial, "set/new", toml='[task]\nname = "org/new"\n[agent]\ntimeout_sec = 9')
    write_task(fairtrial, "set/unwanted", toml="[[steps]]")
    request = Request(("set",), str(fairtrial.project), ("nop",), test_ids=("old", "org/*"))
    new, old = (trial.task for trial in plan_run(request, Options(), Findings()).trials)
    assert (new.id, new.timeout, new.network) == ("org/new", 9, None)
    assert (old.id, old.timeout, old.network) == ("old", None, "none")
    assert old.access.limits == Limits(memory_mb=2048, disk_mb=512, cpus=2)
    assert fairtrial("validate", "set/old", "set/new").stdout == "Valid: 2 Harbor tasks.\n"


def test_every_refusal_is_named_at_once(fairtrial):
    allowlist = '[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["example.org"]'
    cases = {
        "a multi-step task is not supported": {"toml": '[[steps]]\nname = "one"'},
        "a Compose environment": {"files": {"environment/docker-compose.yaml": ""}},
        "resuming from a trajectory": {"files": {"trajectory.json": "{}"}},
        "'gpus' is not supported": {"toml": "[environment]\ngpus = 1"},
        "'healthcheck' is not": {"toml": '[environment.healthcheck]\ncommand = "true"'},
        "a Windows task": {"toml": '[environment]\nos = "windows"'},
        "--pass-env HOME": {"toml": '[verifier.env]\nX = "${HOME}"'},
        "--allow-host example.org": {"toml": allowlist},
        "no '..'": {"toml": 'artifacts = ["/app/../etc"]'},
        "tests/test.sh: is missing": {"files": {"tests/test.sh": None}},
        "solution/solve.sh: is missing": {"solve": None},
        "Dockerfile: is missing": {"files": {"environment/Dockerfile": None}},
        "instruction.md: cannot be read": {"files": {"instruction.md": None}},
        "instruction.md: is empty": {"files": {"instruction.md": "# canary\n"}},
        "task.toml:1: is not valid TOML": {"toml": "= 1"},
        "must be a size": {"toml": '[environment]\nmemory = "much"'},
        "tests/out: must link to something in the task": {},
    }
    for number, case in enumerate(cases.values()):
        write_task(fairtrial, f"set/{number}", **case)
    (fairtrial.project / f"set/{number}/tests/out").symlink_to(fairtrial.home)
    said = fairtrial("eval", "set", "--agent", "oracle", expect=2).stderr
    assert [message for message in cases if message not in said] == []
    assert said.count("error: ") == len(cases)


def test_the_flags_of_suites_and_of_tasks_do_not_mix(fairtrial):
    write_task(fairtrial)
    assert "Add --agent NAME" in fairtrial("eval", "task", expect=2).stderr
    assert "is for suites" in fairtrial("eval", "task", "--target", "x", expect=2).stderr
    assert "not a Harbor task" in fairtrial("eval", ".", "x", "-a", "nop", expect=2).stderr
