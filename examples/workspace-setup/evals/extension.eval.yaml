description: A beforeAll extension installs a plugin by calling allagents.

extensions:
  - file://../scripts/install-plugins.mjs:beforeAll

workspace:
  scope: suite
  template: ../template
  repos:
    - {path: ./greeter, repo: ../greeter.bundle, commit: v1}

tests: ./tests.yaml
