targets:
  - label: default
    use_target: script

  # Whatever it is asked, it adds --shout.
  - label: script
    provider: cli
    command: >-
      sed -i.bak 's/^print(greeting)/print(greeting.upper() if "--shout" in sys.argv else greeting)/'
      greet.py && rm greet.py.bak && echo Done. > {OUTPUT_FILE}

  - label: claude
    provider: claude-cli
