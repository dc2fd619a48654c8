"""How long `fairtrial validate` takes on 10,000 tests, in each form that they can be written in."""

from __future__ import annotations

import json
import sys

from benchmarks.timing import FAIRTRIAL, report, scratch, time_command

TESTS = 10_000
GOAL_SECONDS = 3

_TARGET = "target: {provider: mock, response: done}\n"
_INLINE = """\
  - id: test-{n}
    input: What is {n} plus one?
    expected_output: It is {m}.
    metadata: {{topic: sums}}
    assert:
      - {{type: contains, value: "{m}"}}
      - {{type: regex, value: '\\b{m}\\b'}}
      - The answer shows its working.
"""
_WITH_VARS = """\
prompts: ["What is {{ n }} plus one?"]
assert: [{type: contains, value: "{{ m }}"}]
tests: rows.csv
"""


def suites() -> dict[str, dict[str, str]]:
    numbers = range(TESTS)
    lines = (
        {"id": f"test-{n}", "input": f"{n} + 1?", "assert": [{"type": "equals", "value": n + 1}]}
        for n in numbers
    )
    return {
        "in one YAML file, three assertions each": {
            "suite.yaml": "tests:\n" + "".join(_INLINE.format(n=n, m=n + 1) for n in numbers)
        },
        "in JSONL": {"suite.yaml": "tests: t.jsonl", "t.jsonl": "\n".join(map(json.dumps, lines))},
        "in CSV, through templates": {
            "suite.yaml": _WITH_VARS,
            "rows.csv": "n,m\n" + "".join(f"{n},{n + 1}\n" for n in numbers),
        },
    }


def main() -> None:
    for form, files in suites().items():
        with scratch() as project:
            for name, text in files.items():
                (project / name).write_text(_TARGET + text if name == "suite.yaml" else text)
            timing = time_command([FAIRTRIAL, "validate", "suite.yaml"], project, runs=3)
        if str(TESTS) not in timing.stdout.replace(",", ""):
            sys.exit(f"validate did not read every test: {timing.stdout}")
        report(f"validate {TESTS:,} tests {form}", timing.seconds, GOAL_SECONDS)


if __name__ == "__main__":
    main()
