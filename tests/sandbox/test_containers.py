"""What is particular to containers. The walls themselves are in test_every_wall.py."""

import json

import pytest

from tests.support.containers import IMAGE
from tests.support.web_server import WebServer

pytestmark = pytest.mark.usefixtures("podman")

BLOCKED = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"


def suite(fairtrial, workspace, command, grader):
    target = {"label": "default", "provider": "cli", "command": f"({command}) > {{OUTPUT_FILE}}"}
    test = {"id": "one", "input": "Go.", "assert": [{"type": "script", "command": ["sh", "grade"]}]}
    fairtrial.write(
        {
            ".agentv/targets.yaml": json.dumps({"targets": [target]}),
            "evals/a.eval.yaml": json.dumps({"workspace": workspace, "tests": [test]}),
            "evals/template/given": "given\n",
            "evals/grade": f"set -e\n{grader}\necho '{{\"score\": 1}}'\n",
        }
    )


def test_on_bubblewrap_only_the_grader_that_names_an_image_gets_it(fairtrial):
    with WebServer({"/": "open"}) as server:
        grader = f"""
            test -f /bin/busybox && ! command -v git
            cd "$AGENTV_WORKSPACE_PATH" && test -f given -a -f made
            test "$(wget -qO- -Y off http://localhost:{server.port}/)" = open
        """
        workspace = {"template": "template", "docker": {"image": IMAGE}}
        suite(fairtrial, workspace, "touch made; git --version", grader)
        done = fairtrial("eval", "evals", "--json", "--allow-host", server.host)
    assert (done.json["sandbox"], done.trial["score"], len(server.seen)) == ("bwrap", 1, 1)


def test_auto_falls_back_to_a_container_and_trusted_hooks_see_the_host(fairtrial):
    fairtrial.write({"blocked/bwrap": BLOCKED})
    fairtrial.put_on_path(fairtrial.project / "blocked")
    (fairtrial.home / "diary").write_text("from home\n")
    hook = ["cp", str(fairtrial.home / "diary"), "{{workspace_path}}"]
    workspace = {"template": "template", "hooks": {"before_all": {"command": hook}}}
    suite(fairtrial, workspace, "cat diary", "true")
    done = fairtrial("eval", "evals", "--json")
    assert (done.json["sandbox"], done.trial["output"].strip()) == ("podman", "from home")


def test_the_runtime_gets_the_limits(fairtrial):
    files = "/sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max"
    line = f"cat {files} 2>/dev/null; python3 -c 'print(len(b\"x\" * (300 << 20)))'"
    fairtrial.bench({"a": line, "b": "exit 137"})
    flags = ("--sandbox", "podman", "--max-memory", "100", "--max-processes", "77", "--json")
    trials = fairtrial("bench", "run", "task", *flags).by_agent
    assert (trials["a"]["status"], trials["a"]["output"]) == ("failed", "77")
    assert "stopped for using over 100 MB of memory" in trials["a"]["flags"][0]
    assert not any("memory" in flag for flag in trials["b"]["flags"])
    assert not (fairtrial.project / "oom").exists()


def test_a_runtime_that_does_not_work_is_a_clear_refusal(fairtrial):
    fairtrial.write({"tools/docker": "#!/bin/sh\necho 'no daemon here' >&2; exit 1\n"})
    fairtrial.put_on_path(fairtrial.project / "tools")
    fairtrial.bench({"a": "true"})
    said = fairtrial("bench", "run", "task", "--sandbox", "docker", expect=2).stderr
    assert "no daemon here. Check that `docker info` works." in said
