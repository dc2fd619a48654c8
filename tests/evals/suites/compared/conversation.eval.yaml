execution: {target: canned}
tests:
  - id: mean-of-turns
    mode: conversation
    input: &tutor [{role: system, content: You teach geography.}]
    turns: &turns
      - {input: And France, assertions: [{type: contains, value: Paris}]}
      - {input: And Spain, assertions: [{type: contains, value: Madrid}]}
      - {input: France again, assertions: [{type: contains, value: Paris}]}
  - {id: worst-turn, mode: conversation, input: *tutor, turns: *turns, aggregation: min}
  - {id: stops, mode: conversation, input: *tutor, turns: *turns, on_turn_failure: stop}
  - id: unchecked-turn
    mode: conversation
    input: *tutor
    turns: [{input: Hello}, {input: And Spain, assertions: [{type: contains, value: Madrid}]}]
