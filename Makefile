# Every target sets up .venv first, so Python and make are all that a new machine needs.
PYTHON ?= python3
BIN := .venv/bin
# Idle OpenMP and BLAS threads must sleep, or they would spin on the other workers' cores.
PYTEST := OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -n auto --dist worksteal -p no:benchmark

.PHONY: demo test test-slow lint

demo: .venv/installed
	$(BIN)/trigrad compare

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
