PYTHON ?= python3
VENV ?= .venv
# The version that the figures in docs/ were measured with. Any from 2.4 on will do.
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin

.PHONY: demo test lint wheel-test

demo: $(VENV)/.installed
	$(BIN)/cdr demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test: $(VENV)/.dev
	bash .ci/check_wheel $(abspath $(BIN))

$(VENV)/.installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "$(TORCH)" -e .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
