name: greeter
workspace:
  template: ./start
timeout_seconds: 300

tests:
  - id: shout
    input: Add a --shout flag to greet.py, which prints the greeting in capitals.
    assert:
      - {type: script, command: [python3, check.py], arguments: [Ada, --shout], prints: "HELLO, ADA!"}

  - id: still-greets
    depends_on: [shout]
    input: Make sure that greet.py still greets in lower case without the flag.
    assert:
      - {type: script, command: [python3, check.py], arguments: [Ada], prints: "Hello, Ada!"}

  - id: reverse
    input: Add a --reverse flag to greet.py, which prints the greeting backwards.
    assert:
      - {type: script, command: [python3, check.py], arguments: [Ada, --reverse], prints: "!adA ,olleH"}
