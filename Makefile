PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: sweep test lint acceptance gpu

sweep: .venv/.installed
	$(BIN)/python run_sweep.py --space ablation_losses --seeds 1

test: lint
	$(BIN)/pytest tests --numprocesses 2 --dist loadfile

# mypy and import-linter read folders, not pyproject.toml's mapping, so they get the installed layout.
lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -Rp medcycle run_sweep.py build/lint
	cp -Rp harness model results search_spaces build/lint/medcycle
	cd build/lint && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache .
	cd build/lint && $(BIN)/lint-imports --config ../../pyproject.toml --no-cache

gpu: .venv/.installed
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch finds no GPU.")'
	$(BIN)/pytest tests/model -m gpu
	$(BIN)/python -m benchmarks --quick

acceptance: .venv/.installed
	$(BIN)/pytest -s acceptance

.venv/.installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
