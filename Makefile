PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: chaos soak demo test check lint broker bench completions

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

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos.campaign $(ARGS)

soak: $(INSTALLED)
	$(BIN)/python -m tests.chaos.soak $(ARGS)

broker: $(INSTALLED)
	$(BIN)/python -m tests.support.broker 9092

bench: $(INSTALLED) build/peers/.installed build/quix/.installed
	$(BIN)/python -m benchmarks $(ARGS)

completions: $(INSTALLED)
	$(BIN)/kpctl completion bash > completions/kpctl.bash
	$(BIN)/kpctl completion zsh > completions/_kpctl
	$(BIN)/kpctl completion fish > completions/kpctl.fish

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

build/peers/.installed: benchmarks/requirements.txt
build/quix/.installed: benchmarks/requirements-quix.txt
build/peers/.installed build/quix/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $^
	touch $@
