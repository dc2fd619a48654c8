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
