execution: {targets: [echo, upper, canned]}
tests:
  - id: everywhere
    input: paris
    assertions: [{type: icontains, value: paris}, {type: contains, value: paris}]
  - id: one-target
    input: paris
    execution: {targets: [upper]}
    assertions: [{type: equals, value: PARIS}]
