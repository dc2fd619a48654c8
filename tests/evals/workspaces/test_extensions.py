import json

import pytest

from fairtrial.evals.workspaces.bridge import Function, call_now
from fairtrial.model import InputError, Paths
from tests.support.command import SYSTEM_PATH, TOOLS

EXTENSIONS = {
    "evals/module.mjs": """
        import { writeFileSync } from "node:fs";
        export async function beforeAll(context, { hookName }) {
          console.log('{"error": "only printed"}');
          setInterval(() => {}, 1000);
          writeFileSync(`${context.workspace_path}/all.json`, JSON.stringify(context));
          const cycle = {};
          cycle.self = cycle;
          const metadata = { hookName, last: 1 };
          return { cycle, metadata, provider_context: { a: 1 }, output: "js" };
        }
    """,
    "evals/common.cjs": """
        const hooks = { beforeAll: () => ({ provider_context: { b: process.env.FROM_FILE } }) };
        module.exports = hooks;
    """,
    "evals/typed.ts": """
        export const beforeEach = (context: { test_id: string }): object => (
          { metadata: { last: context.test_id } }
        );
    """,
    "evals/helper.py": "WORD = 'py'",
    "evals/script.py": """
        import json, pathlib, helper

        async def before_each(context):
            pathlib.Path(context["workspace_path"], "each.json").write_text(json.dumps(context))

        def afterEach(context, options):
            answer = pathlib.Path(context["workspace_path"], "answer").read_text()
            return {"output": f"{helper.WORD} {options['hookName']} {answer}"}
    """,
    ".env": "FROM_FILE=2",
}


def test_extensions_in_each_language_pass_their_results_on(fairtrial, evaluate):
    fairtrial.write(EXTENSIONS)
    entries = ["module.mjs:beforeAll", "common.cjs:beforeAll", "typed.ts:beforeEach"]
    entries += ["script.py:beforeEach", "script.py:afterEach"]
    script = 'echo 42 > answer; echo "[$(cat all.json), $(cat each.json)]"'
    record = evaluate({"t": script}, extensions=[f"file://{entry}" for entry in entries])["t"]
    for_all, for_each = json.loads(record["output"])
    assert for_all.pop("eval_run_id") == for_each["eval_run_id"]
    assert for_all == {
        "hook_name": "beforeAll",
        "test_id": "__before_all__",
        "workspace_path": Paths().workspace,
        "eval_dir": str(fairtrial.project / "evals"),
    }
    assert for_each["case_input"] == script
    assert for_each["provider_context"] == {"a": 1, "b": "2"}
    assert record["notes"]["metadata"] == {"hookName": "beforeAll", "last": "t"}
    assert record["notes"]["hook_output"] == "js\npy afterEach 42"
    assert record["flags"] == []


@pytest.mark.parametrize(
    ("file", "code", "message"),
    [
        ("x.mjs", "\nexport const beforeAll = () => { throw new Error('no') }", "no (x.mjs:2)"),
        ("x.mjs", "export const other = 1", "exports no function called beforeAll"),
        ("x.mjs", "export const beforeAll = () => process.exit(0)", "gave no usable reply"),
        ("x.py", "def beforeAll():\n    1 / 0", "division by zero (x.py:2)"),
    ],
)
def test_a_broken_extension_is_an_error(fairtrial, evaluate, file, code, message):
    fairtrial.write({f"evals/{file}": code.encode()})
    record = evaluate({"t": "ls"}, expect=3, extensions=[f"file://{file}:beforeAll"])["t"]
    assert message in record["error"]


def test_an_extensions_secrets_are_blanked_and_its_variables_flagged(fairtrial, evaluate):
    fairtrial.env["MY_API_KEY"] = key = "made-up-key-0123456789"
    code = """
        export function beforeAll() {
          process.env.FOR_LATER = "1";
          console.error(process.env.MY_API_KEY);
          return { output: process.env.MY_API_KEY, metadata: { key: process.env.MY_API_KEY } };
        }
    """
    fairtrial.write({"evals/x.mjs": code})
    record = evaluate({"t": "ls"}, extensions=["file://x.mjs:beforeAll"])["t"]
    assert "set FOR_LATER" in record["flags"][0]
    assert fairtrial.files_holding(key) == []


def test_agent_rules_are_copied_or_found(fairtrial, evaluate):
    fairtrial.write({"skills/review/SKILL.md": "skill", "evals/start/AGENTS.md": "rules"})
    extensions = [
        {"id": "agentv:agent-rules", "hook": "beforeEach", "skills": "../skills/review"},
        "agentv:agent-rules",
    ]
    script = "cat .agentv/agent-rules/skills/review/SKILL.md; rm -r .agentv"
    tests = {"a": script, "b": {"input": script, "depends_on": ["a"]}}
    records = evaluate(tests, extensions=extensions, workspace={"template": "start"})
    for name in tests:
        assert records[name]["output"] == "skill"
        assert records[name]["notes"]["metadata"]["agent_rules_paths"] == {
            "rules": [f"{Paths().workspace}/AGENTS.md"],
            "skills": [f"{Paths().workspace}/.agentv/agent-rules/skills/review"],
        }


@pytest.mark.parametrize(
    ("package", "flags", "reaches_npx"),
    [
        ("allagents", (), True),
        ("other", ("--builtin-allagents",), True),
        ("allagents@latest", ("--builtin-allagents",), False),
    ],
)
def test_only_the_flag_takes_allagents_from_npx(fairtrial, evaluate, package, flags, reaches_npx):
    fairtrial.write({"bin/npx": '#!/bin/sh\necho "npx got $*"'})
    fairtrial.put_on_path(fairtrial.project / "bin")
    hooks = {"before_all": {"command": f"npx -y {package} workspace init {{{{workspace_path}}}}"}}
    record = evaluate({"t": "ls .allagents"}, *flags, workspace={"hooks": hooks})["t"]
    assert ("npx got -y" in record["notes"]["hook_output"]) == reaches_npx
    assert ("workspace.yaml" in record["output"]) == bool(record["flags"]) == (not reaches_npx)


def test_a_function_can_be_called_outside_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.py").write_text("import os\ndef add(a, b): return a + b + os.environ['C']")
    add = Function(str(tmp_path / "x.py"), ("default", "add"))
    assert call_now(add, [["a", "b"], ["é", "\ud800"]], {"C": "c"}) == ["abc", "é\ud800c"]
    with pytest.raises(InputError, match="TypeError"):
        call_now(add, [[1, "b"]], {})


def test_bun_runs_typescript_that_node_cannot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{TOOLS}/node/bin:{SYSTEM_PATH}")
    (tmp_path / "x.ts").write_text("enum Size { Small = 3 }\nexport default () => Size.Small")
    size = Function(str(tmp_path / "x.ts"), ("default",))
    with pytest.raises(InputError, match="Install Bun"):
        call_now(size, [[]], {})
    assert call_now(size, [[]], {"PATH": f"{TOOLS}/bun/bin:{SYSTEM_PATH}"}) == [3]
