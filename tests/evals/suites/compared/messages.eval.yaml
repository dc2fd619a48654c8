tests:
  - id: history
    input:
      - {role: user, content: One}
      - {role: assistant, content: Two}
      - {role: user, content: [{type: text, value: Three}, {type: text, value: Four}]}
    assertions:
      - {type: equals, value: "@[User]:\nOne\n\n@[Assistant]:\nTwo\n\n@[User]:\nThree\nFour"}
  - id: blocks
    input: [{role: user, content: [{type: text, value: " One "}, {type: text, value: Two}]}]
    assertions: [{type: equals, value: "One\n\nTwo"}]
