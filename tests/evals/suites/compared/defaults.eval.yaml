input: [{role: system, content: Be kind.}]
assertions: [{type: contains, value: "@[System]:\nBe kind.\n\n@[User]:\n"}, {include: data/shared.yaml}]
tests:
  - {id: inherits, input: please, assertions: [{type: contains, value: absent}]}
  - id: alone
    input: please
    execution: {skip_defaults: true}
    assertions: [{type: equals, value: please}]
