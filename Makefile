PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export LC_ALL := C.UTF-8
export UV_NATIVE_TLS := 1
export UV_COMPILE_BYTECODE := 1
# ansible-core's own imports warn about ciphers that nothing here uses.
export PYTHONWARNINGS := ignore:DSA is deprecated

READY := $(VENV)/.ready
STACKS := $(VENV)/stacks/oldest/.ready $(VENV)/stacks/newest/.ready $(VENV)/stacks/rulebook/.ready
PEERS := $(VENV)/peers/.ready
# Tests mostly wait for servers, so there is a worker more than there are cores.
WORKERS ?= 3
# What the demo and the sandbox install the collection from: tarball, git, or checkout to see edits at once.
SOURCE ?= tarball
PYTEST := pytest -q -n $(WORKERS) --dist loadscope --no-loadscope-reorder
# The markers, described in pyproject.toml, that put a test into test-rest.
REST := slow or versions or neighbours or packaging

.PHONY: demo sandbox test test-all test-rest lint pytest molecule soak bench bench-operator generate build clean

demo: $(READY)  ## watch the controllers work on a throwaway cluster
	@python -m tests.sandbox.demo --source $(SOURCE)

sandbox: $(READY)  ## keep that cluster running until Ctrl-C
	@python -m tests.sandbox.demo --source $(SOURCE) --stay

test: $(READY)  ## the linters and the quick tests
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

test-all: test  ## everything that CI runs
	@$(MAKE) --no-print-directory test-rest

test-rest: $(READY)  ## what test-all adds to test
	@$(MAKE) --no-print-directory --jobs 2 --output-sync=line molecule $(PEERS) $(STACKS)
	python -m tests.sandbox.programs
	$(PYTEST) -m "($(REST)) and not soak"
	CRDS=upstream $(PYTEST) -m "upstream_crds and not soak"

lint: $(READY) $(PEERS)
	ruff check .
	ruff format --check .
	mypy
	python -m tools.check_collection

molecule: $(READY)
	python -m tests.molecule.run

pytest: $(READY)
	python -m tests.sandbox.programs kubernetes prometheus mysql postgresql
	$(PYTEST) -m "not ($(REST) or soak)"

soak: $(READY) $(STACKS) $(PEERS)  ## every test, with faults at every write and long property tests
	SOAK=1 $(PYTEST) --timeout 3000

bench: $(READY) $(PEERS) $(VENV)/stacks/rulebook/.ready  ## speed and memory against a floor and kubernetes.core
	python -m tests.benchmarks.run $(BENCH)

bench-operator: $(READY) $(STACKS)  ## what 200 namespaces cost the Ansible operator's one worker
	python -m tests.benchmarks.operator_runs

generate: $(READY)  ## module docs and CRDs, from the option declarations
	python -m tools.generate

build: $(READY)  ## the collection's tarball
	ansible-galaxy collection build --force --output-path build

clean:
	rm -rf $(VENV) build

$(READY): requirements.txt requirements-dev.txt tools/link_collection.py
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=...")'
	@echo "Installing Python packages into $(VENV) ..."
	@test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check uv
	@$(VENV)/bin/uv pip install --quiet --python $(VENV) --requirements requirements-dev.txt
	@$(VENV)/bin/python tools/link_collection.py
	@touch $@

$(VENV)/stacks/%/.ready: $(READY) tools/stacks.py
	python -m tools.stacks $*
	@touch $@

$(PEERS): $(READY) tools/peers.py
	python -m tools.peers
	@touch $@
