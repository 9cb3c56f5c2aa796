# Each target sets up what it needs in .venv. Only Python 3.14 and make must be installed.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-plain test-bounds test-viewer lint bench gpu

demo: $(VENV)/.package
	$(BIN)/delineo demo

# Compiling takes most of the time, so the two ways to compile run side by side.
ONLY_CHECKED := tests/convex tests/mrf
ALSO_CHECKED := tests/maxflow/test_exact.py tests/maxflow/test_edits.py \
	$(addprefix tests/measurement/test_,measure.py::test_against_brute_force \
		split.py::test_distances_against_scipy \
		mesh.py::test_any_mask_is_watertight_and_keeps_its_volume) \
	$(addprefix tests/segmentation/test_,learning_kernels.py pitfalls.py session.py \
		continuous.py::test_edges_alone_close_a_broken_ring phases.py::test_slabs_leave_no_seams)

test: $(VENV)/.group-test
	$(MAKE) --jobs=2 test-plain test-bounds test-viewer

test-plain:
	$(BIN)/pytest $(addprefix --ignore=,$(ONLY_CHECKED) tests/viewer)

test-bounds:
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q $(ONLY_CHECKED) $(ALSO_CHECKED) -k 'not 0.37'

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
