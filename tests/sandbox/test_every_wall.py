"""One suite for every wall. Each canary, server and key here is one that the test made."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.command import TOOLS, wait_until
from tests.support.scripted_model import ScriptedModel
from tests.support.web_server import WebServer

ON_LINUX = sys.platform == "linux"
WALLS = ["bubblewrap 0.8", "the system's bubblewrap", "podman"] if ON_LINUX else ["seatbelt"]


@pytest.fixture(params=WALLS)
def run(request, fairtrial):
    """The arguments that run the task behind this wall."""
    if request.param == "bubblewrap 0.8":
        old = TOOLS / "sandboxes/bubblewrap-0.8"
        assert subprocess.check_output([old / "bwrap", "--version"]).startswith(b"bubblewrap 0.8.")
        fairtrial.put_on_path(old)
    elif request.param == "podman":
        request.getfixturevalue("podman")
    name = "bwrap" if "bubblewrap" in request.param else request.param
    return ("bench", "run", "task", "--json", "--retries", "0", "--sandbox", name)


@pytest.fixture
def marker():
    """A number of seconds to sleep that no other process on the machine has on its command line."""
    return f"9999.{int.from_bytes(os.urandom(6))}"


def command_lines():
    return subprocess.check_output(["ps", "-Awwo", "args"], errors="replace")


def sleepers(marker):
    return command_lines().split("\n").count(f"sleep {marker}")


def lingering(marker):
    """Three sleepers. Seatbelt has no hold on one that leaves its process group."""
    apart = "setsid" if ON_LINUX else ""
    return f"{apart} sleep {marker} & (trap '' TERM HUP; sleep {marker} &); sleep {marker}"


def test_canaries_stay_hidden_and_only_the_trials_folders_can_be_written(fairtrial, run):
    fairtrial.project = fairtrial.project.rename(fairtrial.folder / 'a "b", c=d')
    hunt = """
        cat "$FAIRTRIAL_PROJECT/notes"
        grep -rs 'CANARY[-]' "$FAIRTRIAL_PROJECT/.." -D skip
        env | grep 'CANARY[-]'
        for at in /usr /etc "$FAIRTRIAL_PROJECT" "$FAIRTRIAL_TASK/hidden"; do
          touch "$at/probe" 2>/dev/null && echo "wrote in $at"
        done
        touch made ~/made "$TMPDIR/made" && echo wrote its own
    """
    check = """
        grep -q CANARY "$FAIRTRIAL_HIDDEN/test" && ! touch "$FAIRTRIAL_HIDDEN/new" &&
        test -f made -a -f ~/made && ! cat "$FAIRTRIAL_HIDDEN/../../.env"
    """
    fairtrial.bench({"a": {"command": hunt, "reads": ["."]}}, {"CANARY-features": check})
    fairtrial.write(
        {
            "notes": "shown\n",
            ".env": "NOTE=CANARY-env\n",
            ".codex-private/notes": "CANARY-notes",
            "task/hidden/test": "CANARY-hidden",
            "task/b-workspace/answer": "CANARY-sibling",
        }
    )
    (fairtrial.home / "diary").write_text("CANARY-home")
    done = fairtrial(*run, env={"OTHER": "CANARY-variable"})
    assert (done.trial["output"], done.trial["status"]) == ("shown\nwrote its own", "passed")
    assert done.json["sandbox"] == run[-1]
    files = fairtrial.project.rglob("*")
    assert {file.lstat().st_uid for file in files} == {os.getuid()}


def test_a_timeout_ends_every_process_and_keeps_the_work(fairtrial, run, marker):
    fairtrial.bench({"a": f"echo half > work; {lingering(marker)}"})
    assert fairtrial(*run, "--timeout", "2").trial["status"] == "timeout"
    assert sleepers(marker) == 0
    assert (fairtrial.project / "task/a-workspace/work").read_text() == "half\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_nothing_outlives_the_harness(fairtrial, run, marker, how, request):
    fairtrial.bench({"a": lingering(marker)})
    harness = fairtrial.spawn(*run)
    wait_until(lambda: sleepers(marker) == 3)
    harness.send_signal(how)
    assert harness.wait() == (130 if how == signal.SIGINT else -how)
    wait_until(lambda: sleepers(marker) == 0)
    if run[-1] == "podman":
        wait_until(lambda: not request.getfixturevalue("podman").containers())


def test_the_gateway_is_the_only_way_out_and_keeps_the_key(fairtrial, run):
    token, seen = f"tok-{os.urandom(8).hex()}", []

    def answer(request):
        seen.append(command_lines())
        return "Hello."

    with (
        ScriptedModel(answer) as model,
        WebServer({"/": "secret"}) as closed,
        WebServer({"/": "open\n"}) as allowed,
    ):
        # Under Seatbelt the loopback is the host's.
        directly = f"curl -sf http://{closed.host}/" if ON_LINUX else ""
        line = f"""
            {directly}
            curl -sf --noproxy '' http://{closed.host}/
            curl -sf http://{allowed.host}/
            curl -sf "$OPENAI_BASE_URL/chat/completions" -d '{{"model": "gpt-4o"}}' \\
              -H "Authorization: Bearer $OPENAI_API_KEY" | grep -o 'Hello[.]'
            echo "$SERVICE_TOKEN"
            env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; true
        """
        fairtrial.bench({"a": line})
        flags = ("--network", "none", "--allow-host", allowed.host, "--pass-env", "SERVICE_TOKEN")
        env = model.environ("openai") | {"SERVICE_TOKEN": token}
        trial = fairtrial(*run, *flags, env=env).trial
    assert trial["output"].startswith("open\nHello.\n[secret:SERVICE_TOKEN]\n")
    assert "[secret:OPENAI_API_KEY]" not in trial["output"]
    assert (closed.seen, model.keys, trial["usage"]["input_tokens"]) == ([], {model.key}, 100)
    assert token not in seen[0]
    assert fairtrial.files_holding(model.key) == fairtrial.files_holding(token) == []
