"""Where tests come from, and what prompts they make."""

import json

from tests.support.command import TOOLS

ANY = "[{type: regex, value: ^}]"


def test_tests_come_from_every_kind_of_source(fairtrial, evaluate):
    fairtrial.put_on_path(TOOLS / "node/bin")
    run = evaluate(
        {
            "suite.yaml": f"""
                assert: {ANY}
                tests:
                  - {{id: 007, input: inline}}
                  - file://cases/*.{{yaml,json}}
                  - cases/lines.jsonl
                  - folders
                  - make.mjs
                  - make.py:other
            """,
            "cases/a.yaml": "- {id: yaml, input: no}",
            "cases/b.json": '{"tests": [{"id": "json", "input": {"n": 1}}]}',
            "cases/lines.jsonl": '\ufeff{"id":"one","input":"1"}\r\n\r\n{"id":"two","input":2}',
            "folders/first/case.yaml": "input: from a folder",
            "folders/first/workspace/file.txt": "",
            "make.mjs": "export default async () => [{id: 'js', input: 'from js'}];",
            "make.py": "def other():\n    print('noise')\n    return [{'id': 'py', 'input': 'py'}]",
        }
    )
    assert run.outputs == {
        "007": "inline",
        "yaml": "no",
        "json": '{\n  "n": 1\n}',
        "one": "1",
        "two": "2",
        "first": "from a folder",
        "js": "from js",
        "py": "py",
    }


def test_a_spreadsheet_gives_inputs_assertions_and_vars(evaluate):
    table = """\
        Cases for the greeter

        ID;Input;__prefix;__Expected;__expected2;__metric;__threshold;__metadata:tags[];Who
        hello;"Hi; {{ who }}";Say: ;contains:Hi;not-icontains-any:bye, ciao;tone;;a,b;Ada
        ;plain;;plain;;;;;
        half;{};;is-json;starts-with:x;;0,5;;
        link;https://a.example;;https://a.example;file://check.py;;;;
    """
    files = {"suite.yaml": "tests: data/t.csv", "data/t.csv": table, "data/check.py": "exit(1)"}
    run = evaluate(files, expect=1)
    assert run.outputs["hello"] == "Say: Hi; Ada"
    assert {task: (t["status"], t["score"]) for task, t in run.by_task.items()} == {
        "hello": ("passed", 1),
        "row-2": ("passed", 1),
        "half": ("passed", 0.5),
        "link": ("failed", 0.5),
    }
    assert [check["name"] for check in run.by_task["hello"]["checks"]] == ["tone-1", "tone-2"]
    assert run.rows["hello"]["metadata"] == {"tags": ["a", "b"]}


def test_messages_and_files_become_one_prompt(evaluate, suite):
    def user(*content):
        return [{"role": "user", "content": list(content)}]

    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    tests = {
        "blocks": {"input": user(" one ", {"type": "file", "value": "/docs/rules.md"})},
        "attached": {"input": "Read it.", "input_files": ["near.txt"]},
        "binary": {"input": user({"type": "file", "value": "near.bin"})},
        "chat": {"input": chat},
        "chat-as-text": json.dumps(chat),
        "beside": {},
        "listed": {"input_files": ["other/PROMPT.md", "near.txt"]},
    }
    files = {
        "evals/suite.yaml": suite(tests),
        "docs/rules.md": b"\xef\xbb\xbfNo tabs.\r\n",
        "evals/near.txt": "near",
        "near.txt": "far",
        "evals/near.bin": b"\xff\x00",
        "evals/PROMPT.md": "From the file.",
        "evals/other/PROMPT.md": "From the other.",
    }
    outputs = evaluate(files, suites=["evals"]).outputs
    assert outputs.pop("binary").endswith('/evals/near.bin">')
    near = '<file path="near.txt">\nnear\n</file>'
    assert outputs == {
        "blocks": 'one\n\n<file path="/docs/rules.md">\nNo tabs.\n</file>',
        "attached": f"{near}\n\nRead it.",
        "chat": "@[System]:\nBe brief.\n\n@[User]:\nHi",
        "chat-as-text": "@[System]:\nBe brief.\n\n@[User]:\nHi",
        "beside": "From the file.",
        "listed": f"{near}\n\nFrom the other.",
    }


def test_a_suite_hands_down_its_input_assertions_and_metadata(evaluate):
    run = evaluate(
        {
            "suite.yaml": f"""
                input: [{{role: system, content: Shared}}]
                tags: [fast]
                governance: {{owner: a, controls: [x]}}
                default_test: ref://usual
                assert: [{{include: polite}}]
                tests:
                  - id: all
                    input: Own
                    assert: [{{type: contains, value: Own, metric: own}}]
                    metadata: {{governance: {{owner: b, controls: [x, y]}}}}
                  - {{id: alone, input: Own, assert: {ANY}, execution: {{skip_defaults: true}}}}
            """,
            ".agentv/config.yaml": "refs: {usual: file://usual.yaml}",
            "usual.yaml": "{threshold: 0.6, assert: [{type: is-json, metric: usual}]}",
            ".agentv/templates/polite.yaml": "assert: [{include: ./deeper.yaml}]",
            ".agentv/templates/deeper.yaml": "assertions: [{type: contains, value: S, name: deep}]",
        }
    )
    assert run.outputs == {"all": "@[System]:\nShared\n\n@[User]:\nOwn", "alone": "Own"}
    assert [check["name"] for check in run.by_task["all"]["checks"]] == ["own", "usual", "deep"]
    assert len(run.by_task["alone"]["checks"]) == 1
    assert run.rows["all"]["metadata"] == {
        "tags": ["fast"],
        "governance": {"owner": "b", "controls": ["x", "y"]},
    }


def test_vars_fill_and_multiply_tests(fairtrial, evaluate):
    fairtrial.put_on_path(TOOLS / "node/bin")
    run = evaluate(
        {
            "suite.yaml": """
                nunjucks_filters: {shout: shout.mjs}
                assert: [{type: regex, value: ^}]
                tests:
                  - id: "{{ lang }}-{{ size }}"
                    vars: {lang: [go, c], size: [s, l], user: {name: Ada}}
                    input: "{{ vars.user.name | shout('!') }} costs ${{ size }}{{ absent }}"
                    assert: [{type: contains, value: "${{ size }}"}]
                  - id: typed
                    vars: {words: [{w: a}, {w: b}], chat: [{role: user, content: hi}]}
                    input: "{{ chat }}"
                  - id: loop
                    vars: {rows: '[1, 2]'}
                    input: "{% for n in rows | load %}{{ n }}{{ n == 1 }} {% endfor %}"
                  - {id: no-vars, input: "{{ left }} ${{ secrets.TOKEN }}"}
            """,
            "shout.mjs": "export default (text, mark) => text.toUpperCase() + mark;",
        }
    )
    assert run.outputs == {
        **{f"{lang}-{size}": f"ADA! costs ${size}" for lang in ("go", "c") for size in "sl"},
        "typed": "hi",
        "loop": "1true 2false",
        "no-vars": "{{ left }} ${{ secrets.TOKEN }}",
    }
    assert "suite.yaml:6: 'absent' is not among the vars" in run.stderr


def test_variables_come_from_the_environment_and_the_nearest_env_file(evaluate):
    run = evaluate(
        {
            "evals/suite.yaml": """
                threshold: "{{ env.BAR | default(0.5) }}"
                tests:
                  - id: a
                    input: "{{ env.SET }} {{env.NEAR}} ${{ FAR }} [{{ env.UNSET }}] {{ other }}"
                    assert: [{type: contains, value: "{{ env.VERSION }}"}, {type: is-json}]
            """,
            "evals/.env": "export NEAR='near 1.10'\nSET=file",
            ".env": "NEAR=far\nFAR=far\nVERSION=1.10",
        },
        suites=["evals/suite.yaml"],
        env={"SET": "set"},
    )
    assert run.outputs == {"a": "set near 1.10 far [] {{ other }}"}
    assert "evals/suite.yaml:4: the variable UNSET is not set" in run.stderr


def test_prompts_are_crossed_with_tests(evaluate):
    run = evaluate(
        {
            "suite.yaml": """
                prompts:
                  - {id: short, raw: "{{ who }}: {{ question }}"}
                  - file://chat.json
                  - {id: made, command: [sh, make.sh]}
                default_test: {vars: {who: all}, assert: [{type: contains, value: "{{ who }}"}]}
                tests:
                  - {id: q, vars: {question: 'is "{{ who }}" in {{ data }}?'}}
            """,
            "chat.json": '[{"role": "user", "content": "Ask {{ question }}"}]',
            "make.sh": """echo '{"prompt": "For {{ who }}"}'""",
        }
    )
    assert run.outputs == {
        "q__prompt_short": 'all: is "all" in {{ data }}?',
        "q__prompt_chat.json": 'Ask is "all" in {{ data }}?',
        "q__prompt_made": "For all",
    }


def test_imported_suites_keep_their_settings_and_rows_take_the_parents(evaluate):
    half = "[{type: contains, value: x}, {type: is-json}]"
    run = evaluate(
        {
            "suite.yaml": """
                input: parent
                imports:
                  suites: [{path: "child/*.eval.yaml", select: {tags: [keep]}}]
                  tests: [{path: rows.yaml, select: "r*", run: {threshold: 0.5}}]
            """,
            "child/a.eval.yaml": f"""
                threshold: 0.5
                tests:
                  - {{id: kept, input_files: [x], input: x, metadata: {{tags: [keep]}}}}
                  - {{id: left, input: x}}
                assert: {half}
            """,
            "child/x": "beside the child",
            "rows.yaml": f"[{{id: row, input: x, assert: {half}}}, {{id: out, input: x}}]",
        }
    )
    assert run.statuses == {"kept": "passed", "row": "passed"}
    assert "beside the child" in run.outputs["kept"]
    assert ["parent" in run.outputs[task] for task in ("kept", "row")] == [False, True]
    assert [run.rows[task]["suite"] for task in ("kept", "row")] == ["a", "suite"]


def test_paths_tags_and_ids_choose_what_runs(evaluate, suite):
    files = {
        "e/one/suite.yaml": suite({"same": "1", "a1": "1"}, tags=["x", "y"]),
        "e/two/EVAL.yaml": suite({"same": "2", "a2": "2"}, tags=["x"], name="second"),
        "e/slow.eval.yaml": suite({"a3": {"oops": 1}}, tags=["x", "slow"]),
        "e/untagged.eval.yml": suite({"a4": "4"}),
        "e/old.eval.yaml": "broken: [",
        "e/notes.yaml": "no: suite",
    }
    flags = ("--tag=x", "--exclude-tag=slow", "--test-id={same,a1}", "--tag=team=red")
    run = evaluate(files, *flags, suites=["run", "e", "!e/old*"])
    assert run.outputs == {"suite/same": "1", "second/same": "2", "a1": "1"}
    with open(f"{run.folder}/summary.json") as file:
        assert json.load(file)["metadata"]["tags"] == {"team": "red"}


def test_a_file_of_tests_is_a_suite_by_itself(evaluate):
    line = json.dumps(
        {"id": "a", "input": "echo ran", "assertions": [{"type": "equals", "value": "ran"}]}
    )
    run = evaluate({"t.jsonl": line, "t.yaml": "execution: {target: shell}"}, suites=["t.jsonl"])
    assert run.statuses == {"a": "passed"}


def test_the_newer_dialect_is_read(fairtrial, evaluate):
    (fairtrial.project / ".agentv/targets.yaml").unlink()
    calls = [
        {"tool": "Skill", "input": {"skill": "csv"}},
        {"tool": "search", "input": {"q": "x", "n": 1}},
    ]
    answer = json.dumps({"output": [{"role": "assistant", "content": "ok", "tool_calls": calls}]})
    run = evaluate(
        {
            "providers.yaml": "- {id: cli, label: mine, config: {command: 'cp a {OUTPUT_FILE}'}}",
            "start/a": answer,
            "suite.yaml": """
                providers: [mine]
                environment: {type: host, workdir: start}
                prompts: ["{{ input }}"]
                tests:
                  - id: a
                    vars: {input: go, expected_output: ok}
                    assert:
                      - {type: skill-used, value: csv}
                      - {type: not-skill-used, value: csv}
                      - {type: "trajectory:tool-used", value: {name: search, min: 2}}
                      - type: trajectory:tool-sequence
                        value: {mode: exact, steps: [Skill, search]}
                      - {type: "trajectory:tool-args-match", value: {name: search, args: {q: x}}}
                      - type: trajectory:tool-args-match
                        value: {name: search, args: {q: x}, mode: exact}
            """,
        },
        expect=1,
    )
    assert [check["score"] for check in run.by_task["a"]["checks"]] == [1, 0, 0, 1, 1, 0]
