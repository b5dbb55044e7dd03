# `make demo` and `make test` need only Python 3.11 or later. They install into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench

demo: .venv/core-installed
	$(BIN)/ir-lab demo

test: .venv/all-installed
	$(BIN)/python -m pytest

lint: .venv/all-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/core-installed
	$(BIN)/python -m benchmarks.lexical

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/all-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[neural,trees,language,lucene,ciff,web,cluster,dev]'
	touch $@ .venv/core-installed
