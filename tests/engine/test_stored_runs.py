"""What can be done with a run once it is in the store."""

import json
import os
import pty
import signal
import subprocess

import pytest

from tests.support.command import wait_until

WAIT_FOR_THE_GATE = 'until test -e "$FAIRTRIAL_PROJECT/gate/open"; do sleep 0.02; done'


def test_regrade_uses_the_checks_as_they_are_now_and_runs_no_agent(fairtrial):
    fairtrial.bench({"a": "date +%N | tee answer"}, {"x": "test -f anser"})
    before = fairtrial("bench", "run", "task", "--json")
    fairtrial.bench({"a": "exit 1"}, {"x": "test -f answer"})
    after = fairtrial("regrade", before.json["run_id"], "--json").trial
    assert (before.trial["status"], after["status"]) == ("failed", "passed")
    assert after["output"] == before.trial["output"]
    (earlier,) = fairtrial.store.glob("runs/*/trials/*/earlier-1/record.json")
    assert json.loads(earlier.read_text())["status"] == "failed"
    (summary,) = fairtrial.project.glob("runs/*/summary.json")
    assert json.loads(summary.read_text())["results"][0]["score"] == 1


def test_checkout_shell_and_diff_show_what_the_agent_left(fairtrial):
    line = "echo two >> PRD.md; ln -s /usr/bin/env link; git init -q; echo note > ~/note"
    fairtrial.bench({"a": line})
    fairtrial.write({"task/hidden/answer": "42"})
    fairtrial("bench", "run", "task")
    assert ".git/config" in fairtrial("checkout", "latest", "a", "out").stderr
    assert os.readlink(fairtrial.project / "out/link") == "/usr/bin/env"
    assert "is not empty" in fairtrial("checkout", "latest", "a", "out", expect=2).stderr
    fairtrial("checkout", "latest", "task.a.1", "exact", "--exact")
    assert (fairtrial.project / "exact/.git/config").exists()

    look = f"cat PRD.md ~/note; rm PRD.md; cat {fairtrial.project}/task/hidden/answer || exit 9"
    for _ in range(2):
        assert (
            fairtrial("shell", "latest", "a", "-c", look, expect=9).stdout
            == "Do the task.\ntwo\nnote\n"
        )

    diff = fairtrial("show", "latest", "a", "--diff").stdout
    fairtrial.write({"patched/PRD.md": "Do the task.\n"})
    subprocess.run(
        ["git", "apply"], input=diff.encode(), cwd=fairtrial.project / "patched", check=True
    )
    assert (fairtrial.project / "patched/PRD.md").read_text() == "Do the task.\ntwo\n"


def test_clean_keeps_all_that_a_kept_run_needs(fairtrial):
    ids = []
    for word in ("first", "second"):
        fairtrial.bench({"a": f"echo {word}-work > work; mv given moved"}, {"x": "test -f moved"})
        fairtrial.write({"task/starter/given": f"{word}-base"})
        ids.append(fairtrial("bench", "run", "task", "--json").json["run_id"])
    assert [run["id"] for run in fairtrial("runs", "--json").json["runs"]] == ids[::-1]
    assert "0 runs" in fairtrial("clean").stdout
    assert fairtrial("regrade", ids[0], "--json").trial["status"] == "passed"
    assert "1 run," in fairtrial("clean", "--keep", "1").stdout
    assert not [file for file in fairtrial.files_holding("first-") if file.startswith(".fairtrial")]
    fairtrial("checkout", ids[1], "a", "out")
    assert (fairtrial.project / "out/moved").read_text() == "second-base"
    assert (fairtrial.project / "out/work").read_text() == "second-work\n"
    assert "there is no run" in fairtrial("show", ids[0], expect=2).stderr


def test_two_runs_and_a_clean_share_a_store(fairtrial):
    line = f"test ! -e mine && touch mine && {WAIT_FOR_THE_GATE}"
    fairtrial.write({"gate/shut": ""})
    fairtrial.bench({"a": {"command": line, "reads": ["gate"]}}, {"x": "test -f mine"})
    runs = [fairtrial.spawn("bench", "run", "task", "--repeat", "20", "--json") for _ in range(2)]
    wait_until(lambda: len(list(fairtrial.store.glob("runs/*/trials/*"))) == 4)
    assert "Nothing was removed" in fairtrial("clean", "--keep", "0", expect=2).stderr
    assert fairtrial("runs").stdout.count("running") == 2
    fairtrial.write({"gate/open": ""})
    for run in runs:
        assert {trial["status"] for trial in json.loads(run.communicate()[0])["trials"]} == {
            "passed"
        }


def test_a_read_only_store_is_refused_clearly_but_can_be_read(fairtrial):
    fairtrial.bench({"a": "echo work > work"}, {"x": "true"})
    fairtrial("bench", "run", "task")
    store = str(fairtrial.store)
    fairtrial.wrapper = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", store, store]
    assert "FAIRTRIAL_STORE" in fairtrial("bench", "run", "task", expect=2).stderr
    assert fairtrial("show", "latest", "--json").trial["status"] == "passed"
    fairtrial("checkout", "latest", "a", "out")
    assert (fairtrial.project / "out/work").exists()


def test_a_full_disk_loses_no_finished_trial(fairtrial):
    """The store is a small tmpfs that fills up. It is then copied to a disk with room."""
    line = "head -c 150000 /dev/urandom > work && sleep 0.1"  # Long enough to be looked at.
    fairtrial.bench({"a": line}, {"x": "test -s work"})
    fairtrial.store.mkdir()
    script = '"$@"; status=$?; cp -a .fairtrial roomy; exit $status'
    small = ["--size", str(2 << 20), "--tmpfs", str(fairtrial.store)]
    fairtrial.wrapper = ["bwrap", "--dev-bind", "/", "/", *small, "sh", "-c", script, "sh"]
    flags = ("--repeat", "20", "--retries", "0", "--workers", "1")
    assert "No space left" in fairtrial("bench", "run", "task", *flags, expect=3).stderr

    fairtrial.wrapper, fairtrial.env["FAIRTRIAL_STORE"] = [], "roomy"
    before = fairtrial("show", "latest", "--json").trials
    assert {trial["status"] for trial in before} <= {"passed", "error", "cancelled"}
    finished = [trial for trial in before if trial["status"] == "passed"]
    after = fairtrial("resume", "latest", "--json").trials
    assert [trial["status"] for trial in after] == ["passed"] * 20
    assert finished
    assert all(trial in after for trial in finished)


@pytest.mark.parametrize("file", ["run.json", "trials/task.a.1/record.json"])
def test_a_newer_format_is_refused_and_left_alone(fairtrial, file):
    fairtrial.bench({"a": "true"})
    path = (
        fairtrial.store / "runs" / fairtrial("bench", "run", "task", "--json").json["run_id"] / file
    )
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    assert "Upgrade fairtrial" in fairtrial("show", "latest", expect=2).stderr


def test_a_terminal_gets_live_progress(fairtrial):
    fairtrial.write({"gate/shut": ""})
    fairtrial.bench({"slow": {"command": WAIT_FOR_THE_GATE, "reads": ["gate"]}}, {"x": "true"})
    screen, terminal = pty.openpty()
    harness = fairtrial.spawn(
        "bench", "run", "task", "--json", stderr=terminal, env={"TERM": "xterm"}
    )
    shown = b""
    while b"running  task slow" not in shown:
        shown += os.read(screen, 4096)
    fairtrial.write({"gate/open": ""})
    assert json.loads(harness.communicate()[0])["trials"][0]["status"] == "passed"
    os.close(screen)
    os.close(terminal)


def test_a_folder_with_other_files_is_never_taken_for_a_store(fairtrial):
    fairtrial.bench({"a": "true"})
    fairtrial.write({"data/runs/mine": "", "data/cache/mine": ""})
    fairtrial.env["FAIRTRIAL_STORE"] = "data"
    assert "is not a store" in fairtrial("bench", "run", "task", expect=2).stderr
    fairtrial("clean")
    assert len(list(fairtrial.project.glob("data/**/*"))) == 4


def test_text_that_looks_like_a_blanked_key_stays_text(fairtrial):
    fairtrial.env["OPENAI_API_KEY"] = "sk-made-up-0123456789"
    fairtrial.bench({"a": "rev"}, {"x": "true"})
    fairtrial("bench", "run", "task", "--prompt", "[secret:OPENAI_API_KEY] [secret:OTHER]")
    (record,) = fairtrial.store.glob("runs/*/trials/*/record.json")
    record.unlink()
    output = fairtrial("resume", "latest", "--json").trial["output"]
    assert output[::-1] == "[secret:OPENAI_API_KEY] [secret:OTHER]"


def test_a_name_that_is_also_a_secret_still_names_its_trial(fairtrial):
    fairtrial.env |= {"MODEL_KEY": "gpt-5-mini", "DB_PASSWORD": "todo-api"}
    fairtrial.bench({"gpt-5-mini": "echo gpt-5-mini | tee work"}, {"x": "true"}, task="todo-api")
    trial = fairtrial("bench", "run", "todo-api", "--json").trial
    assert (trial["id"], trial["output"]) == ("todo-api.gpt-5-mini.1", "gpt-5-mini")
    assert (fairtrial.project / "todo-api/gpt-5-mini-workspace/work").exists()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_resume_finishes_a_regrade(fairtrial, how):
    fairtrial.bench({"a": "true"}, {"x": "true"})
    fairtrial("bench", "run", "task", "--repeat", "3")
    fairtrial.write({"task/hidden/shut": ""})
    fairtrial.bench(
        {"a": "true"}, {"x": 'echo; test -e "$FAIRTRIAL_HIDDEN/open" || sleep 999; false'}
    )
    regrade = fairtrial.spawn("regrade", "latest", "--workers", "1")
    wait_until(lambda: list(fairtrial.store.glob("runs/*/trials/*/check-x.stdout.log")))
    regrade.send_signal(how)
    regrade.wait()
    fairtrial.write({"task/hidden/open": ""})
    assert [t["status"] for t in fairtrial("resume", "latest", "--json").trials] == ["failed"] * 3
    assert len(list(fairtrial.store.glob("runs/*/trials/*/earlier-1/record.json"))) == 3


def test_a_regrade_says_that_the_agents_cache_is_gone(fairtrial):
    fairtrial.bench({"a": "mkdir ~/.cache; touch ~/.cache/index"}, {"x": "test -f ~/.cache/index"})
    assert fairtrial("bench", "run", "task", "--json").trial["flags"] == []
    assert "~/.cache" in fairtrial("regrade", "latest", "--json").trial["flags"][0]
