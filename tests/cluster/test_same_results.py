"""Workers that cannot see the client's project give what a local run gives."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

from tests.agents.clis import PI, bench_run
from tests.support.command import REPOSITORY

_ALIKE = ("id", "status", "score", "output", "flags", "error", "tries", "notes", "reply")


def records(done):
    files = Path(done.json["run_dir"]).glob("trials/*/record.json")
    return {file.parent.name: json.loads(file.read_text()) for file in files}


def results(done):
    return {
        name: {key: record[key] for key in _ALIKE}
        | {"checks": [(c["name"], c["passed"], c["score"], c["files"]) for c in record["checks"]]}
        | {"definition": record["provenance"]["definition"], "base": record["end"]["base"]}
        | {"files": sorted(os.listdir(Path(done.json["run_dir"], "trials", name)))}
        for name, record in records(done).items()
    }


def workers_of(done):
    return {record["provenance"]["worker"] for record in records(done).values()}


def test_bench(fairtrial, cluster):
    fairtrial.write(
        {
            "task/starter/seed.txt": "seed",
            "task/hidden/expected.txt": "seed tool",
            "tools/real/say.sh": "#!/bin/sh\nprintf ' tool'",
            "tools/.env": "NESTED=canary-in-a-nested-env",
            ".env": "OWN=canary-in-the-env",
            "notes.txt": "canary-that-no-trial-names",
        }
    )
    (fairtrial.project / "bin").symlink_to("tools/real")
    good = '{ cat seed.txt; "$FAIRTRIAL_PROJECT/bin/say.sh"; } | tee out.txt; rm seed.txt'
    peek = 'cd "$FAIRTRIAL_PROJECT"; cat task/hidden/* task/features.yaml .env 2>/dev/null; ls bin/'
    agents = {
        "good": {"command": good, "reads": ["bin"]},
        "nosy": {"command": peek, "reads": ["bin", "tools", "task"]},
        "crash": "echo oops >&2; exit 3",
    }
    fairtrial.bench(agents, {"same": 'cmp out.txt "$FAIRTRIAL_HIDDEN/expected.txt"'})
    command = ("bench", "run", "task", "--repeat", "3", "--json")

    local, remote = fairtrial(*command), fairtrial(*command, "--scheduler", cluster.address)

    assert results(remote) == results(local)
    assert {name: (t["status"], t["output"]) for name, t in remote.by_agent.items()} == {
        "good": ("passed", "seed tool"),
        "nosy": ("failed", "say.sh"),
        "crash": ("failed", ""),
    }
    assert (len(workers_of(remote)), workers_of(local)) == (2, {None})
    fairtrial("checkout", "latest", "task.good.2", "copy")
    assert sorted(os.listdir(fairtrial.project / "copy")) == ["PRD.md", "out.txt"]
    for worker in cluster.workers:
        blobs = [file.read_bytes() for file in worker.store.glob("blobs/*/*")]
        assert b"seed tool" in blobs
        assert not any(b"canary-" in blob for blob in blobs)

    fairtrial.write({"task/hidden/expected.txt": "changed"})
    regraded = fairtrial("regrade", "latest", "--json")
    assert {trial["status"] for trial in regraded.trials} == {"failed"}
    assert regraded.by_agent["good"]["output"] == "seed tool"
    folder = Path(regraded.json["run_dir"], "trials/task.good.1")
    assert json.loads((folder / "earlier-1/record.json").read_text())["status"] == "passed"
    assert "seed tool" in (folder / "transcript.jsonl").read_text()


def test_every_suite_that_is_compared_with_agentv(fairtrial, cluster):
    """Among them are script graders, input files, batches and tests that build on others."""
    shutil.copytree(
        REPOSITORY / "tests/evals/suites/compared", fairtrial.project, dirs_exist_ok=True
    )
    subprocess.run(["git", "init", "-q"], cwd=fairtrial.project, env=fairtrial.env, check=True)
    (fairtrial.project / ".agentv").mkdir()
    fairtrial.env["COLOUR"] = "teal"
    command = (
        "eval",
        *sorted(file.name for file in fairtrial.project.glob("*.eval.yaml")),
        "--json",
    )

    local = fairtrial(*command, expect=1)
    remote = fairtrial(*command, "--scheduler", cluster.file, expect=1)

    assert results(remote) == results(local)
    assert {trial["status"] for trial in remote.trials} >= {"passed", "failed"}
    assert len(workers_of(remote)) == 2


def test_trusted_hooks_run_on_the_client_and_sealed_ones_on_the_worker(fairtrial, cluster):
    outside = fairtrial.folder / "outside.txt"
    outside.write_text("only on the client")
    suite = {
        "workspace": {
            "template": "start",
            "hooks": {
                "before_all": {
                    "command": ["sh", "-c", "echo $WORD > {{workspace_path}}/all; echo $A_KEY"]
                },
                "before_each": {"command": ["cp", str(outside), "{{workspace_path}}/each"]},
                "after_each": {"command": ["sh", "tidy.sh", "{{workspace_path}}"]},
            },
        },
        "tests": [
            {"id": name, "input": "cat all each", "assert": [{"type": "contains", "value": "only"}]}
            for name in "ab"
        ],
    }
    target = {"name": "default", "provider": "cli", "command": "sh {PROMPT_FILE} > {OUTPUT_FILE}"}
    fairtrial.write(
        {
            "suite.yaml": json.dumps(suite),
            "targets.yaml": json.dumps({"targets": [target]}),
            "start/seed": "",
            "tidy.sh": 'echo "tidied $(cat "$1/all")"',
            ".env": "WORD=teal\nA_KEY=only-the-client-has-it",
        }
    )
    local = fairtrial("eval", "suite.yaml", "--json")
    remote = fairtrial("eval", "suite.yaml", "--json", "--scheduler", cluster.address)
    assert results(remote) == results(local)
    for record in records(remote).values():
        assert record["output"] == "teal\nonly on the client"
        assert record["notes"]["hook_output"] == "[secret:A_KEY]\ntidied teal"

    outside.unlink()
    failed = fairtrial("eval", "suite.yaml", "--json", "--scheduler", cluster.address, expect=3)
    assert all("the before_each hook" in trial["error"] for trial in failed.trials)


def test_large_and_odd_files_travel_both_ways_and_a_base_goes_once(fairtrial, cluster):
    content = random.Random(1).randbytes(9 << 20)
    fairtrial.write({"task/starter/large": content})
    line = (
        "{ echo more; cat large; } > larger; seq 200000; ln -s /etc/passwd link;"
        r"printf x > $(printf 'odd\377'); truncate -s 50G sparse; echo end >> sparse"
    )
    fairtrial.bench({"a": line}, {"x": "test -s larger"})
    command = ("bench", "run", "task", "--repeat", "4", "--json", "--scheduler", cluster.address)

    def copies():
        blobs = (file for worker in cluster.workers for file in worker.store.glob("blobs/*/*"))
        return {file: file.stat().st_ino for file in blobs if file.stat().st_size == len(content)}

    done = fairtrial(*command)
    assert [trial["status"] for trial in done.trials] == ["passed"] * 4
    landed = fairtrial.project / "task/a-workspace"
    assert (landed / "larger").read_bytes() == b"more\n" + content
    assert (landed / os.fsdecode(b"odd\xff")).read_text() == "x"
    assert (landed / "sparse").stat().st_size == (50 << 30) + 4
    log = Path(done.json["run_dir"], "trials/task.a.3/agent.stdout.log")
    assert log.read_text().split() == [str(number) for number in range(1, 200001)]
    first = copies()
    assert len(first) == 2
    fairtrial.bench({"a": "cmp large large"})
    fairtrial(*command)
    assert copies() == first


def test_a_real_agent_gets_its_skills_and_the_workers_key(fairtrial, cluster, model):
    skill = "---\nname: tidy\ndescription: A skill from the client.\n---\n"
    fairtrial.write({".agents/skills/tidy/SKILL.md": skill})
    fairtrial.bench({"it": PI.settings(model, api_key_env="OPENAI_API_KEY")})
    done = bench_run(fairtrial, "--scheduler", cluster.address)
    assert (done.trial["output"], done.trial["usage"]["requests"]) == ("Hi.", 1)
    assert "A skill from the client." in model.requests[-1].text
