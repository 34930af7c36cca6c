PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
BIN := $(VENV)/bin

.PHONY: install demo serve test lint

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	$(BIN)/python -m compileall -q app client indexer alembic
	touch $@

$(VENV)/installed-$(EXTRAS): $(VENV)/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@

demo: install
	$(BIN)/lookalike demo $(ARGS)

# PHOTOS travels through the environment, so that spaces and quotes in its name stay text.
serve: export FOLDER := $(value PHOTOS)
serve: install
	exec $(BIN)/lookalike serve $${FOLDER:+"$$FOLDER"} $(ARGS)

test: $(VENV)/installed-$(EXTRAS)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
