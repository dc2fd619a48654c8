targets:
  # A shell line, not a model. It answers with its prompt and with what it finds in its workspace.
  - label: default
    provider: cli
    command: >-
      { cat {PROMPT_FILE}; echo; cat AGENTS.md; ls .github/prompts;
      git -C greeter log --all --format=%s; } > {OUTPUT_FILE}
