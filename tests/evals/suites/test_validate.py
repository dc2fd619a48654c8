"""What is refused, and how it is said."""

import re

import pytest


def said(done, kind):
    """Each message's place, and its text."""
    return re.findall(rf"^{kind}: (\S+?:\d+): (.*)", done.stderr, re.MULTILINE)


def assert_says(done, kind, expected):
    messages = said(done, kind)
    assert [place for place, _ in messages] == [place for place, _ in expected], done.stderr
    for (_, message), (_, part) in zip(messages, expected, strict=True):
        assert part in message


@pytest.mark.parametrize("command", ["validate", "eval"])
def test_every_problem_is_reported_at_once(fairtrial, evaluate, command):
    fairtrial.write(
        {
            "suite.yaml": """
                workers: 2
                threshold: 80
                treshold: 1
                tests:
                  - {input: no id}
                  - {id: a, input: x, asert: []}
                  - {id: a, input: x}
                  - {id: b}
                  - {id: c, input: x, depends_on: [d]}
                  - {id: d, input: x, depends_on: [c, aa]}
                  - {id: e, input: x, input_files: [gone.md]}
                  - {id: f, input: [{role: robot, content: x}]}
                  - {id: g, input: x, vars: {n: [a, b]}}
                  - {id: h, input: "{% if %}", vars: {n: 1}}
                  - {id: i, input: x, run: {repeat: {count: 2, strategy: passall}}}
                  - {id: j, input: x, assert: [{include: loop}]}
                  - gone.yaml
                  - rows.jsonl
                  - rows.csv
            """,
            ".agentv/templates/loop.yaml": "assert: [{include: loop}]",
            "rows.jsonl": '{"id": "k", "input": "x"}\n{"id": }\n',
            "rows.csv": "id,input,__expected\nl,x,contians:x\n",
        }
    )
    done = fairtrial(command, "suite.yaml", expect=2)
    assert_says(
        done,
        "error",
        [
            (".agentv/templates/loop.yaml:1", "more than 3 deep"),
            ("rows.csv:2", "Did you mean 'contains'?"),
            ("rows.jsonl:2", "not valid JSON"),
            ("suite.yaml:1", "max_concurrency"),
            ("suite.yaml:2", "from 0 to 1"),
            ("suite.yaml:5", "'id' is missing"),
            ("suite.yaml:7", "The other is at suite.yaml:6"),
            ("suite.yaml:8", "no input"),
            ("suite.yaml:9", "wait for each other"),
            ("suite.yaml:10", "no test 'aa'"),
            ("suite.yaml:11", "no file 'gone.md'"),
            ("suite.yaml:12", "'role' must be one of"),
            ("suite.yaml:13", "use it in the id"),
            ("suite.yaml:14", "template cannot be used"),
            ("suite.yaml:15", "Did you mean 'pass_all'?"),
            ("suite.yaml:17", "no file 'gone.yaml'"),
        ],
    )
    assert (
        "suite.yaml:3: unknown key 'treshold' has no effect. Did you mean 'threshold'?"
        in done.stderr
    )
    assert "suite.yaml:6: unknown key 'asert' has no effect. Did you mean 'assert'?" in done.stderr
    assert not fairtrial.store.exists()


def test_validate_only_warns_of_targets_and_unset_variables(fairtrial):
    fairtrial.write(
        {
            "suite.yaml": """
                targets: [mine, model, gone]
                threshold: "{{ env.BAR }}"
                tests:
                  - {id: a, input: "{{ env.QUESTION }}", criteria: Good}
            """,
            "targets.yaml": """
                targets:
                  - {label: mine, provider: cli, command: "x {PROMT} {OUTPUT_FILE}"}
                  - {label: model, provider: openai, model: "${{ MODEL }}", api_key: sk-written-out}
            """,
        }
    )
    done = fairtrial("validate", "suite.yaml")
    assert done.stdout == "Valid: 1 test in 1 suite.\n"
    for part in (
        "no target 'gone'",
        "BAR is not set",
        "'{PROMPT}'?",
        "variable MODEL",
        "names none",
    ):
        assert part in done.stderr
    refused = fairtrial("eval", "suite.yaml", expect=2, env={"BAR": "1", "QUESTION": "q"})
    assert len(said(refused, "error")) == 5
    assert "sk-written-out" not in done.stderr + refused.stderr


def test_a_file_of_targets_and_the_settings_are_checked_too(fairtrial, suite):
    fairtrial.write(
        {
            "targets.yaml": "targets: [{label: default, provider: mock}, {id: clii}]",
            ".agentv/config.yaml": "results: {push: true}",
            "suite.yaml": suite({"a": "x"}),
        }
    )
    warnings = [(".agentv/config.yaml:1", "not use the setting"), ("targets.yaml:1", "mean 'cli'?")]
    assert_says(fairtrial("validate", "targets.yaml", "suite.yaml"), "warning", warnings)
    fairtrial.write({"targets.yaml": "targets: ["})
    assert "not valid YAML" in fairtrial("validate", "targets.yaml", expect=2).stderr


def test_a_key_is_not_sent_elsewhere_when_its_address_is_unset(fairtrial, suite):
    target = {
        "provider": "openai",
        "model": "m",
        "base_url": "${{ URL }}",
        "api_key": "${{ MINE }}",
    }
    fairtrial.write({"suite.yaml": suite({"a": "x"}, target=target)})
    assert "'base_url' needs the variable URL" in fairtrial("validate", "suite.yaml").stderr


def test_eval_checks_only_the_targets_and_judges_that_it_uses(evaluate, suite):
    targets = """
        targets:
          - {label: default, provider: cli, command: "echo > {OUTPUT_FILE}", grader_target: judge}
          - {label: judge, use_target: "${{ UNSET }}"}
          - {label: broken, provider: nonsense}
    """
    tests = {"plain": "x", "judged": {"input": "x", "assert": ["It is good."]}}
    run = evaluate({"suite.yaml": suite(tests), "targets.yaml": targets}, "--test-id=plain")
    assert run.statuses == {"plain": "passed"}
    assert "warning" not in run.stderr


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["none.yaml"], "none.yaml: there is no such file"),
        ({"s.yaml": ""}, ["s.yaml"], "s.yaml: is empty"),
        ({"s.yaml": "tests: []"}, ["s.yaml"], "s.yaml:1: the suite has no tests"),
        ({"s.yaml": "imports: {suites: [s.yaml]}"}, ["s.yaml"], "goes round in a circle"),
        (
            {"s.yaml": "tests: [{id: a, input: x}]"},
            ["s.yaml", "--test-id=b"],
            "no test is selected",
        ),
        (
            {"s.yaml": "tests: [{id: a, input: x}]"},
            ["s.yaml", "--target=ecko"],
            "Did you mean 'echo'?",
        ),
        (
            {"s.yaml": "tests: [{id: a, input: x}]"},
            ["s.yaml", "-o", "."],
            "cannot take the results",
        ),
        ({}, ["s.yaml", "--record-replay=x"], "--record-replay is not supported"),
        ({}, ["s.yaml", "--model=gpt-5"], "--model names the judge"),
        (
            {"s.yaml": "{target: {provider: cli, command: absent}, tests: [{id: a, input: x}]}"},
            ["s.yaml"],
            "`absent` is not on PATH",
        ),
        (
            {"s.yaml": "{target: {provider: vscode}, tests: [{id: a, input: x}]}"},
            ["s.yaml"],
            "cannot run in a sandbox",
        ),
    ],
)
def test_a_run_that_cannot_be_right_does_not_start(fairtrial, evaluate, files, arguments, message):
    fairtrial.write(files)
    assert message in fairtrial("eval", *arguments, expect=2).stderr


def test_a_dry_run_checks_a_globs_suites_and_runs_nothing(fairtrial, evaluate):
    fairtrial.write(
        {
            "e/cases.yaml": "[{id: a, input: x, execution: {targets: [ecko]}}]",
            "e/place.yaml": "scope: attempt",
            "e/suite.yaml": "{tests: cases.yaml, workspace: place.yaml, assert: [{type: is-json}]}",
        }
    )
    done = fairtrial("eval", "e/*.yaml", "--dry-run", "--workspace-mode", "temp")
    assert done.stdout == "Valid: 1 test in 1 suite.\n"
    assert "--workspace-mode has no effect" in done.stderr
    assert "'a' is left out: this run has none of its targets" in done.stderr
    assert not (fairtrial.project / ".agentv/results").exists()
    fairtrial.write({"e/astray.yaml": "test: []", ".agentv/config.yaml": "colour: red"})
    said = fairtrial("validate", "e/*.yaml", ".agentv/config.yaml", expect=2).stderr
    assert said.count("error:") == 1
    assert "astray.yaml:1: the suite has no tests" in said
    assert "does not use the setting 'colour'" in said
