tests:
  - {id: contains, input: Hello World, assertions: [{type: contains, value: World}]}
  - {id: contains-case, input: Hello World, assertions: [{type: contains, value: world}]}
  - {id: icontains, input: Hello World, assertions: [{type: icontains, value: WORLD}]}
  - {id: equals, input: "  same  ", assertions: [{type: equals, value: "same "}]}
  - id: ends
    input: first and last
    assertions: [{type: starts_with, value: first}, {type: ends-with, value: and}]
