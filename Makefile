PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint envs/constraints.txt
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
QUICK := tests/core tests/io tests/stats tests/test_interface.py tests/pipeline/test_config.py tests/pipeline/test_reasons.py \
	tests/tasks/custom tests/test_record.py::test_the_kept_keys_and_the_record_know_todays_code

.PHONY: run lint quick test pytest keys benchmark gpu

run: .venv/.installed
	$(BIN)/selftrain run config.yaml

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

quick: lint
	$(PYTEST) $(QUICK)

test: lint pytest

pytest: .venv/.installed-test
	$(PYTEST)

keys: .venv/.installed
	$(BIN)/python tests/stage_numbers.py

benchmark: .venv/.installed-benchmark
	$(BIN)/python -m benchmarks.edit_loop
	$(BIN)/python -m benchmarks.first_model
	$(BIN)/python -m benchmarks.label_round
	$(BIN)/python -m benchmarks.kernels
	$(BIN)/python -m benchmarks.variants
	$(BIN)/python -m benchmarks.network_step
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.scale

gpu: .venv/.installed-test
	$(BIN)/selftrain doctor
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("There is no GPU to test.")'
	$(BIN)/pytest tests/tasks/teacher_student tests/semi_supervised/neural
	$(BIN)/python -m benchmarks.kernels --only cuda
	$(BIN)/python -m benchmarks.variants --device cuda
	$(BIN)/python -m benchmarks.network_step --device cuda
	$(BIN)/python -m benchmarks.study paper --device cuda

.venv/.installed: pyproject.toml envs/constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) --editable '.[$*]'
	touch $@
