"""The server's guards, and its answers to bad requests."""

import os
from pathlib import Path

from fairtrial.store import Store
from tests.support.stored_runs import record, results, store_run


def test_it_listens_on_loopback_alone(viewer):
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [s[1] for s in sockets if s[1].endswith(f":{viewer.port:04X}") and s[3] == "0A"]
    assert listening == [f"0100007F:{viewer.port:04X}"]


def test_every_request_needs_the_token_and_its_own_host_and_origin(fairtrial, viewer):
    fairtrial.write({"task/PRD.md": "Build it."})
    refused = [
        {"query": ""},
        {"query": "token=%C3%A9"},
        {"query": viewer.query[:-1]},
        {"headers": {"Host": f"rebound.example:{viewer.port}"}},
        {"headers": {"Host": "localhost.example"}},
        {"headers": {"Origin": "http://127.0.0.1:1"}},
        {"headers": {"Origin": "null"}},
    ]
    for path, body in (("/", None), ("/api/runs", None), ("/api/task/workspaces", "task")):
        for options in refused:
            assert viewer.request(path, body=body, **options).status == 403, (path, options)
        assert not list(fairtrial.project.glob("task/*-workspace"))
        forwarded = {"Host": "localhost:9", "Origin": "http://localhost:9"}
        assert viewer.request(path, body=body, headers=forwarded).status == 200


def test_no_file_outside_a_trial_is_served(fairtrial, viewer):
    fairtrial.write({"canary.png": "canary", "output/unlisted.png": "canary"})
    canary, output = fairtrial.project / "canary.png", fairtrial.project / "output"
    (output / "link.png").symlink_to(canary)
    ml = {"output_dir": str(output), "plots": ["link.png"], "code": ["link.png", "../canary.png"]}
    trial = record()
    folder = store_run(Store(fairtrial.store), [trial], result={"ml": ml})
    root = folder.trial(trial.id)
    (root / "link.png").symlink_to(canary)
    (root / "project").symlink_to(fairtrial.project)
    os.mkfifo(root / "pipe")
    up = "..%2F" * 5
    names = ["link.png", "project/canary.png", "pipe", f"{up}canary.png", "a%00b"]
    paths = [f"trials/{trial.id}/files/{name}" for name in names]
    paths += [f"trials/{up}/files/canary.png", "plots/link.png", "plots/unlisted.png"]
    for path in paths:
        assert viewer.request(f"/api/runs/{folder.id}/{path}").status in (400, 404), path
    assert viewer.json(f"/api/runs/{folder.id}")["ml"]["code"] == []
    listed = viewer.json(f"/api/runs/{folder.id}/trials/{trial.id}")["files"]
    assert [file["name"] for file in listed] == ["record.json"]


def test_bad_requests_are_explained(fairtrial, viewer):
    fairtrial.bench({"idle": "true"})
    run = f"/api/runs/{store_run(Store(fairtrial.store), [record()]).id}"
    launch = {"task": "task", "models": ["idle"]}
    for path, body, words in [
        ("/api/runs/gone", None, "there is no run 'gone'"),
        (f"{run}/trials/gone", None, "has no trial 'gone'"),
        (f"{run}/trials/task.agent.1/transcript?start=x", None, "Expected `int`"),
        (f"{run}/compare/luck", None, "luck"),
        (f"{run}/cancel", {}, "is not running"),
        ("/api/runs", launch | {"task": ".."}, "no task folder"),
        ("/api/runs", launch | {"models": ["gone"]}, "gone-workspace"),
        ("/api/runs", launch | {"workers": 0}, "workers"),
        ("/api/runs", launch | {"sandbox": "none"}, "sandbox"),
    ]:
        response = viewer.request(path, body=body)
        assert (response.status, words in response.content.decode()) == (400, True), path


def test_a_damaged_or_killed_run_does_not_hide_the_rest(fairtrial, viewer):
    store = Store(fairtrial.store)
    (store_run(store, [record()]).path / "run.json").write_text("{")
    killed = store_run(store, results("a", [True, True]), ended=None, counts={})
    (killed.trial("task-1.a.1") / "record.json").unlink()
    history = viewer.json("/api/runs")
    assert [(r["state"], r["info"]["counts"]) for r in history["runs"]] == [
        ("interrupted", {"passed": 1})
    ]
    assert "run.json" in history["unreadable"][0]
    trials = viewer.json(f"/api/runs/{killed.id}")["trials"]
    assert [trial["status"] for trial in trials] == ["passed", "interrupted"]


def test_a_busy_port_is_named(fairtrial, viewer):
    assert f"port {viewer.port}" in fairtrial("view", "--port", viewer.port, expect=2).stderr
