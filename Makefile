BIN := .venv/bin

# The first suitable interpreter, unless you name one: `make demo PYTHON=/path/to/python`. Each name is also tried from
# outside the checkout, because inside it pyenv offers nothing but the version in .python-version.
PYTHON ?= python3.14 python3.15 python3 python
SUITABLE := import ensurepip, sys; sys.version_info >= (3, 14) or sys.exit(1); print(sys.executable)
FOUND = $(shell for name in $(PYTHON); do for folder in . /; do \
	(cd $$folder && $$name -c '$(SUITABLE)') 2>/dev/null && exit; done; done)

define NO_PYTHON
Stepladder needs Python 3.14 or newer, with its venv module, and none of these is one: $(PYTHON).
Install it with `uv python install 3.14` or `pyenv install 3.14`, or from https://www.python.org/downloads/,
and run make again. To name an interpreter, add PYTHON=/path/to/python
endef

# uv is much faster than pip. Unless asked, it writes no bytecode, and commands would start slowly.
INSTALL := $(if $(shell command -v uv),uv pip install --python $(BIN)/python,$(BIN)/python -m pip install)
export UV_COMPILE_BYTECODE ?= 1

.PHONY: demo test lint dev learn2learn benchmark reference

demo: .venv/installed
	$(BIN)/stepladder demo

# The test processes fill the cores, so each keeps to one thread.
test: dev
	OMP_NUM_THREADS=1 TORCHINDUCTOR_COMPILE_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

dev learn2learn: .venv/built

reference: .venv/installed
	$(BIN)/python docs/reference.py

benchmark: dev
	set -e; for name in steps learner_steps memory interfaces text translation scale; do $(BIN)/python benchmarks/$$name.py; done
	$(BIN)/python benchmarks/compiling.py vision/omniglot-ffn steps=30000

$(BIN)/python:
	"$(or $(FOUND),$(error $(NO_PYTHON)))" -m venv .venv

.venv/suitable: | $(BIN)/python
	@$(BIN)/python -c 'import sys; sys.version_info >= (3, 14) or sys.exit(".venv has a Python before 3.14. Delete it, and run make again.")'
	@touch $@

.venv/installed: pyproject.toml | .venv/suitable
	@echo "Installing Stepladder into .venv. The first time, this downloads several GB and takes a few minutes."
	$(INSTALL) --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | .venv/suitable
	$(INSTALL) --quiet --editable ".[dev]"
	@touch $@ .venv/installed

.venv/built: .venv/installed-dev
	$(BIN)/stepladder install gensim learn2learn
	@touch $@
