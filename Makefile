PYTHON ?= python3
BIN = .venv/bin

# What is run again on another system, and with other libraries. numba is slow, so it gets a sample.
AGAIN = -k "not numba or mean_curve" tests/interface tests/evaluators/test_reference.py \
	tests/data/test_reading.py tests/data/test_fitting.py

.PHONY: build test test-elsewhere test-oldest lint

build: .venv/installed
	$(BIN)/derive build

test: .venv/installed
	$(BIN)/pytest -q -n auto

# Without what Windows and macOS lack.
test-elsewhere: .venv/installed
	PYTHONPATH=$(CURDIR)/tests/elsewhere $(BIN)/pytest -q -n auto $(AGAIN) \
		tests/build tests/machine/test_workers.py

# With the lowest version of each library that pyproject.toml allows.
test-oldest: .venv/installed
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install -q --python .venv/oldest --compile-bytecode \
		--resolution lowest-direct -e ".[test]"
	.venv/oldest/bin/pytest -q -n auto $(AGAIN) \
		tests/machine/test_install.py tests/document/test_figures.py tests/model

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
