PYTHON ?= python3
BIN := .venv/bin

DATA ?= ml-1m
PEERS ?= .venv-peers

.PHONY: demo test bench

demo: .venv/.installed
	$(BIN)/recsandbox demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

bench: .venv/.installed $(PEERS)/ready
	$(BIN)/python -m benchmarks.speed --peers $(PEERS)/bin/python --data $(DATA) $(BENCH)

# The peers need NumPy 1, and their own lists of requirements no longer resolve.
$(PEERS)/ready:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install -qq -r benchmarks/speed/peers.txt
	$(PEERS)/bin/pip install -qq --no-deps recbole==1.2.1 recsim==0.2.4 sardine-rec==1.0.8
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(BIN)/pip install -qq -c constraints.txt -e .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -qq -c constraints.txt -e '.[dev]'
	@touch $@ .venv/.installed
