PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint learn2learn benchmark

demo: .venv/installed
	$(BIN)/stepladder demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

learn2learn: .venv/installed-learn2learn

benchmark: learn2learn
	set -e; for name in steps memory interfaces text scale; do $(BIN)/python benchmarks/$$name.py; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed

.venv/installed-learn2learn: | .venv/installed-dev
	$(BIN)/stepladder install-learn2learn
	touch $@
