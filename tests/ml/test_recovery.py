"""Crashes, deleted folders, and runs side by side."""

import json
import os
import shutil
from pathlib import Path

from tests.ml import kit
from tests.support.command import wait_until

# The test lets a script go on by putting a file where the script can see it.
WAITS = """
import time
if {when}:
    print("WAITING", flush=True)
    while not os.path.exists(sys.prefix + "/go"):
        time.sleep(0.02)
"""


def wait_for_script(fairtrial, pattern):
    wait_until(lambda: any("WAITING" in log.read_text() for log in fairtrial.store.glob(pattern)))


def kill(process):
    process.kill()
    process.wait()


def test_a_killed_run_resumes_without_training_again_after_another_took_its_place(fairtrial):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 200, "test": 20}))
    stamped = "model['at'] = time.time()"
    waits = kit.model(trained=stamped, before_inference=WAITS.format(when="model['rows'] > 100"))
    flags = (*kit.agent(kit.shifted(9), waits), "--no-refit")
    process = fairtrial.spawn("ml", "run", "line", *flags)
    wait_for_script(fairtrial, "runs/*/trials/iteration_1*/**/inference.stdout.log")
    [killed] = os.listdir(fairtrial.store / "runs")
    workspace = fairtrial.project / "workspace"
    weights = "model_training/training_artifacts/model.json"
    trained = (workspace / "run/current_iteration/current_step" / weights).read_text()

    assert "Kept" in fairtrial("ml", "clean", "--workspace").stdout
    beside = fairtrial("ml", "run", "line", *kit.agent(kit.shifted(2))).json["ml"]
    kill(process)
    assert json.loads((workspace / "best_iteration_snapshot" / weights).read_text())["shift"] == 9
    after = fairtrial("ml", "run", "line", *kit.agent(kit.shifted(4))).json["ml"]
    for folder in ("prepared_datasets", "prepared_test_sets"):
        shutil.rmtree(fairtrial.project / folder)

    (workspace / "runs" / killed / "run/shared/environments/0/go").touch()
    resumed = fairtrial("resume", killed, "--json").json["ml"]
    assert Path(resumed["output_dir"], "best_iteration_snapshot", weights).read_text() == trained
    assert [round(each["test"]["MAE"]) for each in (resumed, beside, after)] == [1, 2, 4]
    assert not os.listdir(workspace / "runs")

    fairtrial.write({"outputs/mine/notes.txt": "mine", "workspace/notes.txt": "mine"})
    fairtrial("ml", "prepare", "line")
    fairtrial("ml", "clean", killed)
    assert len(os.listdir(fairtrial.project / "outputs")) == 3
    fairtrial("ml", "clean", "--all")
    left = (path for path in fairtrial.project.glob("[opw]*/**/[!.]*") if path.is_file())
    assert sorted(str(path.relative_to(fairtrial.project)) for path in left) == [
        "outputs/mine/notes.txt",
        "workspace/notes.txt",
    ]


def test_an_interrupted_run_is_exported_and_resumes_after_its_workspace_is_deleted(fairtrial):
    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 60, "test": 20}))
    waits = f"echo WAITING; while [ ! -e {fairtrial.home}/go ]; do sleep 0.05; done"
    flags = (*kit.agent(kit.shifted(9), f"{waits}\n{kit.model()}"), "--reads", fairtrial.home)
    process = fairtrial.spawn("ml", "run", "line", *flags)
    wait_for_script(fairtrial, "runs/*/trials/iteration_1*/agent.stdout.log")
    process.terminate()
    so_far = json.loads(process.communicate()[0])["ml"]
    assert (process.returncode, so_far["best_iteration"], so_far["test"]) == (130, 0, None)
    assert "fairtrial resume" in Path(so_far["output_dir"], "README.md").read_text()

    shutil.rmtree(fairtrial.project / "workspace")
    (fairtrial.home / "go").touch()
    result = fairtrial("resume", "latest", "--json").json["ml"]
    assert result["best_iteration"] == 1 and result["test"]["MAE"] < 2
