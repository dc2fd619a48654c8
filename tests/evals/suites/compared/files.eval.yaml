execution: {target: lister}
input_files: [data/shared.txt]
tests:
  - id: from-suite
    input: Read it.
    assertions: [{type: equals, value: from-suite 0 --file=shared.txt}]
  - id: own-files
    input: Read them.
    input_files: [start/seed.txt, data/shared.txt]
    assertions: [{type: ends-with, value: --file=seed.txt --file=shared.txt}]
