PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs dist check-wheel
# All targets install into one environment.
.NOTPARALLEL:

demo: .venv/installed
	$(BIN)/loglin fit "(DeathPen + Defendant + Victim)^2" src/loglin/datasets/death_penalty.csv

test: .venv/installed-test
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

docs: .venv/installed-test
	$(BIN)/python tests/doc_examples.py
	$(BIN)/python docs/figures.py

dist: .venv/installed-dev
	rm -rf dist
	$(BIN)/python -m build

check-wheel: dist
	PYTHON=$(PYTHON) .ci/check-install dist/*.whl

# pip comes last, so an environment that was left half made is made again.
$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q src
	touch $@
