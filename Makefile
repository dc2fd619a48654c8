BIN := .venv/bin

.PHONY: demo test lint bench setup install

demo: install
	$(BIN)/fairtrial demo

test: lint setup
	$(BIN)/pytest -n auto --dist worksteal --durations 10

lint: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	benchmarks/install_peers.sh
	$(BIN)/python -m benchmarks

# Bubblewrap, and fairtrial with its extras in .venv.
install:
	@scripts/setup.sh install

# The same, and every program that the tests drive, in .tools.
setup: install
	@scripts/setup.sh tests
