tests:
  - id: limits
    input: &usage {text: ok, token_usage: {input: 90, output: 20}, cost_usd: 0.02, duration_ms: 700}
    assertions:
      - {type: latency, threshold: 1000}
      - {type: cost, budget: 0.01}
      - {type: token-usage, max_total: 200}
  - id: execution
    input: *usage
    assertions: [{type: execution-metrics, max_tokens: 100, max_cost_usd: 1, max_duration_ms: 900}]
  - {id: no-figures, input: ok, assertions: [{type: cost, budget: 1}]}
