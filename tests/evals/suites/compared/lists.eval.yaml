tests:
  - {id: any, input: red green, assertions: [{type: contains_any, value: [blue, green]}]}
  - {id: all, input: red green, assertions: [{type: contains-all, value: [red, blue]}]}
  - {id: iany, input: red green, assertions: [{type: icontains-any, value: [RED]}]}
  - {id: iall, input: red green, assertions: [{type: icontains_all, value: [RED, Green]}]}
