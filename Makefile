PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
CORE_TESTS := tests/cli tests/core tests/display tests/io tests/plot tests/solvers

.PHONY: demo test test-lowest lint bench docs dist check-wheel
# All targets install into one environment.
.NOTPARALLEL:

demo: .venv/installed
	$(BIN)/loglin fit "(DeathPen + Defendant + Victim)^2" src/loglin/datasets/death_penalty.csv

test: .venv/installed-test
	$(BIN)/pytest

# The tools of the tests come at any version that suits the oldest dependencies. Dask's do not.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[stats]"
	$(BIN)/uv pip freeze --quiet --python $(LOWEST) --exclude-editable > $(LOWEST)/versions.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/versions.txt \
		duckdb hypothesis openpyxl polars pytest statsmodels xarray xlwt
	$(LOWEST)/bin/pytest $(CORE_TESTS) --ignore tests/io/test_lazy.py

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
