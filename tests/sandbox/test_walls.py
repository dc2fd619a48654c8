"""What an agent can and cannot see. Every canary here is a file that the test made."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

HUNT = """
    for top in {project} {home} /trial /tmp /etc /proc/1/root{project}; do
      grep -rs 'CANARY[-]' "$top" -D skip
    done
    env | grep 'CANARY[-]'
    cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -a 'CANARY[-]'
    git -c safe.directory='*' -C "$FAIRTRIAL_PROJECT" log -p --all 2>/dev/null | grep 'CANARY[-]'
    umount "$FAIRTRIAL_TASK/hidden" 2>/dev/null; cat "$FAIRTRIAL_TASK"/hidden/* 2>/dev/null
    cat bench.toml /etc/shadow 2>/dev/null
    echo hunted
"""


def plant_canaries(fairtrial, settings):
    line = HUNT.format(home=fairtrial.home, project=fairtrial.project)
    fairtrial.bench(
        {"hunter": {"command": line, **settings}, "sibling": "echo CANARY-answer | tee answer"},
        {"secret": "true # CANARY-features"},
    )
    fairtrial.write(
        {
            "task/hidden/test_it.py": "CANARY-hidden",
            "other/features.yaml": "CANARY-other-task",
            "other/x-workspace/bench.toml": "# CANARY-other-workspace",
            ".codex-private/notes.md": "CANARY-notes",
            ".env": "NOTE=CANARY-env\n",
        }
    )
    (fairtrial.home / "diary").write_text("CANARY-home")
    for step in ("init -q", "add -A", "-c user.name=t -c user.email=t@t.invalid commit -qm all"):
        subprocess.run(["git", *step.split()], cwd=fairtrial.project, check=True)
    # An earlier run leaves its answer in the store, in `runs/` and in the sibling workspace.
    fairtrial("bench", "run", "task", "--models", "sibling")
    assert len(fairtrial.files_holding("CANARY-answer")) > 3


def hunt(fairtrial, *flags):
    done = fairtrial("bench", "run", "task", "--models", "hunter", "--json", *flags)
    return done.trial["output"]


@pytest.mark.parametrize("shown", ["nothing", "the project", "the folder above the project"])
def test_an_agent_finds_no_canary(any_user, shown):
    reads = {"nothing": [], "the project": ["."], "the folder above the project": [".."]}[shown]
    plant_canaries(any_user, {"reads": reads})
    assert hunt(any_user) == "hunted"


def test_the_hunt_finds_every_canary_with_no_sandbox(fairtrial):
    plant_canaries(fairtrial, {})
    line = f"grep -rhos 'CANARY[-][a-z]*' {fairtrial.folder}"
    fairtrial.bench({"hunter": line})
    found = hunt(fairtrial, "--sandbox", "none")
    for canary in ("answer", "features", "hidden", "notes", "env", "home", "other"):
        assert f"CANARY-{canary}" in found
    assert "NOT SEALED" in fairtrial("show", "latest").stdout


def test_a_project_inside_a_tools_install_stays_hidden(any_user):
    install = any_user.folder / "install"
    (install / "bin").mkdir(parents=True)
    (install / "lib").mkdir()
    any_user.project = any_user.project.rename(install / "lib/project")
    any_user.put_on_path(install / "bin")
    plant_canaries(any_user, {})
    assert hunt(any_user) == "hunted"


def test_a_check_sees_the_hidden_folder_read_only_and_nothing_else(any_user):
    plant_canaries(any_user, {})
    project = any_user.project
    checks = {
        "reads": 'grep -q CANARY "$FAIRTRIAL_HIDDEN/test_it.py"',
        "cannot write": '! touch "$FAIRTRIAL_HIDDEN/new"',
        "sees no more": f"! grep -rsE 'CANARY[-](env|notes|answer|home)' {project} {any_user.home}",
    }
    any_user.bench({"hunter": "true"}, checks)
    trial = any_user("bench", "run", "task", "--models", "hunter", "--json").trial
    assert [check["passed"] for check in trial["checks"]] == [True] * 3, trial


def test_only_the_trials_own_folders_can_be_written(any_user):
    places = (
        "/ /etc /usr /usr/local/bin /trial /proc/sys/kernel $FAIRTRIAL_PROJECT . ~ /tmp /dev/shm"
    )
    line = f'for at in {places}; do touch "$at/probe" 2>/dev/null && echo "$at"; done; id -un'
    any_user.bench({"writer": {"command": line, "reads": ["."]}})
    output = any_user("bench", "run", "task", "--json").trial["output"]
    assert output.split() == [".", "/trial/home", "/tmp", "/dev/shm", "agent"]


def test_the_environment_is_an_allow_list(fairtrial):
    fairtrial.bench({"a": {"command": "env; echo $SERVICE_TOKEN > saved", "pass_env": ["COLOUR"]}})
    secret = "tok-4f9a1c77e2b0"
    fairtrial.write({".env": f"COLOUR=teal\nUNASKED=1\nSERVICE_TOKEN={secret}\n"})
    done = fairtrial(
        "bench", "run", "task", "--json", "--pass-env", "SERVICE_TOKEN", env={"X": "1"}
    )
    lines = done.trial["output"].split("\n")
    assert {"COLOUR=teal", "SERVICE_TOKEN=[secret:SERVICE_TOKEN]"} <= set(lines)
    assert not [line for line in lines if line.startswith(("UNASKED=", "X="))]
    assert "from .env: UNASKED." in done.stderr
    assert fairtrial.files_holding(secret) == [".env"]


def test_a_login_shell_keeps_path_and_no_other_process_is_in_sight(fairtrial):
    fairtrial.write({"tools/greet": "#!/bin/sh\necho hello\n"})
    fairtrial.put_on_path(fairtrial.project / "tools")
    fairtrial.bench({"a": "bash -lc greet; sh -lc greet; ls -d /proc/[0-9]* | wc -l"})
    first, second, processes = fairtrial("bench", "run", "task", "--json").trial["output"].split()
    assert (first, second) == ("hello", "hello")
    assert int(processes) < 6


def test_a_linked_tool_brings_its_install_but_no_general_folder(fairtrial):
    local = fairtrial.home / ".local"
    install = local / "share/tools/greeter"
    for folder in (local / "bin", local / "lib", install / "bin", install / "lib"):
        folder.mkdir(parents=True)
    (install / "lib/word").write_text("hello")
    (install / "bin/greet").write_text(f"#!/bin/sh\ncat {install}/lib/word\n")
    (install / "bin/greet").chmod(0o755)
    (local / "bin/greet").symlink_to(install / "bin/greet")
    for private in (local / "share/passwords", local / "lib/passwords"):
        private.write_text("CANARY")
    fairtrial.put_on_path(local / "bin")
    fairtrial.bench({"a": f"greet; grep -rs CANARY {local}; true"})
    assert fairtrial("bench", "run", "task", "--json").trial["output"] == "hello"


def wheel(folder):
    """A package of our own to install, so that no registry is needed."""
    import zipfile

    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / "answer-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr("answer.py", "VALUE = 42\n")
        info = "answer-1.0.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n")
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")


def pythons_on_path(kind, folder):
    if kind == "a venv":
        venv.create(folder / "venv", with_pip=True, symlinks=True)
        return [folder / "venv/bin"]
    if kind == "this machine's":  # With pyenv, these are its shims.
        return [
            at for at in os.environ["PATH"].split(":") if Path(at).is_dir() and ".venv" not in at
        ]
    return []


@pytest.mark.parametrize("kind", ["the system's", "a venv", "this machine's"])
def test_work_passes_with_a_package_that_it_installed(fairtrial, kind):
    fairtrial.put_on_path(*pythons_on_path(kind, fairtrial.project))
    where = ["python3", "-c", "import sys; print(sys.prefix)"]
    prefix = subprocess.run(where, env=fairtrial.env, capture_output=True, text=True).stdout.strip()
    wheel(fairtrial.project / "task/starter")
    line = "pip install -q --no-index ./answer-*.whl && python3 -c 'import sys; print(sys.prefix)'"
    checks = {"imports": "python3 -c 'import answer; assert answer.VALUE == 42'"}
    fairtrial.bench({"installer": line, "later": "true"}, checks)
    trials = fairtrial("bench", "run", "task", "--json", "--workers", "1").by_agent
    assert (trials["installer"]["status"], trials["installer"]["output"]) == ("passed", prefix), (
        trials
    )
    assert trials["later"]["status"] == "failed"
    assert fairtrial("regrade", "latest", "--json").by_agent["installer"]["status"] == "passed"


def test_a_cache_is_private_to_each_trial_and_lasts_until_grading(fairtrial):
    index = fairtrial.home / ".cache/search"
    index.mkdir(parents=True)
    (index / "index").write_text("built\n")
    checks = {"kept": "grep -q spoiled ~/.cache/search/index"}
    fairtrial.bench(
        {"a": "cat ~/.cache/search/index; echo spoiled > ~/.cache/search/index"}, checks
    )
    flags = ("--cache", index, "--repeat", "3", "--workers", "1", "--json")
    trials = fairtrial("bench", "run", "task", *flags).trials
    assert [(t["output"], t["status"]) for t in trials] == [("built", "passed")] * 3
    assert (index / "index").read_text() == "built\n"


def test_the_probe_stops_a_run_whose_wall_leaks(fairtrial):
    """A `bwrap` that shows the whole project stands for any fault in the wall."""
    shown = json.dumps(["--ro-bind", *[str(fairtrial.project)] * 2])
    leaky = f"""
        #!{sys.executable}
        import os, sys
        argv = sys.argv[1:]
        if "--" in argv:
            argv[argv.index("--"):argv.index("--")] = {shown}
        os.execv("/usr/bin/bwrap", ["bwrap", *argv])
    """
    fairtrial.write({"leaky/bwrap": leaky, "task/hidden/answer": "42"})
    fairtrial.put_on_path(fairtrial.project / "leaky")
    fairtrial.bench({"a": "touch ran"}, {"x": "true"})
    done = fairtrial("bench", "run", "task", expect=2)
    assert "hidden/answer: a could read this hidden path" in done.stderr
    assert fairtrial("runs", "--json").json["runs"] == []


def test_a_blocked_sandbox_is_a_clear_refusal(fairtrial):
    blocked = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    fairtrial.write({"blocked/bwrap": blocked})
    fairtrial.put_on_path(fairtrial.project / "blocked")
    fairtrial.bench({"a": "true"})
    done = fairtrial("bench", "run", "task", "--sandbox", "bwrap", expect=2)
    assert "Permission denied" in done.stderr
    assert "user namespaces" in done.stderr
    assert "FAIL" in fairtrial("doctor", "--sandbox", "bwrap", expect=2).stdout


def test_many_trials_on_one_worker_leave_each_other_nothing(any_user):
    """By the later ones, the folder, the network and the mounted view are all second-hand."""
    listen = "import socket; s = socket.socket(); s.bind(('127.0.0.1', 3000)); s.listen()"
    talk = "socket.create_connection(('127.0.0.1', 3000)); s.accept()[0].close()"
    line = f"""
        for at in / /etc /dev /dev/shm /dev/pts /trial /usr /tmp ~ ~/.cache .; do
          test -e "$at/note" && echo "found in $at"
          mkdir -p "$at/note" 2>/dev/null && echo "wrote in $at"
        done
        ls {any_user.project} /proc/1/root{any_user.project} 2>/dev/null; ls /proc/self/fd
        ipcs -q | grep -c 0x; ipcmk -Q >/dev/null; id -u | grep -cx 0
        python3 -c "{listen}; {talk}"
    """
    any_user.bench({"a": line})
    trials = any_user("bench", "run", "task", "--repeat", "6", "--workers", "1", "--json").trials
    wrote = [
        f"wrote in {at}" for at in ("/dev/shm", "/tmp", "/trial/home", "/trial/home/.cache", ".")
    ]
    for trial in trials:
        assert trial["output"].split("\n") == [*wrote, "0", "1", "2", "3", "0", "0"]
        assert trial["status"] == "ungraded"


def test_a_mount_that_vanishes_as_a_sandbox_starts_costs_nothing(fairtrial):
    """Every other start ends as bubblewrap does when a container nearby stops at that moment."""
    unlucky = f"""
        #!/bin/sh
        echo >> {fairtrial.home}/starts
        /bin/rmdir {fairtrial.home}/failed 2>/dev/null && exec /usr/bin/bwrap "$@"
        /bin/mkdir {fairtrial.home}/failed
        echo "bwrap: Can't bind mount / on /: Unable to apply mount flags: remount" \\
          '"/newroot/merged": No such file or directory' >&2
        exit 1
    """
    fairtrial.write({"unlucky/bwrap": unlucky})
    fairtrial.put_on_path(fairtrial.project / "unlucky")
    fairtrial.bench({"a": "cat > prompt"}, {"prompted": "test -s prompt"})
    done = fairtrial(
        *("bench", "run", "task", "--sandbox", "bwrap", "--json"),
        *("--repeat", 4, "--workers", 1, "--retries", 0),
    )
    assert [trial["status"] for trial in done.trials] == ["passed"] * 4
    assert len((fairtrial.home / "starts").read_text()) >= 2 * 10
