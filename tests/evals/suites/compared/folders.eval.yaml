execution: {target: shell}
tests: ./cases
