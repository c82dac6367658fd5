PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test check lint broker

demo: $(INSTALLED)
	$(BIN)/kpctl demo

test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

check: lint test

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

broker: $(INSTALLED)
	$(BIN)/python -m tests.support.broker

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
