# Every target sets up what it needs in a local venv.
PYTHON ?= python3
DEFAULT_TORCH := 2.13.0
OLDEST_TORCH := 2.11.0
TORCH ?= $(DEFAULT_TORCH)
ifeq ($(TORCH),$(DEFAULT_TORCH))
VENV ?= .venv
else
VENV ?= .venv-torch-$(TORCH)
# Another release rightly allocates differently, so the examples get baselines of their own.
BASELINES := --memtrack-baseline-dir=$(VENV)/baselines --memtrack-update-baselines
endif
# The committed baselines were recorded with these.
PINS := torch==$(TORCH) "transformers==5.27.1; python_version >= '3.11'"
BIN := $(VENV)/bin
PYTEST = pytest -n 2 --dist worksteal $(BASELINES) $(ARGS)

STACKS := .venv-stacks

# Each xdist worker has one core. With more threads than that, small kernels spend their time waiting.
test test-stacks model-sweep: export OMP_NUM_THREADS = 1

.PHONY: demo test test-oldest test-stacks model-sweep lint bench accuracy scoreboard op-database gpu-check oldest-venv

demo: $(VENV)/.examples
	$(BIN)/python examples/demo.py

# These check figures on large workloads. Measuring coverage would double their time, and add few lines.
WORKLOADS := examples tests/test_examples.py tests/test_install.py tests/test_docs.py \
	tests/coasting/test_against_every_step.py tests/distributed/test_ranks.py tests/leaks/test_sweep.py \
	tests/simulation/test_scoreboard.py tests/tracking/test_accuracy.py tests/tracking/test_cycles.py \
	tests/advice/test_advice.py

# `make test TORCH=2.11.0` runs the suite on another release, in a venv of its own.
test: $(VENV)/.test
ifdef COVERAGE
	$(BIN)/coverage erase
	$(BIN)/coverage run -m $(PYTEST) tests $(addprefix --ignore=,$(WORKLOADS))
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report
	$(BIN)/python -m $(PYTEST) $(WORKLOADS)
else
	$(BIN)/python -m $(PYTEST)
endif

# A core of the suite, on the oldest release that pyproject.toml allows.
CORE := tests/tracking/test_categories.py tests/tracking/test_modules.py tests/distributed/test_fsdp2.py \
	tests/simulation/test_cuda.py tests/simulation/test_values.py tests/plugin/test_verdicts.py tests/cli/test_safety.py
test-oldest:
	$(MAKE) test TORCH=$(OLDEST_TORCH) BASELINES= ARGS="$(CORE) $(ARGS)"

oldest-venv:
	$(MAKE) TORCH=$(OLDEST_TORCH) .venv-torch-$(OLDEST_TORCH)/.test

# Real training frameworks, on a CUDA build of another release, with Triton. It needs no GPU.
test-stacks: $(STACKS)/.stacks
	$(STACKS)/bin/python -m pytest -n 2 --dist loadfile tests/stacks $(ARGS)

model-sweep: $(STACKS)/.stacks
	ALL_MODELS=1 $(STACKS)/bin/python -m pytest -n 2 tests/stacks/test_model_sweep.py $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.examples
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/plugin_cost.py
	$(BIN)/python benchmarks/large_suite.py
	$(BIN)/python benchmarks/simulation.py
	$(BIN)/python benchmarks/jobs.py
	$(BIN)/python benchmarks/whole_job.py

accuracy: $(VENV)/.test
	$(BIN)/python benchmarks/accuracy.py

op-database: $(VENV)/.test
	$(BIN)/python benchmarks/op_database.py --samples 200 $(ARGS)

scoreboard: $(STACKS)/.stacks
	$(STACKS)/bin/python benchmarks/scoreboard.py $(ARGS)

# It installs nothing: a GPU machine has its own torch, and may have no network.
gpu-check:
	$(PYTHON) benchmarks/gpu_check.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.examples $(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(PINS) --editable ".[$*]"
	touch $@

$(VENV)/.lint: $(VENV)/.test

$(STACKS)/.stacks: pyproject.toml
	$(PYTHON) -m venv $(STACKS)
	DS_BUILD_OPS=0 $(STACKS)/bin/python -m pip install --quiet --disable-pip-version-check \
		torch==2.14.1 transformers==5.27.1 --editable ".[stacks]"
	$(STACKS)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps torchtitan==0.3.0 litgpt==0.5.13
	touch $@
