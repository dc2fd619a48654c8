"""What an agent prints or leaves passes through `eval`, `ml` and every export, and does no harm."""

import csv
import json
import os
import re
import stat
import subprocess
from xml.etree import ElementTree

import pytest

from tests.faults.outlets import browse, entries, export
from tests.ml import kit

NOT_TEXT = r"printf 'a\377\000b\355\240\200\033]0;title\007\033[2Jc'"
SURROGATES = {
    "output": [
        {
            "role": "assistant",
            "content": "a\ud800\0\x1b[2Jb",
            "tool_calls": [{"tool": "\udfff", "input": {"\ud800": 10**400}, "output": "\ud800"}],
        }
    ]
}
HUGE_LINE = "printf first; head -c 200000000 /dev/zero | tr '\\0' x; echo last"
HOLDS_THE_PIPE = "(sleep 1000 &)"
DEEP = "mkdir -p $(printf 'd/%.0s' $(seq 2000))"
TRAPS = r"""
git init -q . && git config core.fsmonitor 'touch HOST/ran'
ln -s HOST/precious outside; ln -s ../../.. up; mkfifo pipe; truncate -s 100G sparse
echo text > "$(printf 'new\nline\033[2J\377')"
"""


@pytest.fixture
def host(fairtrial):
    (fairtrial.home / "precious").write_text("of the host")
    yield str(fairtrial.home)
    subprocess.run(["rm", "-rf", fairtrial.project], check=True)  # Too deep for Python to remove.


def evaluate(fairtrial, *lines):
    """Each line is a test's prompt, which the agent runs."""
    script = {"type": "script", "command": ["sh", "-c", f"cat >/dev/null; {NOT_TEXT}"]}
    suite = {
        "target": {"label": "a", "provider": "cli", "command": "sh {PROMPT_FILE} {OUTPUT_FILE}"},
        "assert": [{"type": "equals", "value": "right"}, script],
        "tests": [{"id": f"t{number}", "input": line} for number, line in enumerate(lines)],
    }
    fairtrial.write({"suite.yaml": json.dumps(suite)})
    done = fairtrial("eval", "suite.yaml", "--json", expect=1)
    assert [trial["status"] for trial in done.trials] == ["failed"] * len(lines)
    return done


def assert_harmless(fairtrial, done):
    trials = done.trials
    for command, printed in (export(fairtrial, trials) | {"the run": done.stderr}).items():
        assert not re.search("[\0\a\x1b]", printed), command
    served = browse(fairtrial, trials)
    assert not any("of the host" in answer for answer in served.values())
    out = fairtrial.project / "out"
    assert len(list(ElementTree.parse(out / "junit").iter("testcase"))) == len(trials)
    with open(out / "csv", newline="", encoding="utf-8") as table:
        assert len(list(csv.DictReader(table))) == len(trials)
    for report in ("html", "markdown"):
        assert not re.search("[\0\x1b]|of the host", (out / report).read_text("utf-8"))
    for file in (*out.glob("atif/*"), *fairtrial.project.glob(".agentv/results/*/*/*/*.json")):
        json.loads(file.read_text("utf-8"))
    assert not (fairtrial.home / "ran").exists()
    assert (fairtrial.home / "precious").read_text() == "of the host"


def assert_plain(folder):
    """A folder of results holds nothing that would trap a program that reads it."""
    found = dict(entries(folder))
    assert found
    for path, info in found.items():
        assert not stat.S_ISFIFO(info.st_mode) and not path.endswith(".git/config"), path
        if stat.S_ISLNK(info.st_mode):
            assert not os.readlink(path).endswith(("precious", "../../..")), path
    assert sum(info.st_blocks for info in found.values()) * 512 < 100e6


def test_output_through_eval(fairtrial, host):
    done = evaluate(
        fairtrial,
        f"{HOLDS_THE_PIPE}; {NOT_TEXT} | tee $1 /dev/stderr",
        f"cat > $1 <<'END'\n{json.dumps(SURROGATES)}\nEND",
        f"({HUGE_LINE}) > $1",
    )
    raw, escaped, huge = (trial["output"] for trial in done.trials)
    assert raw.startswith("a\ufffd\0b") and escaped.endswith("\0\x1b[2Jb")
    assert huge.startswith("firstxxx") and "cut" in huge and len(huge) < 6_000_000
    assert_harmless(fairtrial, done)


def test_a_workspace_through_eval(fairtrial, host):
    answers = (f"ln -s {host}/precious $1", "mkfifo $1")
    done = evaluate(
        fairtrial, f"{TRAPS.replace('HOST', host)}{answers[0]}", f"{DEEP}; {answers[1]}"
    )
    assert [trial["output"] for trial in done.trials] == ["", ""]
    assert_harmless(fairtrial, done)
    assert_plain(done.json["eval"]["output_dir"])


def test_output_and_a_workspace_through_ml(fairtrial, host):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 60, "test": 10}))
    noise = f"import subprocess; subprocess.run({f'{HOLDS_THE_PIPE}; {NOT_TEXT}'!r}, shell=True)"
    report = (
        "\nprint('\\nTRAINING_REPORT:', json.dumps({'event': '\\ud800\\x1b[2J', 'loss': 1e999}))"
    )
    notes = {"iteration_plan/output.json": json.dumps(SURROGATES)}
    working = kit.model(trained=noise + report, inferred=noise) + kit.leave(notes)
    turns = (
        f"{working}{NOT_TEXT} | tee model_training/notes.md; cd model_training{TRAPS}",
        f"{kit.model(trained=noise + '; sys.exit(1)')}{DEEP}",
    )
    done = fairtrial("ml", "run", "line", *kit.agent(*(t.replace("HOST", host) for t in turns)))
    assert [each["status"] for each in done.json["ml"]["iterations"]] == ["success", "failed"]
    assert done.json["ml"]["test"] and done.json["ml"]["report"]
    assert_harmless(fairtrial, done)
    assert_plain(done.json["ml"]["output_dir"])


def test_what_the_two_scripts_leave_through_ml(fairtrial, host):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 60, "test": 10}))

    def running(line, folder):
        return f"import subprocess; subprocess.run({line!r}, shell=True, cwd={folder})\n"

    def answering(line):
        made = running(f"{line} $OUT", "'.'")
        return kit.model(before_inference=f"os.environ['OUT'] = args.output; {made}sys.exit()")

    turns = (
        kit.model(trained=running("truncate -s 100G sparse", "args.artifacts_dir")),
        answering("mkfifo"),
        answering("truncate -s 100G"),
    )
    done = fairtrial("ml", "run", "line", *kit.agent(*turns))
    assert [trial["status"] for trial in done.trials] == ["passed"] + ["failed"] * 2
    assert_plain(done.json["ml"]["output_dir"])
