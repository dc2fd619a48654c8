import json
import os

import pytest

from tests.support.git import commit, git


def hook(line):
    return {"command": ["sh", "-c", line], "cwd": "{{workspace_path}}"}


def words(record):
    return record["output"].split()


@pytest.fixture
def origin(fairtrial):
    folder = fairtrial.project / "origin"
    commit(folder, "first", {"a.txt": "one\n"})
    commit(folder, "second", {"a.txt": "one\ntwo\n", ".gitignore": "ignored\n"})
    git(folder, "tag", "v2")
    commit(folder, "ANSWER", {"a.txt": "one\ntwo\nANSWER\n"})
    return folder


def test_an_agent_finds_no_later_commit(evaluate, origin):
    search = f"""
        cd app; git log --all --reflog -p; git reflog; git fsck --lost-found; git remote -v
        git cat-file --batch-all-objects --batch | cat -v
        git cat-file -p {git(origin, "rev-parse", "HEAD")}
        git -C .. cat-file --batch-all-objects --batch | cat -v
        git -C {origin} log; cat {origin}/a.txt
    """
    tests = {"search": search, "history": "cd app; git log --format=%s; git blame -s a.txt"}
    repos = [{"path": "./app", "repo": "../origin", "commit": "v2"}]
    records = evaluate(tests, workspace={"repos": repos})
    assert "second" in records["search"]["output"]
    assert "ANSWER" not in records["search"]["output"]
    assert words(records["history"])[:2] == ["second", "first"]
    assert "2) two" in records["history"]["output"]
    assert records["history"]["provenance"]["commits"] == {"app": git(origin, "rev-parse", "v2")}
    assert records["history"]["flags"] == []


def test_a_branch_in_a_named_mirror_is_followed(fairtrial, evaluate, origin):
    fairtrial.write(
        {
            ".agentv/config.yaml": "git_cache: {mirrors: {'git@git.invalid:a/app': nowhere}}",
            ".agentv/config.override.yaml": "git_cache: {mirrors: {git.invalid/a/app: origin}}",
        }
    )
    repos = [{"path": "app", "repo": "https://git.invalid/a/app.git", "commit": "main"}]
    for text in ("before", "after"):
        commit(origin, text, {"a.txt": text})
        assert words(evaluate({"t": "cat app/a.txt"}, workspace={"repos": repos})["t"]) == [text]


def test_a_templates_links_bring_the_project_but_not_its_secrets(fairtrial, evaluate):
    files = ("skills/a.md", "skills/.env", "notes.md", ".env", "evals/start/own.md")
    fairtrial.write({name: f"# {name}\n" for name in files})
    (fairtrial.folder / "far.md").write_text("far")
    targets = ("skills", "notes.md", ".env", "evals/suite.yaml", "evals", "../far.md")
    for number, target in enumerate(targets):
        (fairtrial.project / f"evals/start/{number}").symlink_to(f"../../{target}")
    (fairtrial.project / "evals/start/near").symlink_to("own.md")
    line = "cat 0/* 0/.env [1-5] 4/*.yaml 2> /dev/null; readlink near"
    record = evaluate({"t": line}, workspace={"template": "start"})["t"]
    assert words(record) == ["#", "skills/a.md", "#", "notes.md", "own.md"]
    assert record["flags"] == ["the template links to what agents cannot see: 2, 3, 4, 5"]


def test_a_template_is_committed_and_each_edit_shows(fairtrial, evaluate):
    fairtrial.write({"evals/start/big [1]": "x" * (2 << 20), "evals/start/.git/config": "stale"})
    file = fairtrial.project / "evals/start/a.txt"
    for text in ("old", "new"):
        file.write_text(f"{text}\n")
        os.utime(file, (0, 0))
        tests = {"t": "git show HEAD:a.txt; echo more >> a.txt; git status --short; git ls-files"}
        record = evaluate(tests, workspace={"template": "start"})["t"]
        assert words(record) == [text, "M", "a.txt", "a.txt"]


@pytest.mark.parametrize(("scope", "set_ups"), [("suite", 1), ("attempt", 2)])
def test_hooks_run_in_order_and_tests_do_not_leak(fairtrial, evaluate, scope, set_ups):
    count = fairtrial.project / "count"
    hooks = {
        "before_all": hook(f'test -z "$(ls -A)" && echo all > log && echo x >> {count}'),
        "before_each": hook("echo {{test_id}} >> log"),
        "after_each": hook("tail -n 1 log"),
    }
    target = {"extends": "default", "hooks": {"before_each": hook("echo target >> log")}}
    script = "cat log; git status --short; echo agent >> log"
    own = {"input": script, "workspace": {"hooks": {"before_each": {"timeout_ms": 90_000}}}}
    workspace = {"scope": scope, "hooks": hooks}
    records = evaluate({"a": script, "b": own}, "--workers=1", workspace=workspace, target=target)
    for name, record in records.items():
        assert words(record) == ["all", name, "target"]
        assert record["notes"]["hook_output"] == "agent"
    assert len(count.read_text().split()) == set_ups


def test_a_hook_gets_its_context_and_starts_beside_its_file(fairtrial, evaluate):
    fairtrial.write(
        {
            "shared/workspace.yaml": """
                hooks:
                  before_each: {command: "./note.sh {{workspace_path}} {{case_metadata}}"}
                  after_all: {command: [touch, ended]}
            """,
            "shared/note.sh": '#!/bin/sh\necho "[$(cat), $2]" > "$1/context"',
        }
    )
    tests = {"t": {"input": "cat context", "metadata": {"n": 1}}}
    context, metadata = json.loads(
        evaluate(tests, workspace="../shared/workspace.yaml")["t"]["output"]
    )
    assert metadata == context["case_metadata"] == {"n": 1}
    assert (context["test_id"], context["case_input"]) == ("t", "cat context")
    assert (fairtrial.project / "shared/ended").exists()


def test_a_hook_on_an_agents_files_is_sealed(fairtrial, evaluate):
    canary = fairtrial.home / "canary"
    tests = {
        "a": f"echo 'touch {canary}' > planted.sh",
        "b": {"input": "ls", "depends_on": ["a"]},
    }
    run_planted = "if [ -f planted.sh ]; then touch ran; sh planted.sh; fi"
    hooks = {"before_each": hook(f"{run_planted}; true"), "after_each": hook(run_planted)}
    records = evaluate(tests, workspace={"hooks": hooks})
    assert words(records["b"]) == ["planted.sh", "ran"]
    assert "clean-up hook failed" in records["a"]["flags"][0]
    assert not canary.exists()


@pytest.mark.parametrize(
    ("hooks", "left"),
    [
        ({}, ["ignored", "new"]),
        ({"before_each": {"reset": "fast"}}, ["ignored"]),
        ({"after_each": {"reset": "strict"}}, []),
    ],
)
def test_reset_undoes_what_was_carried_over(evaluate, origin, hooks, left):
    workspace = {"repos": [{"path": "app", "repo": str(origin)}], "hooks": hooks}
    tests = {"a": "touch app/new app/ignored", "b": "ls app"}
    assert words(evaluate(tests, "--carry-over", workspace=workspace)["b"]) == ["a.txt", *left]


def test_a_failed_set_up_stops_only_its_own_tests(evaluate):
    broken = {
        "hook": ({"hooks": {"before_all": hook("echo no luck >&2; exit 7")}}, "status 7: no luck"),
        "slow": ({"hooks": {"before_each": hook("sleep 99") | {"timeout_ms": 50}}}, "timeout_ms"),
        "command": ({"env": {"required_commands": ["sh", "absent"]}}, "needs the command absent."),
        "module": ({"env": {"required_python_modules": ["os", "gone"]}}, "the Python module gone."),
        "repo": ({"repos": [{"path": "a", "repo": "./absent"}]}, "cannot read the repository"),
        "plugin": ({"plugins": {"clients": [], "install": ["a@b"]}}, "'a@b' is not known"),
        "file": ({"plugins": {"clients": [], "required_files": ["x"]}}, "after the sync: x"),
    }
    tests = {name: {"input": "ls", "workspace": each} for name, (each, _) in broken.items()}
    off = {"hooks": {"enabled": False, "before_all": hook("false")}}
    records = evaluate(tests | {"fine": {"input": "ls", "workspace": off}}, expect=3)
    assert records["fine"]["status"] == "passed"
    for name, (_, message) in broken.items():
        assert records[name]["status"] == "error"
        assert message in records[name]["error"]


def test_a_named_folder_is_copied_and_not_changed(fairtrial, evaluate, origin):
    fairtrial.write({"evals/start/unused": ""})
    tests = {"t": "ls; git log -1 --format=%s; rm a.txt"}
    record = evaluate(tests, "--workspace-path", origin, workspace={"template": "start"})["t"]
    assert words(record) == ["a.txt", "ANSWER"]
    assert git(origin, "status", "--short") == ""


def test_a_template_that_holds_the_suite_loses_the_answers(fairtrial, evaluate):
    fairtrial.write({"evals/check.sh": "# SECRET", "evals/task.md": "task", ".env": "A=SECRET"})
    fairtrial.write({"other/b.eval.yaml": "# SECRET"})
    test = {
        "input": "grep -rh 'SECRE[T]' .; git log -p | grep 'SECRE[T]'; cat evals/task.md",
        "expected_output": "SECRET",
        "assert": [{"type": "script", "command": ["sh", "check.sh"]}],
    }
    for _ in range(2):  # The second run must not see the first one's results.
        record = evaluate({"t": test}, workspace={"template": ".."})["t"]
        assert words(record) == ["task"]
        assert "holds the suite" in record["flags"][0]


def test_a_case_is_left_out_of_its_own_template(fairtrial, evaluate):
    case = {"input": "ls", "workspace": {"template": "."}}
    case["assert"] = [{"type": "equals", "value": "task.md"}]
    fairtrial.write({"cases/a/case.yaml": json.dumps(case), "cases/a/task.md": ""})
    fairtrial.write({"suite.yaml": "tests: cases"})
    assert "holds the suite" in fairtrial("eval", "suite.yaml", "--json").trial["flags"][0]


def test_what_hooks_and_repositories_bring_in_is_flagged(fairtrial, evaluate, origin):
    commit(origin, "an old suite", {"evals/suite.yaml": "tests: []"})
    fairtrial.write({"evals/start/check.sh": "true"})
    rewind = f"git clone -q {origin} app && git -C app reset -q --hard HEAD~2"
    workspaces = {
        "past its HEAD": {"hooks": {"before_each": hook(rewind)}},
        "suite, at suite.yaml": {"hooks": {"before_all": hook(f"cp {origin}/../evals/*.yaml .")}},
        "version of the running suite": {"repos": [{"path": "app", "repo": str(origin)}]},
        "from agents: check.sh": {"template": "start"},
    }
    tests = {name: {"input": "ls", "workspace": each} for name, each in workspaces.items()}
    tests["past its HEAD"]["assert"] = [{"type": "script", "command": ["sh", "start/check.sh"]}]
    records = evaluate(tests)
    for name in workspaces:
        [flag] = records[name]["flags"]
        assert name in flag


def test_every_mistake_is_reported_with_its_line(fairtrial):
    suite = """
        extensions:
          - file://absent.mjs:beforeAll
          - file://suite.yaml:beforeal
          - setup.mjs
        workspace:
          template: absent
          pool: true
          repos:
            - {path: ../out, repo: a/b}
            - {path: app, repo: a/b, comit: v1}
          hooks:
            before_al: {command: x}
            after_each: {command: [], timeout_ms: soon}
          docker: {image: x, memory: plenty}
          plugins:
            clients: [claud]
            marketplaces: [./absent]
        tests:
          - {id: t, input: x, assert: [{type: contains, value: x}]}
    """
    fairtrial.write({"suite.yaml": suite})
    said = fairtrial("validate", "suite.yaml", expect=2).stderr.splitlines()
    expected = {
        2: "absent.mjs does not exist",
        3: "Did you mean 'beforeAll'?",
        4: "is not an extension",
        6: "absent does not exist",
        7: "'workspace.pool' is not supported",
        9: "a folder inside the workspace",
        10: "Did you mean 'commit'?",
        12: "Did you mean 'before_all'?",
        13: "command is empty",
        14: "a size such as 512m",
        16: "Did you mean 'claude'?",
        17: "absent does not exist",
    }
    for line, message in expected.items():
        assert any(f"suite.yaml:{line}:" in each and message in each for each in said), said
