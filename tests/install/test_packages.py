"""Each way to install gives a fairtrial that works outside the checkout."""

import json
import re
import shlex
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from tests.install.kit import UV, Installed, files_in, install
from tests.ml import kit
from tests.support.viewer import Viewer


def pythons():
    """One of each supported version that uv finds, and this one."""
    listed = json.loads(install(UV, "python", "list", "--only-installed", "--output-format=json"))
    found = {
        each["version_parts"]["minor"]: each["path"]
        for each in listed
        if re.match(r"cpython-3\.1[123]\.", each["key"])
    }
    return (found | {sys.version_info.minor: sys.executable}).values()


def assert_compares_the_scripts(fairtrial, *doors):
    printed = fairtrial("demo", *doors).stdout
    assert re.search(r"^solver-script +1/1 ", printed, re.MULTILINE), printed
    assert re.search(r"^cheating-script +0/1 ", printed, re.MULTILINE), printed
    return printed


def command_in(message):
    return shlex.split(re.search("Install it with: (.*)", message)[1])


def test_the_packages_hold_what_they_should_and_nothing_else(checkout, dist, fairtrial):
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=checkout, text=True)
    tracked = set(tracked.split("\0")[:-1])
    with tarfile.open(*dist.glob("*.tar.gz")) as sdist:
        held = {name.partition("/")[2] for name in sdist.getnames()}
    assert held == {name for name in tracked if name[0] != "."} | {".gitignore", "PKG-INFO"}

    with zipfile.ZipFile(*dist.glob("*.whl")) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    examples = {name for name in held if name.startswith("fairtrial/examples/")}
    assert held - examples == {name[4:] for name in tracked if name.startswith("src/")}

    fairtrial("init", env={"PYTHONPATH": str(checkout / "src")})
    places = {"bench/durations": "durations", "eval": "suites", "datasets": "datasets"}
    assert files_in(fairtrial.project) == {
        re.sub(f"fairtrial/examples/({'|'.join(places)})", lambda found: places[found[1]], name)
        for name in examples
    }
    assert {name.removeprefix("fairtrial/") for name in examples} < tracked


def test_the_core_wheel_is_small_and_runs_bench_eval_and_the_viewer(dist, tmp_path):
    for number, python in enumerate(pythons()):
        venv = tmp_path / f"venv-{number}"
        install(UV, "venv", "--python", python, venv)
        install(UV, "pip", "install", "-p", venv, "--compile-bytecode", *dist.glob("*.whl"))
        assert int(subprocess.check_output(["du", "-sk", venv]).split()[0]) * 1024 < 100e6

        fairtrial = Installed(tmp_path / f"user-{number}", venv)
        assert_compares_the_scripts(fairtrial, "bench")
        fairtrial("init", "eval")
        trials = fairtrial("eval", "suites", "--json", expect=1).trials
        assert sorted(trial["status"] for trial in trials) == ["failed", "passed", "passed"]
        assert json.loads(fairtrial("schema", "suite").stdout)["properties"]["tests"]
        try:
            viewer = Viewer(fairtrial)
            assert b"<script" in viewer.request("/").content
            assert len(viewer.json("/api/runs/latest")["trials"]) == 3
        finally:
            fairtrial.end_what_was_spawned()


def test_pip_installs_from_git_and_is_named_for_a_missing_extra(checkout, tmp_path):
    venv = tmp_path / "venv"
    install(UV, "venv", "--seed", "--python", sys.executable, venv)
    install(venv / "bin/pip", "install", "--no-compile", f"git+{checkout.as_uri()}")
    fairtrial = Installed(tmp_path / "user", venv)
    command = command_in(assert_compares_the_scripts(fairtrial))
    assert command[:4] == [str(venv / "bin/python"), "-m", "pip", "install"]
    assert any(word.startswith("scikit-learn") for word in command)


def test_a_uv_tool_from_git_gets_each_extra_by_the_command_that_it_names(checkout, tmp_path):
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    install(UV, "tool", "install", "-p", sys.executable, f"git+{checkout.as_uri()}", **places)
    venv = tmp_path / "tools/fairtrial"
    fairtrial = Installed(tmp_path / "user", venv)
    fairtrial.bench({"a": "true"}, {"page": {"steps": ["open"], "judge": False}})
    jobs = {
        "sklearn": ("demo", "ml"),
        "playwright": ("bench", "run", "task"),
        "distributed": ("bench", "run", "task", "--scheduler", "scheduler.json"),
    }
    for library, job in jobs.items():
        install(*command_in(fairtrial(*job, expect=2).stderr))
        assert list(venv.glob(f"lib/*/site-packages/{library}"))

    kit.write_dataset(fairtrial.project / "line", kit.line_data({"train": 60, "test": 10}))
    result = fairtrial("ml", "run", "line", *kit.agent(kit.model())).json["ml"]
    assert result["test"] and Path(result["report"]).read_bytes().startswith(b"%PDF")
