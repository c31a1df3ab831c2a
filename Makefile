PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint envs/constraints.txt

.PHONY: run test benchmark

run: .venv/.installed
	$(BIN)/selftrain run config.yaml

test: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

benchmark: .venv/.installed-benchmark
	$(BIN)/python -m benchmarks.kernels
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.scale

.venv/.installed: pyproject.toml envs/constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) --editable '.[$*]'
	touch $@
