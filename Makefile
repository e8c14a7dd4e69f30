PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: sweep test lint acceptance gpu

sweep: .venv/.installed
	$(BIN)/python run_sweep.py --space ablation_losses --seeds 1

# In the order of the folders, so that the slow files in harness/ start early.
# With more threads, the two processes would only spin against each other.
test: lint
	CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 \
	$(BIN)/pytest tests --numprocesses 2 --dist loadfile --no-loadscope-reorder

# mypy and import-linter read folders, not pyproject.toml's mapping, so they get the installed layout.
lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -Rp medcycle run_sweep.py build/lint
	cp -Rp harness model results search_spaces build/lint/medcycle
	cd build/lint && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache .
	cd build/lint && $(BIN)/lint-imports --config ../../pyproject.toml --no-cache

# The most telling checks come first, and gpu.log has each result as soon as there is one.
GPU_TESTS := $(BIN)/pytest -m gpu --verbose --tb=short
gpu: SHELL := bash
gpu: .venv/.installed
	$(BIN)/python -c 'import sys; from medcycle.harness.trial import gpu; sys.exit(gpu.gpu_fault() or 0)'
	set -o pipefail; export PYTHONUNBUFFERED=1; { failed=0; \
	$(GPU_TESTS) tests/harness -k 'not compiled' || failed=1; \
	$(GPU_TESTS) tests/harness -k compiled || failed=1; \
	$(BIN)/python -m benchmarks --quick || failed=1; \
	$(GPU_TESTS) tests/model || failed=1; \
	exit $$failed; } 2>&1 | tee gpu.log

# Without PART, it lists the parts.
acceptance: .venv/.installed
	$(BIN)/python -m acceptance $(PART)

.venv/.installed: requirements.lock pyproject.toml
	@echo "Installing about 7 GB into .venv. This takes a few minutes, and prints little."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
