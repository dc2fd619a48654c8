execution: {target: batch}
tests:
  - {id: batch-1, input: x, assertions: [{type: equals, value: first}]}
  - {id: batch-2, input: x, assertions: [{type: equals, value: first}]}
