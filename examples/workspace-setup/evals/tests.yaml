- id: plugin-files-reach-the-prompt
  input:
    - role: user
      content:
        - {type: file, value: ../plugins/house-style/AGENTS.md}
        - {type: file, value: ../plugins/house-style/.github/prompts/tour.prompt.md}
  assert:
    - {type: contains, value: Name the file and the line}
    - {type: contains, value: Give a newcomer a tour}

- id: plugin-is-installed
  input: Which repositories and prompts does this workspace have?
  assert:
    - {type: contains, value: ./greeter - A program that greets people}
    - {type: contains, value: tour.prompt.md}

- id: history-ends-at-the-pinned-commit
  input: List the commits of greeter.
  assert:
    - {type: contains, value: Take the name from the command line}
    - {type: contains, value: Add a --shout flag, negate: true}
