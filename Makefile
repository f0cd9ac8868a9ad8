PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST ?= .venv-lowest
INSTALL ?= $(BIN)/pip install --quiet
# One more than a small machine's cores, as tests also wait.
PARALLEL ?= -n 3 --dist worksteal

# With it, each process that a test starts would compile its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-long test-lowest lint bench test-model record-demo

demo: $(VENV)/.base  ## a real model's recorded replies, played on the synthetic sample
	$(BIN)/banknifty demo --out-dir result/demo

test: $(VENV)/.dev
	$(BIN)/pytest $(PARALLEL)

test-quick: $(VENV)/.dev  ## the tests of look-ahead and of the checkpoint, and all that are not slow
	$(BIN)/pytest $(PARALLEL) -k "not slow or look_ahead or test_checkpoint"

test-long: $(VENV)/.dev  ## the large calibrations and long kill loops that `make test` leaves out
	$(BIN)/pytest $(PARALLEL) -m long --timeout 1800 -o faulthandler_timeout=0

test-lowest: $(LOWEST)/.lowest  ## on the oldest Python and packages that we support
	$(LOWEST)/bin/pytest $(PARALLEL)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev  ## or some of them, as in: make bench ONLY="engine scale.month"
	$(BIN)/python -m benchmarks $(ONLY)

test-model: $(VENV)/.test-model  ## one real day on Ollama and a small model, kept in .model/
	$(BIN)/python -m tests.real_model.prepare .model
	BANKNIFTY_TEST_MODEL=.model $(BIN)/pytest tests/real_model -s -o faulthandler_timeout=0

record-demo: $(VENV)/.test-model  ## asks that model for the demo's replies again
	$(BIN)/python -m tests.real_model.prepare .model
	$(BIN)/python -m tests.real_model.record_demo .model

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev $(VENV)/.test-model: $(VENV)/.%: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@

# Turns every name>=version into name==version, so the install fails if the bounds conflict.
$(LOWEST)/.lowest: pyproject.toml requirements.txt | $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python 3.10 $(LOWEST)
	grep -ohE '[][a-z0-9-]+>=[0-9][^"]*' $^ | sed 's/>=/==/' > $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) -r $(LOWEST)/pins.txt --editable ".[dev]"
	touch $@
