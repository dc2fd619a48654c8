tests:
  - {id: free, input: x, assertions: [{type: llm-grader, prompt: Is it good}]}
  - id: checklist
    input: x
    assertions:
      - type: rubrics
        target: checklist
        criteria:
          - {id: rubric-1, outcome: It greets, weight: 2}
          - {id: rubric-2, outcome: It signs off, required: false}
  - id: item-left-out
    input: x
    assertions:
      - type: rubrics
        target: checklist
        criteria: [{id: rubric-1, outcome: It greets}, {id: other, outcome: It is short}]
  - id: ranges
    input: x
    assertions:
      - type: llm-grader
        target: ranges
        rubrics:
          - {id: depth, weight: 3, outcome: Depth, score_ranges: {0: Thin, 5: Deep}}
          - {id: tone, outcome: Tone, score_ranges: {0: Rude, 5: Kind}}
