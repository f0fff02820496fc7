# Each target sets up what it needs in .venv. Only Python 3.11 to 3.14 and make are required.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-neural lint bench

# make demo, or make demo IMAGES=folder. The shell reads the folder from the environment, so that
# any name is safe.
demo: export LOOKALIKE_DEMO_IMAGES = $(value IMAGES)
demo: .venv/has-lookalike
	@$(BIN)/lookalike demo $${LOOKALIKE_DEMO_IMAGES:+--images "$$LOOKALIKE_DEMO_IMAGES"}

test: .venv/has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal --quiet

# The tests that need PyTorch, which takes gigabytes to install. `make test` skips them without it.
test-neural: .venv/has-test .venv/has-neural
	$(BIN)/pytest --quiet tests/descriptors/test_neural_torch.py

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright --pythonpath $(BIN)/python

# make bench, or make bench DATA=folder ONLY="indexing searching.batch"
bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-lookalike: pyproject.toml | $(BIN)/pip
	@echo "Installing Lookalike and its libraries in .venv. This takes a minute or two, once." >&2
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	@echo "Installing the extra $* in .venv. This takes a few minutes, once." >&2
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@ .venv/has-lookalike
