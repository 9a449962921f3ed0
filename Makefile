PYTHON ?= python3
FAULTS ?= 1000
SEED ?= 1
TORCH ?= .venv/torch
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# The tests start Kuntur hundreds of times, and without bytecode each start compiles it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-scale test-e2e test-htcondor test-torch chaos bench lint docs crds constraints

demo: .venv/has-sandbox
	$(BIN)/kuntur demo

test: .venv/has-dev
	$(BIN)/pytest --numprocesses=auto -m "not scale"

test-quick: .venv/has-dev
	KUNTUR_TEST_SEEDS=10 $(BIN)/pytest --numprocesses=logical --maxprocesses=8 -m "not live"

test-scale: .venv/has-dev
	$(BIN)/pytest -m scale

test-e2e: .venv/has-dev
	$(BIN)/pytest tests/e2e

test-htcondor: .venv/has-dev
	$(BIN)/pytest tests/htcondor

test-torch: .venv/has-dev $(TORCH)/bin/torchrun
	PATH="$$PATH:$(abspath $(TORCH))/bin" $(BIN)/pytest tests/frameworks

$(TORCH)/bin/torchrun:
	$(PYTHON) -m venv $(TORCH)
	$(TORCH)/bin/pip install --quiet --disable-pip-version-check torch==2.13.0 numpy

chaos: .venv/has-dev
	KUNTUR_CHAOS_FAULTS=$(FAULTS) KUNTUR_CHAOS_SEED=$(SEED) $(BIN)/pytest -s tests/faults/test_chaos.py

bench: .venv/has-dev
	$(BIN)/python -m benchmarks.core
	$(BIN)/python -m benchmarks.mixed
	$(BIN)/python -m benchmarks.gangs
	$(BIN)/python -m benchmarks.gang_eviction
	$(BIN)/python -m benchmarks.workflows
	$(BIN)/python -m benchmarks.throughput
	$(BIN)/python -m benchmarks.live
	$(BIN)/python -m benchmarks.importing
	$(BIN)/python -m benchmarks.history
	$(BIN)/python -m benchmarks.laptop
	$(BIN)/python -m benchmarks.answers
	$(BIN)/python -m benchmarks.transfers
	$(BIN)/python -m benchmarks.folders

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: .venv/has-docs
	$(BIN)/mkdocs build

crds: .venv/has-dev
	$(BIN)/kuntur crds --folder crds
	$(BIN)/kuntur crds --folder charts/kuntur/files/crds
	$(BIN)/python -m kuntur.api.schema.reference docs/fields.md
	$(BIN)/python -m kuntur.api.schema.chart_files charts/kuntur/files

constraints:
	$(PYTHON) -m venv --clear .venv/newest
	.venv/newest/bin/pip install --quiet --no-compile '.[dev,docs]'
	echo '# The versions that the tests and the image use. `make constraints` writes this file.' >constraints.txt
	.venv/newest/bin/pip freeze --exclude kuntur >>constraints.txt
	rm -r .venv/newest

.venv/has-%: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Kuntur needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --constraint constraints.txt --editable '.[$*]'
	@touch $@
