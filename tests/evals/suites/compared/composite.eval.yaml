tests:
  - id: averaged
    input: a
    assertions:
      - name: both
        type: composite
        assertions: &members
          - {name: has-a, type: contains, value: a}
          - {name: has-b, type: contains, value: b}
          - {name: judged, type: llm-grader, prompt: Is it good}
        aggregator: {type: weighted_average, weights: {has-a: 5, has-b: 2, judged: 1}}
  - id: voted
    input: a
    assertions:
      - {name: vote, type: composite, assertions: *members, aggregator: {type: threshold, threshold: 0.6}}
