PYTHON ?= python3
BIN = .venv/bin

.PHONY: build test lint

build: .venv/installed
	$(BIN)/derive build

test: .venv/installed
	$(BIN)/pytest -q -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[dev]"
	$(BIN)/python -m compileall -q derive
	touch $@
