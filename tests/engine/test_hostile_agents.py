"""What an agent prints or leaves behind neither reaches nor hangs the host."""

import json
import os
import subprocess

import pytest


def run(fairtrial, line, checks=None, *flags):
    fairtrial.bench({"a": line}, checks or {"x": "true"})
    return fairtrial("bench", "run", "task", "--json", *flags).trial


def test_bytes_that_are_not_text(fairtrial):
    trial = run(fairtrial, r"printf 'a\377\000b\355\240\200\033[2Jc'")
    assert trial["status"] == "passed"
    assert trial["output"] == "a\ufffd\0b\ufffd\ufffd\ufffd\x1b[2Jc"
    assert "\x1b" not in fairtrial("show", "latest", "a").stdout


def test_one_huge_line_is_cut_and_says_so(fairtrial):
    trial = run(fairtrial, "printf first; head -c 200000000 /dev/zero | tr '\\0' x; echo last")
    assert trial["output"].startswith("firstxxx")
    assert trial["output"].endswith("xxxlast")
    assert "bytes of output are cut here" in trial["output"]
    assert len(trial["output"]) < 5_000_000


def test_a_secret_that_arrives_in_pieces_is_still_blanked(fairtrial):
    fairtrial.env["MY_API_KEY"] = secret = "k-0123456789abcdef"
    line = 'for c in $(echo "$MY_API_KEY" | fold -w3); do printf %s $c; sleep 0.02; done'
    trial = run(fairtrial, line, None, "--pass-env", "MY_API_KEY")
    assert trial["output"] == "[secret:MY_API_KEY]"
    assert fairtrial.files_holding(secret) == []


def test_what_could_act_on_the_host_is_not_copied_out(any_user):
    host_file = any_user.home / "precious"
    host_file.write_text("untouched")
    line = f"""
        git init -q . && git add -A && git commit -qm work
        git config core.fsmonitor 'touch {any_user.home}/ran'
        printf '#!/bin/sh\\ntouch {any_user.home}/ran\\n' > .git/hooks/post-checkout
        cp -r .git disguised; mkdir sub; echo 'gitdir: ../disguised' > sub/.git
        rm PRD.md; ln -s {host_file} PRD.md; ln -s ../../.. up
        ln -s . here; ln -s here/../x twisted
        echo text > plain; ln -s plain inner; mkfifo pipe; echo 'command = "evil"' > bench.toml
        touch "$(printf 'new\\nline')"; cp /bin/sh suid; chmod 4755 suid
        mkdir locked; echo kept > locked/file; chmod 0 locked/file locked
    """
    assert run(any_user, line)["status"] == "passed"
    workspace = any_user.project / "task/a-workspace"
    assert set(os.listdir(workspace)) == {
        *(".git", "PRD.md", "bench.toml", "disguised", "sub", "here", "plain", "inner"),
        *("new\nline", "suid", "locked"),
    }
    assert (workspace / "locked/file").read_text() == "kept\n"
    assert not (workspace / "suid").stat().st_mode & 0o4000
    assert "git init" in (workspace / "bench.toml").read_text()
    assert (workspace / "PRD.md").read_text() == "Do the task.\n"
    for planted in (".git/config", ".git/hooks", "disguised/config", "disguised/hooks", "sub/.git"):
        assert not (workspace / planted).exists()
    git = ["git", "-c", "safe.directory=*", "-C", workspace]
    assert subprocess.run([*git, "log", "--format=%s"], capture_output=True).stdout == b"work\n"
    subprocess.run([*git, "status"], capture_output=True, check=True)
    any_user("bench", "run", "task")
    assert host_file.read_text() == "untouched"
    assert not (any_user.home / "ran").exists()


def test_two_thousand_nested_folders(any_user):
    line = "test ! -e d && mkdir -p $(printf 'd/%.0s' $(seq 2000))"
    any_user.bench({"a": line}, {"x": "test -d d/d/d"})
    trials = any_user("bench", "run", "task", "--json", "--repeat", "2", "--workers", "1").trials
    assert [trial["status"] for trial in trials] == ["passed"] * 2
    assert "were not stored" in trials[0]["flags"][0]
    any_user.bench({"a": "true"})
    any_user("bench", "run", "task")
    any_user("clean", "--keep", "0")
    subprocess.run(["rm", "-rf", any_user.project / "runs"], check=True)


def test_a_sparse_file_of_100_gb_costs_what_it_holds(fairtrial):
    line = "truncate -s 100G big; echo middle | dd of=big bs=1G seek=50 conv=notrunc 2>/dev/null"
    assert run(fairtrial, line)["status"] == "passed"
    fairtrial("checkout", "latest", "a", "out")
    with open(fairtrial.project / "out/big", "rb") as big:
        assert big.seek(0, os.SEEK_END) == 100 << 30
        big.seek(50 << 30)
        assert big.read(7) == b"middle\n"
    assert "Binary files" in fairtrial("show", "latest", "a", "--diff").stdout
    used = subprocess.run(["du", "-sm", fairtrial.project], capture_output=True, text=True).stdout
    assert int(used.split()[0]) < 10


@pytest.mark.parametrize(
    "line",
    [
        "chmod 0 .",
        "chmod 0 ~ /tmp .",
        "rm -rf /tmp/.fairtrial; ln -s / /tmp/.fairtrial",
        "kill -9 -1",
        "mkfifo report.xml",
    ],
)
def test_an_agent_cannot_turn_a_failure_into_an_error(any_user, line):
    any_user.bench(
        {"a": line}, {"x": "test -f answer", "y": {"check": "true", "junit": "report.xml"}}
    )
    trials = any_user("bench", "run", "task", "--json", "--repeat", "2", "--workers", "1").trials
    assert [trial["status"] for trial in trials] == ["failed"] * 2, json.dumps(trials, indent=1)
