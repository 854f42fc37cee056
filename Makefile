PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-long test-oldest lint format docs

demo: $(VENV)/.has-package
	mkdir -p build
	$(BIN)/hushfit fit examples/data/adult_train.csv.gz --target income --epsilon 1 --out build/adult.json
	$(BIN)/hushfit verify build/adult.json

test: $(VENV)/.has-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-long: $(VENV)/.has-test
	$(BIN)/pytest -n auto --maxprocesses 4 -m long

test-oldest: $(VENV)/.has-test
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target build/oldest scikit-learn==1.6.0
	PYTHONPATH=build/oldest $(BIN)/pytest tests/estimators -m ''

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-docs
	$(BIN)/mkdocs build --strict

format: $(VENV)/.has-lint
	$(BIN)/ruff format .

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[$*]'
	touch $@
