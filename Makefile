# `make demo` and `make test` need only Python 3.11 or later. They install into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench

demo: .venv/core-installed
	@$(BIN)/ir-lab demo
	@echo "To have the command ir-lab, run: source .venv/bin/activate" >&2

test: .venv/all-installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/all-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/core-installed
	$(BIN)/python -m benchmarks.lexical

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ir_lab needs Python 3.11 or later; name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing the core into .venv. This takes a minute or two, once." >&2
	$(INSTALL) .
	@touch $@

.venv/all-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing every extra into .venv, PyTorch among them. This takes some minutes, once." >&2
	$(INSTALL) '.[neural,trees,language,lucene,ciff,web,cluster,dev]'
	@touch $@ .venv/core-installed
