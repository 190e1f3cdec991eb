PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks studies

demo: .venv/core.installed
	$(BIN)/ifonly demo

test: .venv/test.installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

benchmarks: .venv/benchmarks.installed
	for script in refits trees advice race speed command service accuracy confidence optimality smallest sampler scale \
	    published digits plausibility stability recourse; do \
	  $(BIN)/python benchmarks/$$script.py || exit 1; \
	done

studies: .venv/core.installed
	$(BIN)/python -m studies.paper_a
	$(BIN)/python -m studies.paper_b

.venv/core.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/%.installed: .venv/core.installed
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
