# Each target sets up what it needs in .venv. Only Python 3.14 and make must be installed.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-methods test-bounds test-solvers test-viewer lint bench gpu

demo: $(VENV)/.package
	$(BIN)/delineo demo

# Compiling takes most of the time, so parts that compile different kernels run side by side.
PARTS := test-methods test-bounds test-solvers test-viewer
SOLVERS := tests/convex tests/maxflow tests/mrf tests/test_gpu.py

test: $(VENV)/.group-test
	$(MAKE) --jobs=2 $(PARTS)

test-methods:
	$(BIN)/pytest -k 'not kernels_stay_in_bounds' $(addprefix --ignore=,$(SOLVERS) tests/viewer)

test-bounds:
	$(BIN)/pytest -q tests/test_runtime.py::test_kernels_stay_in_bounds

test-solvers:
	$(BIN)/pytest $(SOLVERS)

# They open real windows. With no display they are skipped, and say so.
test-viewer:
	$(BIN)/pytest tests/viewer

lint: $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.group-bench
	$(BIN)/python -m benchmarks $(SUITES)

gpu: $(VENV)/.group-test $(VENV)/.group-gpu
	$(BIN)/delineo denoise src/delineo/samples/brain.nii.gz -o $(VENV)/probe.npy --device cuda
	$(BIN)/pytest tests/test_gpu.py -k parity
	$(BIN)/python -m benchmarks gpu

$(VENV)/.package: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.group-%: $(VENV)/.package
	$(BIN)/pip install --quiet --group $*
	touch $@
