VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

.PHONY: serve install test test-fast lint benchmark lock

serve: .venv/.service
	$(BIN)/avowal serve

install: .venv/.everything

test: install .venv/generator
	$(BIN)/pytest

test-fast: install
	$(BIN)/pytest -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m benchmarks.serving

lock: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --upgrade --universal --python-version $(VERSION) \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

# It needs an older Typer than the project does, so it has an environment of its own.
.venv/generator: | $(BIN)/python
	$(BIN)/python -m venv $@
	$@/bin/pip install --quiet openapi-python-client==0.29.1

.venv/.service: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.everything: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) '.[train,dask,parquet,benchmark,dev]'
	touch $@ .venv/.service
