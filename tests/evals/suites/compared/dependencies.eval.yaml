execution: {target: shell}
workspace: {template: ./start}
tests:
  - {id: builds, input: echo built > made.txt; echo ok, assertions: [{type: equals, value: ok}]}
  - {id: uses, depends_on: [builds], input: cat made.txt, assertions: [{type: equals, value: built}]}
