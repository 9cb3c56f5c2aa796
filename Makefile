# Each target sets up what it needs in .venv. Only Python 3.14 and make must be installed.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-plain test-bounds test-viewer lint bench gpu

demo: $(VENV)/.package
	$(BIN)/delineo demo

# Compiling takes most of the time, so these tests run with bounds checks and the others without.
CHECKED := tests/convex tests/maxflow tests/measurement tests/mrf \
	$(addprefix tests/segmentation/test_,learning_kernels.py pitfalls.py session.py)
BOTH_WAYS := $(addprefix tests/segmentation/test_,phases.py::test_slabs_leave_no_seams \
	continuous.py::test_edges_alone_close_a_broken_ring)

test: $(VENV)/.group-test
	$(MAKE) --jobs=2 test-plain test-bounds test-viewer

test-plain:
	$(BIN)/pytest $(addprefix --ignore=,$(CHECKED) tests/viewer)

test-bounds:
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q $(CHECKED) $(BOTH_WAYS)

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
