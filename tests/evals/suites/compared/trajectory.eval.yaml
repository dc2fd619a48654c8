tests:
  - id: minimums
    input: &calls
      output:
        - role: assistant
          content: Done.
          tool_calls:
            - {tool: search, input: {q: tea, limit: 3}}
            - {tool: open, input: {url: a}}
            - {tool: search, input: {q: milk}}
    assertions: [{type: tool_trajectory, mode: any_order, minimums: {search: 2, open: 2}}]
  - id: in-order
    input: *calls
    assertions: [{type: tool-trajectory, mode: in_order, expected: [{tool: open}, {tool: search}]}]
  - id: arguments
    input: *calls
    assertions:
      - type: tool-trajectory
        mode: superset
        args_match: superset
        expected: [{tool: search, args: {q: tea}}, {tool: search, args: {q: ale}}, {tool: open}]
  - id: exact-with-an-extra-call
    input: *calls
    assertions: [{type: tool-trajectory, mode: exact, expected: [{tool: search}, {tool: open}]}]
