# Each script reads its input, since AgentV dies of a broken pipe when one does not.
tests:
  - id: scored
    input: one two three
    expected_output: one two four five
    assertions: [{name: overlap, type: code-grader, command: [python3, data/overlap.py]}]
  - {id: exit-0, input: x, assertions: [{name: quiet, type: code_grader, command: [wc]}]}
  - {id: exit-1, input: x, assertions: [{name: quiet, type: code-grader, command: [grep, absent]}]}
  - id: negated-crash
    input: x
    assertions: [{name: crash, type: code-grader, command: [python3, -c, input() / 0], negate: true}]
