PYTHON ?= python3
BIN := .venv/bin
OLD_PANDAS := .venv/old-pandas

TORCH ?= cpu
DATA ?= ml-1m
PEERS ?= .venv-peers

.PHONY: demo test bench

demo: .venv/.installed
	$(BIN)/recsandbox demo

test: .venv/.installed-dev $(OLD_PANDAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

# tests/test_pandas.py runs under the oldest pandas that is supported, if this Python has it.
$(OLD_PANDAS): | $(BIN)/python
	-$(BIN)/pip install -qq --no-deps --only-binary :all: --target $@ 'pandas==2.2.*' pytz tzdata

bench: .venv/.installed $(PEERS)/ready
	$(BIN)/python -m benchmarks.speed --peers $(PEERS)/bin/python --data $(DATA) $(BENCH)

# The peers need NumPy 1, and their own lists of requirements no longer resolve.
$(PEERS)/ready:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install -qq -r benchmarks/speed/peers.txt
	$(PEERS)/bin/pip install -qq --no-deps recbole==1.2.1 recsim==0.2.4 sardine-rec==1.0.8
	@touch $@

# On Linux, pip's own choice of torch brings gigabytes of CUDA. uv knows where the other builds are.
$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -qq uv
	@$(BIN)/uv pip install -q --python $@ --torch-backend $(TORCH) -c constraints.txt torch 2>/dev/null \
		|| echo "PyTorch's $(TORCH) build is out of reach, so pip picks one. On Linux that may be several GB."

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(BIN)/pip install -qq -c constraints.txt -e .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -qq -c constraints.txt -e '.[dev]'
	@touch $@ .venv/.installed
