"""What set-up bakes into a workspace is true in every trial."""

import pytest

SUITE = """
    workspace:
      template: start
      hooks:
        before_all:
          command: [sh, -c, 'echo "$0" > "$0/baked"; echo ran >> count', "{{workspace_path}}"]
    tests:
      - id: "t{{ n }}"
        vars: {n: [a, b, c, d, e, f]}
        input: go
        assert: [{type: equals, value: same}]
"""
TARGETS = """
    targets:
      - label: default
        provider: cli
        command: sleep 0.1; test "$(cat baked)" = "$PWD" && echo same > {OUTPUT_FILE}
"""


@pytest.mark.parametrize(("sandbox", "most_runs"), [("bwrap", 1), ("none", 2)])
def test_set_up_sees_the_path_that_the_agent_sees(fairtrial, sandbox, most_runs):
    fairtrial.write({"s.eval.yaml": SUITE, "targets.yaml": TARGETS, "start/file": ""})
    done = fairtrial("eval", "s.eval.yaml", "--sandbox", sandbox, "--workers", "2", "--json")
    assert [trial["status"] for trial in done.trials] == ["passed"] * 6
    assert 1 <= len((fairtrial.project / "count").read_text().split()) <= most_runs
