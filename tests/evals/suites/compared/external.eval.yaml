tests: [file://data/cases.yaml, file://data/cases.jsonl]
