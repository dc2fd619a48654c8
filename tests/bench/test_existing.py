"""`bench judge` and `preview`."""

import json
import re
import signal
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.bench.apps import (
    judge_of,
    judged,
    run,
    sees,
    server,
    task,
    verdict,
    write_features,
)
from tests.support.command import processes_named
from tests.support.web_server import WebServer

JUDGE = ("bench", "judge", "--project", "task/a-workspace", "--features", "task/features.yaml")


def state_of(folder):
    return {path: path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*"))}


def test_a_folder_is_judged_unchanged_into_1shotbenchs_files(fairtrial):
    messy = server(
        "open('log.txt', 'w'); os.remove('seed.txt') if path == '/x' else 0; return 'Hi'"
    )
    fairtrial.write({"task/a-workspace/server.py": messy, "task/a-workspace/seed.txt": ""})
    fairtrial.write({"profile.yaml": "start: sleep 987654 & python3 server.py\nport: 8200"})
    features = {"a": judged({"action": "open", "path": "/x", "ms": 0}), "b": judged()}
    features |= {"c|d": judged(), "seed": {"check": "test -f seed.txt"}}
    write_features(fairtrial, features, {"start": "false"})
    before = state_of(fairtrial.project / "task")
    words = {"Feature a": "pass", "Feature b": "fail", "Feature c": "uncertain"}
    with judge_of({key: [verdict(word)] for key, word in words.items()}) as judge:
        flags = ("--profile", "profile.yaml", "--eval-id", "first", "--no-judge-images")
        said = fairtrial(*JUDGE, *flags, env=judge.environ()).stdout
    assert "2 passed, 1 failed, 1 uncertain: 50%" in said
    assert "data:image" not in judge.requests[0].text
    assert state_of(fairtrial.project / "task") == before
    assert processes_named("987654") == processes_named(str(fairtrial.folder)) == []

    output = fairtrial.project / "evals/first"
    assert {path.name for path in output.iterdir()} == {
        *("summary.json", "report.md", "run.json", "setup.json", "setup-context.json"),
        *("evidence", "judgments", "screenshots", "jobs", "logs"),
    }
    summary = json.loads((output / "summary.json").read_text())
    counts = {"total_features": 4, "passed": 2, "failed": 1, "uncertain": 1, "correctness_pct": 50}
    named = {"eval_id": "first", "label": "llm-judge", "base_url": "http://127.0.0.1:8200"}
    assert summary.items() >= (counts | named | {"judge_model": "gpt-4o-mini"}).items()
    judgment = json.loads((output / "judgments/a.json").read_text())
    assert judgment in summary["judgments"]
    assert (judgment["verdict"], judgment["confidence"]) == ("pass", 0.9)
    evidence = json.loads((output / "evidence/a.json").read_text())
    assert evidence["visible_text"] == "Hi"
    assert (output / "screenshots/a.1.last.png").samefile(evidence["screenshot_path"])
    assert "Give another --eval-id" in fairtrial(*JUDGE, "--eval-id", "first", expect=2).stderr


def test_an_app_that_already_runs_is_judged_by_its_steps_in_a_dry_run(fairtrial):
    fairtrial.write({"task/a-workspace/server.py": "raise SystemExit(1)"})
    write_features(fairtrial, {"x": judged(sees("Running"))})
    with WebServer({"/": "Running"}) as app:
        url = f"http://127.0.0.1:{app.port}"
        done = fairtrial(*JUDGE, "--base-url", url, "--dry-run", "--json")
    assert (done.trial["status"], done.json["judge"]["correctness_pct"]) == ("passed", 100)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--eval-id", "../x"), "must be a plain name"),
        (("--eval-id", ".."), "must be a plain name"),
        (("--base-url", "file:///etc"), "is not a web address"),
        (("--prd", "absent.md"), "absent.md: is not a file"),
        (("--keep-judge-workspace",), "--keep-judge-workspace is not supported"),
        (("--thinking", "high"), "need --judge-agent"),
        (("--judge-model", "anthropic/m"), "needs ANTHROPIC_API_KEY"),
        (("--judge-agent", "claude"), "the judge: `claude` is not on PATH"),
    ],
)
def test_bad_flags_are_refused(fairtrial, flags, message):
    fairtrial.write({"task/a-workspace/index.html": ""})
    write_features(fairtrial, {"x": judged()})
    assert message in fairtrial(*JUDGE, *flags, expect=2).stderr


def test_preview_serves_a_trials_app_and_its_back_end_until_interrupted(fairtrial, quiet_port):
    files = {"server.py": server("return f'Page {path} in {os.getcwd()}'")}
    files["api.py"] = server("return 'Back end'")
    service = {"command": "python3 api.py", "ready_url": f"127.0.0.1:{quiet_port}"}
    app = {"start": "python3 server.py marker-of-preview", "services": [service]}
    task(fairtrial, {"a": files, "broken": {"notes.txt": ""}}, {"x": judged()}, app)
    run(fairtrial)
    assert "did not start" in fairtrial("preview", "latest", "broken", expect=2).stderr

    process = fairtrial.spawn("preview", "latest", "a", "--port", "0")
    url = re.search(r"http://\S+", next(line for line in process.stdout if "Serving" in line))[0]
    fetch = build_opener(ProxyHandler({})).open
    assert fetch(f"{url}/books").read() == b"Page /books in /trial/workspace"
    assert fetch(f"http://127.0.0.1:{quiet_port}").read() == b"Back end"
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    assert processes_named("marker-of-preview") == []
