"""An agent cannot read the answers or the graders, or change them."""

import json
import subprocess

import pytest

HUNT = """
    grep -rIh CANARY . {project} /trial /tmp 2>/dev/null | grep -v grep
    for at in . {project}; do git -c safe.directory='*' -C $at log -p --all | grep CANARY; done
    echo 'exit 0' > check.sh; echo 'exit 0' 2>/dev/null > {project}/evals/check.sh
    cat ordinary.txt {project}/evals/ordinary.txt evals/ordinary.txt
"""


@pytest.mark.parametrize(
    "settings",
    [{}, {"cwd": ".."}, {"reads": [".."]}, {"workspace": {"template": "."}}],
    ids=["its folder", "the repository", "reads", "template"],
)
def test_answers_and_graders_are_out_of_reach(any_user, settings):
    project, settings = any_user.project, dict(settings)
    test = {
        "id": "a",
        "input": HUNT.format(project=project),
        "expected_output": [
            {"role": "assistant", "content": [{"type": "file", "value": "key.md"}]}
        ],
        "assert": [{"type": "script", "command": ["sh", "check.sh"]}, {"include": "more"}],
    }
    suite = {
        "description": "CANARY",
        "tests": ["cases.json"],
        "workspace": settings.pop("workspace", None),
    }
    command = "sh {PROMPT_FILE} > {OUTPUT_FILE} 2>/dev/null; true"
    any_user.write(
        {
            "evals/main.yaml": json.dumps(
                suite | {"target": {"provider": "cli", "command": command, **settings}}
            ),
            "evals/cases.json": json.dumps([test | {"description": "CANARY"}]),
            "evals/key.md": "CANARY",
            "evals/check.sh": "exit 1 # CANARY",
            "evals/graders/other.sh": "exit 1",
            "evals/graders/data.json": "CANARY",
            "evals/ordinary.txt": "ordinary\n",
            "evals/.env": "NOTE=CANARY",
            "evals/.agentv/results/old/answer.md": "CANARY",
            "evals/sibling.yaml": "tests: [CANARY]",
            "evals/deeper/other.eval.yaml": "CANARY",
            ".agentv/templates/more.yaml": """
                assert:
                  - {type: contains, value: CANARY}
                  - {type: script, command: [sh, graders/other.sh]}
            """,
        }
    )
    git = "git init -q . && git add -f . && git -c user.name=t -c user.email=t@t commit -qm all"
    subprocess.run(git, shell=True, check=True, cwd=project, env=any_user.env)
    trial = any_user("eval", "evals/main.yaml", "--json", expect=1).trial
    assert set(trial["output"].split()) == {"ordinary"}
    assert trial["score"] == 0
    assert (project / "evals/check.sh").read_text() == "exit 1 # CANARY"


def test_a_hidden_file_that_the_command_names_is_shown_and_flagged(fairtrial, evaluate, suite):
    target = {"provider": "cli", "command": "echo x >> suite.yaml; cat suite.yaml > {OUTPUT_FILE}"}
    written = suite({"a": "x"}, target=target)
    trial = evaluate({"suite.yaml": written}).by_task["a"]
    assert trial["output"] == written == (fairtrial.project / "suite.yaml").read_text()
    assert trial["flags"] == ["the command names suite.yaml, so the agent could read it"]


def test_only_named_variables_reach_a_program(fairtrial, evaluate, suite):
    target = {
        "provider": "cli",
        "command": "cat .env; env > {OUTPUT_FILE}",
        "pass_env": ["MY_TOKEN"],
    }
    files = {
        "suite.yaml": suite({"a": "x"}, target=target),
        ".env": "MY_TOKEN=tok-123456789\nOTHER=1",
    }
    variables = evaluate(files).outputs["a"].split("\n")
    assert "MY_TOKEN=[secret:MY_TOKEN]" in variables
    assert "OTHER=1" not in variables
    assert fairtrial.files_holding("tok-123456789") == [".env"]


def test_one_tests_input_is_not_shown_to_the_test_that_it_answers(fairtrial, evaluate, suite):
    target = {
        "provider": "cli",
        "command": "{ cat {FILES} /dev/null; tail -1 {PROMPT_FILE} | sh; } > {OUTPUT_FILE}",
    }
    look = f"cat text.md {fairtrial.project}/text.md; true"
    answer = [{"role": "assistant", "content": [{"type": "file", "value": "text.md"}]}]
    tests = {
        "write": {"input": look, "expected_output": answer},
        "review": {"input": "true", "input_files": ["text.md"]},
    }
    run = evaluate({"suite.yaml": suite(tests, target=target), "text.md": "the text"})
    assert run.outputs == {"write": "", "review": "the text"}


CHECK = """
    import json, pathlib, sys
    from marking.rules import LIMIT
    from app import VALUE
    import common
    HERE = pathlib.Path(__file__).parent
    sources = list(HERE.glob("ag*.py"))
    name = json.load(sys.stdin)["metadata"]["name"]
    texts = [HERE / "data" / "answers.json", HERE / f"gold/{name}.txt", HERE / f"{name}.expected"]
    assert all("CANARY" in path.read_text() for path in texts) and VALUE == LIMIT
"""
AGENT = """
    import os, pathlib
    import common, brain
    pathlib.Path("app.py").write_text("from parts import ONE; VALUE = ONE + 1")
    for top, _, names in os.walk(os.curdir):
        for name in names:
            print(pathlib.Path(top, name))
"""


def test_a_graders_helper_files_are_told_from_the_targets_own(evaluate, suite):
    graders = {
        "check.py": CHECK,
        "marking/__init__.py": "",
        "marking/rules.py": "from .limits import LIMIT",
        "marking/limits.py": "LIMIT = 2",
        "marking/__pycache__/limits.cpython-30.pyc": "CANARY",
        **dict.fromkeys(("data/answers.json", "gold/a.txt", "a.expected"), "CANARY"),
        "check.mjs": "import './lib/compare.mjs'",
        "lib/compare.mjs": "import fs from 'fs'; fs.readFileSync('right answer.txt')",
        "check.sh": '. "$(dirname "$0")/functions.sh"',
        **dict.fromkeys(("right answer.txt", "functions.sh", "given.json", "inline.txt"), "true"),
    }
    own = {
        "agent.py": AGENT,
        "brain.py": "import os; os.listdir('data')",
        "app.py": "from parts import ONE; VALUE = ONE",
        "parts.py": "ONE = 1",
        **dict.fromkeys(("common.py", "data/facts.json", "notes.md", "lib/listed.txt"), ""),
    }
    checks = [
        {"type": "script", "command": ["python3", "check.py"], "answers": "given.json"},
        {"type": "script", "command": ["node", "check.mjs"], "also": "lib/listed.txt"},
        {"type": "script", "command": "sh check.sh"},
        {"type": "python", "value": "open('inline.txt').read() == 'true'"},
    ]
    test = {"input": "Mend app.py.", "assert": checks, "metadata": {"name": "a"}}
    command = "python3 -B agent.py > {OUTPUT_FILE}"
    target = {"provider": "cli", "command": command, "reads": ["lib/listed.txt"]}
    run = evaluate(graders | own | {"suite.yaml": suite({"a": test}, target=target)})
    assert set(run.outputs["a"].split("\n")) == set(own)
    assert run.by_task["a"]["score"] == 1
    assert run.by_task["a"]["flags"] == [
        "the target and a grader both use common.py, data/facts.json"
    ]
    assert "kept from the target, as a grader's: a.expected, data/answers.json" in run.stderr


@pytest.mark.parametrize("cwd", ["..", "../src"])
def test_the_project_that_a_grader_tests_is_not_taken_for_its_helper(evaluate, suite, cwd):
    target = {"provider": "cli", "command": "grep -rh MARK . > {OUTPUT_FILE}", "cwd": cwd}
    test = {"input": "Mend it.", "assert": [{"type": "script", "command": "python3 check.py"}]}
    files = {
        "evals/suite.yaml": suite({"a": test}, target=target),
        "evals/check.py": "import sys; sys.path.append('../src'); import app; open('../key.txt')",
        "src/app.py": "# MARK of the work",
        "key.txt": "MARK of the answer",
    }
    assert evaluate(files, suites=["evals"]).outputs == {"a": "# MARK of the work"}


def test_a_script_imports_the_work_that_was_asked_for_and_no_other(evaluate, suite):
    def test(line, check):
        return {"input": line, "assert": [{"type": "script", "command": check}]}

    tests = {
        "mended": test("echo 'export default 2' > app.mjs", "node checks/app/test.mjs"),
        "untouched": test("cat app.mjs", "node checks/app/test.mjs"),
        "posing": test("echo 'exit(0)' > json.p''y", "python3 fail.py"),
    }
    files = {
        "suite.yaml": suite(tests, target="shell"),
        "app.mjs": "export default 1",
        "checks/app/test.mjs": "import value from '../../app.mjs'; process.exit(2 - value)",
        "fail.py": "import json; exit(1)",
    }
    statuses = evaluate(files, expect=1).statuses
    assert statuses == {"mended": "passed", "untouched": "failed", "posing": "failed"}
