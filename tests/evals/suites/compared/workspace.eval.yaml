execution: {target: shell}
workspace:
  template: ./start
  isolation: per_test
  hooks:
    before_each: {script: [sh, -c, 'wc; cp data/shared.txt "$0"/hooked.txt', "{{workspace_path}}"]}
tests:
  - id: edits
    input: echo grown >> seed.txt; cat hooked.txt
    assertions:
      - {type: equals, value: Shared notes.}
      - {name: diff, type: code-grader, command: 'grep -c +grown'}
      - {name: file, type: code-grader, command: 'wc; grep grown "$AGENTV_WORKSPACE_PATH/seed.txt"'}
  - {id: fresh, input: cat seed.txt, assertions: [{type: equals, value: seed}]}
