# Each target makes the virtual environment that it needs, with the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
PINNED := --quiet --constraint constraints.txt
PROJECT := pyproject.toml constraints.txt

.PHONY: demo test test-pandas3 test-engines test-install lint bench constraints

demo: .venv/base
	$(BIN)/oml demo $(if $(DATA),--data "$(DATA)")

test: .venv/test
	$(BIN)/pytest --numprocesses auto

# The folders that it leaves out are slow, and hardly use pandas.
test-pandas3: .venv-pandas3/test
	.venv-pandas3/bin/pytest --numprocesses auto -m "not pandas2" \
		--ignore tests/learn --ignore tests/faults --ignore tests/automl

# Needs PostgreSQL's server programs, and Java 17 or later.
test-engines: .venv/engines
	$(BIN)/pytest --engines postgres --numprocesses auto
	$(BIN)/pytest --engines spark

# Needs git, and the system's python3.
test-install: | .venv/bin/pip
	.ci/install

lint: .venv/lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python -m benchmarks.forest
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.evaluation
	$(BIN)/python -m benchmarks.evaluation_cases
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.files
	$(BIN)/python -m benchmarks.sql
	$(BIN)/python -m benchmarks.frames
	$(BIN)/python -m benchmarks.frame_methods
	$(BIN)/python -m benchmarks.embedded
	$(BIN)/python -m benchmarks.models
	$(BIN)/python -m benchmarks.quality
	$(BIN)/python -m benchmarks.automl
	$(BIN)/python -m benchmarks.explaining
	$(BIN)/python -m benchmarks.engines
	$(BIN)/python -m benchmarks.postgres
	$(BIN)/python -m benchmarks.spark

# Pins what is installed in .venv now. pandas and matplotlib are pinned below: an older version
# for Oracle's sample code, and the newest.
constraints: .venv/lint .venv/bench
	$(BIN)/pip freeze --exclude-editable --exclude pandas --exclude matplotlib > constraints.txt

%/bin/pip:
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet "pip>=25.1"

.PRECIOUS: %/bin/pip

.venv/base: $(PROJECT) | .venv/bin/pip
	$(BIN)/pip install $(PINNED) --editable ".[notebooks]" pandas==2.3.3 matplotlib==3.10.9
	@touch $@

.venv/test: .venv/base
	$(BIN)/pip install $(PINNED) --group test
	@touch $@

.venv/engines: .venv/test
	$(BIN)/pip install $(PINNED) --editable ".[notebooks,postgres,spark]"
	@touch $@

.venv/lint .venv/bench: .venv/%: .venv/engines
	$(BIN)/pip install $(PINNED) --group $*
	@touch $@

.venv-pandas3/test: $(PROJECT) | .venv-pandas3/bin/pip
	.venv-pandas3/bin/pip install $(PINNED) --editable . --group test pandas==3.1.2 matplotlib==3.11.2
	@touch $@
