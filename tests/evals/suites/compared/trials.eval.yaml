execution:
  threshold: 0.5
  trials: {count: 3, strategy: confidence_interval}
tests:
  - id: repeated
    input: a
    assertions: [{type: contains, value: a, weight: 7}, {type: contains, value: b, weight: 3}]
