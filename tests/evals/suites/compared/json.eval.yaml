tests:
  - {id: object, input: {a: [1, 2]}, assertions: [{type: is_json}]}
  - {id: fenced, input: "```json\n{}\n```", assertions: [{type: is-json}]}
  - {id: indented, input: {a: 1}, assertions: [{type: equals, value: "{\n  \"a\": 1\n}"}]}
