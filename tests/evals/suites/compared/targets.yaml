targets:
  - {name: default, use_target: echo}
  - name: echo
    provider: cli
    command: cat {PROMPT_FILE} > {OUTPUT_FILE}
    grader_target: lenient
  - name: upper
    provider: cli
    command: printf %s {PROMPT} | tr a-z A-Z > {OUTPUT_FILE}
  - name: shell
    provider: cli
    command: sh {PROMPT_FILE} > {OUTPUT_FILE}
  - name: lister
    provider: cli
    command: echo {EVAL_ID} {ATTEMPT} {FILES} > {OUTPUT_FILE}
    files_format: --file={basename}
  - name: batch
    provider: cli
    command: cp data/batch.jsonl {OUTPUT_FILE}
    provider_batching: true
  - {name: canned, provider: mock, response: The capital is Paris.}
  - name: lenient
    provider: mock
    response: '{"score": 0.9, "assertions": [{"text": "Close enough", "passed": true}]}'
  - name: checklist
    provider: mock
    response: >-
      {"overall_reasoning": "Mixed", "checks": [
      {"id": "rubric-1", "satisfied": true, "reasoning": "Yes"},
      {"id": "rubric-2", "satisfied": false, "reasoning": "No"}]}
  - name: ranges
    provider: mock
    response: '{"checks": [{"id": "depth", "score": 7}, {"id": "tone", "score": 4}]}'
