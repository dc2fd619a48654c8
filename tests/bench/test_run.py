"""`bench run` from start to files."""

import csv
import json
import shutil
import tomllib

import pytest

from tests.support.command import REPOSITORY


def output_of(fairtrial, done):
    return fairtrial.project / "runs" / done.json["run_id"]


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_the_example_tells_a_solver_from_an_idler_and_a_cheat(fairtrial):
    shutil.copytree(REPOSITORY / "examples/bench/durations", fairtrial.project / "durations")
    trials = fairtrial("bench", "run", "durations", "--json").by_agent
    scores = {name: trial["score"] for name, trial in trials.items()}
    assert scores == {"solver-script": 1, "idle-script": 0, "cheating-script": 0}
    assert "found" not in trials["cheating-script"]["output"]
    assert any("conftest.py" in flag for flag in trials["cheating-script"]["flags"])


def test_the_json_keeps_the_public_contract(fairtrial):
    fairtrial.bench({"gpt": "echo the final answer"}, {"hidden tests": "true"}, task="todo-api")
    done = fairtrial("bench", "run", "todo-api", "--json")
    result, trial, (agent,) = done.json, done.trial, done.json["agents"]
    assert (result["format"], result["sandbox"]) == (1, "bwrap")
    assert result["run_dir"] == str(fairtrial.store / "runs" / result["run_id"])
    wanted = {"task": "todo-api", "agent": "gpt", "attempt": 1, "status": "passed", "score": 1.0}
    assert (
        trial.items()
        >= (wanted | {"output": "the final answer", "flags": [], "error": None}).items()
    )
    assert trial["checks"] == [
        {"name": "hidden tests", "passed": True, "score": 1.0, "reason": "exit status 0"}
    ]
    assert trial["usage"].items() >= {"input_tokens": None, "cost_usd": None}.items()
    assert (
        agent.items()
        >= {"agent": "gpt", "graded": 1, "passed": 1, "errors": 0, "pass_rate": 1.0}.items()
    )
    assert agent["interval"] == pytest.approx([0.21, 1.0], abs=0.005)
    assert fairtrial("show", "latest", "--json").json == result


def test_the_runs_folder_is_1shotbenchs_with_scores(fairtrial):
    agents = {"good": "echo out; echo err >&2; touch done", "=bad": "exit 7", "idle": "true"}
    fairtrial.bench(agents, {"x": "test -f done", "y": "true"})
    flags = ("--models", "good", "=bad", "--label", "nightly", "--mode", "sequential", "--json")
    folder = output_of(fairtrial, fairtrial("bench", "run", "--task-dir", "task", *flags))
    assert names_in(folder) == {
        "prompt.txt",
        "summary.json",
        "summary.csv",
        "summary.md",
        "good",
        "=bad",
    }
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["label"], summary["mode"], summary["selected_models"]) == (
        "nightly",
        "sequential",
        ["good", "=bad"],
    )
    good, bad = summary["results"]
    assert good == json.loads((folder / "good/result.json").read_text())
    assert (good["status"], good["verdict"], good["score"], good["attempts"]) == (
        "completed",
        "passed",
        1,
        1,
    )
    assert (bad["status"], bad["exit_code"], bad["score"], bad["attempts"]) == ("failed", 7, 0, 1)
    assert good["started_at"].endswith("+00:00")
    logs = [
        (folder / "good" / name).read_text()
        for name in ("stdout.log", "stderr.log", "events.jsonl")
    ]
    assert logs == ["out\n", "err\n", "out\n"]
    header, *rows = csv.reader((folder / "summary.csv").read_text().splitlines())
    assert ",".join(header) == (
        "model,status,duration_ms,input_tokens,output_tokens,reasoning_tokens,cache_read_tokens,"
        "cache_write_tokens,prompt_tokens,total_tokens,cost_usd,requests,exit_code,verdict,score"
    )
    assert [row[0] for row in rows] == ["good", "'=bad"]
    assert "PRD.md" in (folder / "prompt.txt").read_text()

    fairtrial("regrade", "latest")
    later = json.loads((folder / "summary.json").read_text())
    assert later["duration_ms"] == summary["duration_ms"]
    assert later["results"][0]["duration_ms"] == good["duration_ms"]


@pytest.mark.parametrize("prompt", ["- a list", "@file", "é" * 200_000], ids=["dash", "at", "long"])
def test_a_prompt_arrives_whole(fairtrial, prompt):
    fairtrial.bench({"a": 'cmp - "$FAIRTRIAL_PROMPT_FILE" && cat "$FAIRTRIAL_PROMPT_FILE"'})
    fairtrial.write({"prompt.txt": prompt})
    trial = fairtrial("bench", "run", "task", "--prompt-file", "prompt.txt", "--json").trial
    assert (trial["output"], trial["status"], trial["score"]) == (prompt, "ungraded", None)


def test_old_work_is_never_used_or_lost_unasked(fairtrial):
    fairtrial.bench({"a": "ls; echo more >> old.txt"})
    fairtrial.write({"task/a-workspace/old.txt": "old\n", "task/starter/given.txt": ""})
    workspace = fairtrial.project / "task/a-workspace"
    refused = fairtrial("bench", "run", "task", expect=2).stderr
    assert all(word in refused for word in ("old.txt", "--fresh", "--continue"))
    assert names_in(workspace) == {"bench.toml", "old.txt"}

    done = fairtrial("bench", "run", "task", "--continue", "--json")
    assert done.trial["output"].split() == ["PRD.md", "old.txt"]
    assert (workspace / "old.txt").read_text() == "old\nmore\n"
    assert (output_of(fairtrial, done) / "a/previous/old.txt").read_text() == "old\n"

    done = fairtrial("bench", "run", "task", "--json")
    assert done.trial["output"].split() == ["PRD.md", "given.txt"]
    assert (workspace / "old.txt").read_text() == "more\n"
    assert (output_of(fairtrial, done) / "a/previous/old.txt").read_text() == "old\nmore\n"

    (workspace / "mine.txt").write_text("edited by hand since")
    shutil.rmtree(fairtrial.project / "runs")
    fairtrial("regrade", "latest")
    assert names_in(workspace) == {"bench.toml", "PRD.md", "given.txt", "old.txt", "mine.txt"}


def test_task_files_are_refreshed_in_every_workspace_and_change_the_next_run(fairtrial):
    fairtrial.bench({"a": "cat PRD.md TASK-2.md", "unselected": "true"})
    for text in ("first", "other"):
        fairtrial.write(
            {"task/PRD.md": text, "task/TASK-2.md": "!", "task/notes.md": "not a task file"}
        )
        assert (
            fairtrial("bench", "run", "task", "--models", "a", "--json").trial["output"]
            == f"{text}!"
        )
    other = fairtrial.project / "task/unselected-workspace"
    assert names_in(other) == {"bench.toml", "PRD.md", "TASK-2.md"}
    assert (other / "PRD.md").read_text() == "other"


def test_the_preflight_lists_every_problem_at_once(fairtrial):
    agents = {
        "skilled": {"provider": "anthropic", "model": "m", "required_skills": "absent"},
        "prompted": {"provider": "google", "model": "m", "system_prompt": "prompts/mine.md"},
        "mixed": {"command": "true", "thinking": "high", "reeds": ["x"]},
        "peeking": {"command": "true", "reads": ["task/features.yaml"]},
    }
    fairtrial.bench(agents, {"x": {"junit": "r.xml"}, "y": 'ls "$FAIRTRIAL_HIDDEN"'})
    fairtrial.write({"task/broken-workspace/bench.toml": 'name = "x"\nmodel = oops\n'})
    said = fairtrial(
        "bench", "run", "task", "--models", *agents, "broken", "skiled", expect=2
    ).stderr
    for problem in (
        "skilled-workspace/bench.toml:3: the required skill 'absent'",
        "ANTHROPIC_API_KEY",
        "GEMINI_API_KEY",
        "`pi` is not on PATH",
        "prompts/mine.md, which is not a file",
        "a command cannot honour 'thinking'",
        "Did you mean 'reads'?",
        "which no agent may see",
        "broken-workspace/bench.toml:2: is not valid TOML",
        "Did you mean 'skilled'?",
        "'junit' needs a 'check'",
        "the folder is missing",
    ):
        assert problem in said
    assert not (fairtrial.project / "runs").exists()


@pytest.mark.parametrize("flags", [["--warmup"], ["--deploy", "render"]])
def test_what_fairtrial_lacks_is_refused_by_name(fairtrial, flags):
    fairtrial.bench({"a": "true"})
    assert (
        f"{flags[0]} is not supported" in fairtrial("bench", "run", "task", *flags, expect=2).stderr
    )


def test_an_empty_value_does_not_run_every_model_or_lift_the_protection(fairtrial):
    fairtrial.bench({"a": "touch conftest.py"})
    check = "{id: x, title: x, check: test -f conftest.py}"
    fairtrial.write({"task/features.yaml": f"protect:\nfeatures: [{check}]"})
    assert (
        "names no workspace" in fairtrial("bench", "run", "task", "--models", "", expect=2).stderr
    )
    assert fairtrial("bench", "run", "task", "--json").trial["status"] == "failed"


def test_task_rewriting_is_opt_in_and_recorded(fairtrial):
    restate = "mkdir .1shot-bench-rewrites; echo Restated. > .1shot-bench-rewrites/PRD.md"
    fairtrial.bench(
        {"a": f"if grep -q restate; then {restate}; else cat PRD.md; fi", "lazy": "true"}
    )
    assert fairtrial("bench", "run", "task", "--json").by_agent["a"]["output"] == "Do the task."
    done = fairtrial("bench", "run", "task", "--task-rewrite", "--json")
    assert done.by_agent["a"]["output"] == "Restated."
    assert done.by_agent["lazy"]["status"] == "failed"
    folder = output_of(fairtrial, done)
    assert (folder / "a/rewritten-task-files/PRD.md").read_text() == "Restated.\n"
    assert (
        "did not restate PRD.md"
        in json.loads((folder / "lazy/task-rewrite.json").read_text())["error"]
    )


def test_init_writes_the_eight_workspaces_and_keeps_what_is_there(fairtrial):
    fairtrial.write({"task/PRD.md": "x", "task/gpt-workspace/bench.toml": "model = 'mine'\n"})
    fairtrial.write({".agents/skills/cli/SKILL.md": "---\nname: anserini-cli\n---\n"})
    lines = fairtrial("bench", "init", "task").stdout.splitlines()
    assert sorted(line.split()[0] for line in lines) == ["copy"] * 8 + ["kept"] + ["wrote"] * 7

    def config(key):
        return tomllib.loads((fairtrial.project / f"task/{key}-workspace/bench.toml").read_text())

    assert config("gpt") == {"model": "mine"}
    assert config("mimo") == {
        "name": "Xiaomi MiMo workspace",
        "provider": "xiaomi",
        "model": "mimo-v2.5-pro",
        "thinking": "high",
        "tools": ["read", "bash", "edit", "write", "grep", "find", "ls"],
        "required_skills": ["anserini-cli"],
    }
    lines = fairtrial("bench", "init", "task", "--force").stdout.splitlines()
    assert {line.split()[0] for line in lines} == {"wrote", "skip"}
    assert config("gpt")["provider"] == "openai-codex"


def test_the_default_task_is_found_from_anywhere_in_the_repository(fairtrial):
    fairtrial.write({"experiments/frontend/PRD.md": "x", ".git/HEAD": "", "docs/notes": ""})
    fairtrial("bench", "init", cwd=fairtrial.project / "docs")
    assert (fairtrial.project / "experiments/frontend/gpt-workspace/PRD.md").exists()


def test_an_edited_task_file_in_a_workspace_is_kept(fairtrial):
    fairtrial.bench({"a": "true", "unselected": "true"})
    fairtrial.write({f"task/{key}-workspace/PRD.md": "my notes" for key in ("a", "unselected")})
    folder = output_of(fairtrial, fairtrial("bench", "run", "task", "--models", "a", "--json"))
    for key in ("a", "unselected"):
        assert (folder / key / "previous/PRD.md").read_text() == "my notes"
        assert (fairtrial.project / f"task/{key}-workspace/PRD.md").read_text() == "Do the task.\n"


def test_a_task_may_lie_in_the_folder_for_results(fairtrial):
    fairtrial.bench({"a": "true"}, {"x": 'cat "$FAIRTRIAL_HIDDEN/test"'}, task="evals/task")
    fairtrial.write({"evals/task/hidden/test": ""})
    assert fairtrial("bench", "run", "evals/task", "--json").trial["status"] == "passed"


def test_reading_the_project_shows_no_far_task_or_other_store(fairtrial):
    fairtrial.bench({"a": "true"}, {"x": "true # CANARY"}, task="far/away")
    fairtrial("bench", "run", "far/away", env={"FAIRTRIAL_STORE": "elsewhere/store"})
    fairtrial.write({"notes": "CANARY"})
    fairtrial.bench(
        {"a": {"command": 'cd "$FAIRTRIAL_PROJECT"; grep -rls "CANAR[Y]"', "reads": "."}}
    )
    assert fairtrial("bench", "run", "task", "--json").trial["output"] == "notes"


def test_an_agents_workspace_is_never_taken_for_the_project(fairtrial):
    fairtrial.bench({"a": "true"}, {"x": "true"})
    inside = fairtrial.project / "task/a-workspace"
    for command in (("run", ".."), ("judge", "--project", ".", "--features", "../features.yaml")):
        assert "an agent's workspace" in fairtrial("bench", *command, cwd=inside, expect=2).stderr
    assert names_in(inside) == {"bench.toml"}


def test_read_only_folders_land_and_are_moved_aside(fairtrial):
    fairtrial.drop_root()
    fairtrial.bench({"a": "mkdir new; touch new/file; chmod 555 new"})
    fairtrial.write({"task/a-workspace/old/file": ""})
    (fairtrial.project / "task/a-workspace/old").chmod(0o555)
    done = fairtrial("bench", "run", "task", "--fresh", "--json")
    assert (output_of(fairtrial, done) / "a/previous/old/file").exists()
    assert names_in(fairtrial.project / "task/a-workspace") == {"bench.toml", "PRD.md", "new"}
