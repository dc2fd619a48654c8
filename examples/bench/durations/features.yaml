features:
  - id: parse
    title: Durations are read, and other texts are refused
    check: cp "$FAIRTRIAL_HIDDEN"/*.py . && python3 -m unittest test_durations.Parse
  - id: render
    title: Seconds are written in the largest units
    check: cp "$FAIRTRIAL_HIDDEN"/*.py . && python3 -m unittest test_durations.Render
  - id: command-line
    title: The command line adds durations
    check: cp "$FAIRTRIAL_HIDDEN"/*.py . && python3 -m unittest test_durations.CommandLine
