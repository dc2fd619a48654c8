tests:
  - id: weighted
    input: a
    assertions:
      - {type: contains, value: a, weight: 3}
      - {type: contains, value: b}
      - {type: contains, value: c, weight: 0}
  - id: gate-shut
    input: a
    assertions: [{type: contains, value: a, weight: 9}, {type: contains, value: b, required: true}]
  - id: gate-open
    input: a
    assertions: [{type: llm-grader, prompt: Is it good, required: 0.85}, {type: is-json}]
  - {id: negated, input: a, assertions: [{type: contains, value: b, negate: true}]}
