PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench test-model

demo: $(VENV)/.base  ## a backtest on the synthetic sample, with the rule decider
	$(BIN)/banknifty run --data-dir data --out-dir result/demo --decider rules

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks

test-model: $(VENV)/.test-model  ## one day against llama.cpp and a small model, kept in .model/
	$(BIN)/python -m tests.real_model.prepare .model
	BANKNIFTY_TEST_MODEL=.model $(BIN)/pytest tests/real_model -s

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev $(VENV)/.test-model: $(VENV)/.%: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
