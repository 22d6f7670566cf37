PYTHON ?= python3
# `make bench` needs no PyTorch, so it has an environment of its own.
LIGHT := .venv-bench
FULL := .venv
PYTEST := OMP_NUM_THREADS=1 $(FULL)/bin/pytest --numprocesses 2 --dist loadfile
# The code that runs on a board may assume Linux.
HOST_MYPY := $(FULL)/bin/mypy --follow-imports silent --exclude 'remote/(agent|tasks)' --platform

.PHONY: bench bench-speed bench-serve bench-all test test-slow lint

bench: $(LIGHT)/.ready  ## Measure the embedded models on this machine. ARGS="--thorough" adds options.
	@$(LIGHT)/bin/edgekit bench $(ARGS)

bench-speed: $(FULL)/.ready  ## edgekit beside its peers. --no-deps keeps out OpenVINO's telemetry.
	$(FULL)/bin/pip install --quiet --disable-pip-version-check --no-deps openvino ncnn pnnx
	$(FULL)/bin/python benchmarks/speed.py

bench-serve: $(FULL)/.ready  ## The service beside Flask, and under load.
	$(FULL)/bin/pip install --quiet --disable-pip-version-check flask gunicorn
	$(FULL)/bin/python benchmarks/serving.py

bench-all: $(FULL)/.ready  ## Every entry point, at two sizes. ARGS="predict select" picks rows.
	$(FULL)/bin/python benchmarks/entry_points.py $(ARGS)

test: $(FULL)/.ready
	$(PYTEST) $(ARGS)

test-slow: $(FULL)/.ready  ## Long training, and the wider emulation matrix.
	$(PYTEST) -m slow $(ARGS)
	$(HOST_MYPY) darwin --cache-dir .mypy_darwin_cache
	$(HOST_MYPY) win32 --cache-dir .mypy_win32_cache

lint: $(FULL)/.ready
	$(FULL)/bin/ruff check .
	$(FULL)/bin/ruff format --check .
	$(FULL)/bin/mypy
	$(FULL)/bin/lint-imports

$(LIGHT)/.ready: pyproject.toml
	$(PYTHON) -m venv $(LIGHT)
	$(LIGHT)/bin/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(FULL)/.ready: pyproject.toml
	$(PYTHON) -m venv $(FULL)
	$(FULL)/bin/pip install --quiet --disable-pip-version-check --editable '.[train,dev]'
	@touch $@
