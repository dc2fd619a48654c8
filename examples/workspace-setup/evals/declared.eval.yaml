description: The same set-up with no script.

workspace:
  scope: suite
  template: ../template
  repos:
    - {path: ./greeter, repo: ../greeter.bundle, commit: v1}
  plugins:
    marketplaces: [../marketplace]
    install: [house-style@team]
    clients: [copilot]
    required_files: [AGENTS.md, .github/prompts/tour.prompt.md]

tests: ./tests.yaml
