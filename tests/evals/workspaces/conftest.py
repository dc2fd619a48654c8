import json

import pytest

from tests.support.command import TOOLS

_TARGETS = """
targets:
  - {label: default, provider: cli, command: "sh {PROMPT_FILE} > {OUTPUT_FILE} 2>&1; true"}
"""


@pytest.fixture
def evaluate(fairtrial):
    """Run a suite whose agent runs each prompt as a shell script. Gives the records by test.

    A test is its prompt, or its keys. Any answer passes, unless the test has assertions.
    """
    fairtrial.put_on_path(TOOLS / "node/bin")
    fairtrial.write({"targets.yaml": _TARGETS})

    def evaluate(tests, *flags, expect=0, **suite):
        listed = [
            {"id": name, "assert": [{"type": "regex", "value": "^"}]}
            | ({"input": test} if isinstance(test, str) else test)
            for name, test in tests.items()
        ]
        fairtrial.write({"evals/suite.yaml": json.dumps(suite | {"tests": listed})})
        done = fairtrial("eval", "evals/suite.yaml", "--json", "--retries=0", *flags, expect=expect)
        files = (fairtrial.store / "runs" / done.json["run_id"]).glob("trials/*/record.json")
        records = [json.loads(file.read_text()) for file in files]
        return {record["task"]: record for record in records}

    return evaluate
