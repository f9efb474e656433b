PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n auto --dist worksteal

# Without cached bytecode, every process that a test starts compiles dropload again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint test-cloud test-services test-install test-rest cloud-tools services-tools zetasql bench example docs lock

demo: .venv-demo/ready
	@.venv-demo/bin/dropload demo

test: .venv/ready
	$(PYTEST)

test-slow: .venv/ready
	$(PYTEST) -m slow

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

test-cloud: .venv/ready cloud-tools
	$(PYTEST) -m cloud

# Needs PostgreSQL's server programs and Chromium.
test-services: .venv/ready services-tools
	$(PYTEST) -m services

# The three long tiers in one session, so that the tests are collected once and no core waits between tiers.
test-rest: .venv/ready cloud-tools services-tools
	$(PYTEST) -m 'slow or services or cloud'

cloud-tools:
	scripts/install-bigquery-stand-in.sh
	scripts/install-terraform.sh
	scripts/install-gcloud.sh

services-tools:
	scripts/install-gnupg.sh

# The first test that needs ZetaSQL would compile it while the other workers wait.
zetasql: .venv/ready
	$(BIN)/python -m tests.stand_ins.zetasql

test-install: .venv/ready
	scripts/try-install.sh $(BIN)/python

bench: .venv/ready
	for name in shapes against_dlt formats commands files many_files years upsert sources metrics; do $(BIN)/python -m benchmarks.$$name || exit; done

example: .venv/ready
	$(BIN)/python examples/contact-centre/run.py

docs: .venv/ready
	$(BIN)/python scripts/write_reference.py

lock: .venv/ready
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements-dev.txt
	$(BIN)/uv pip compile -q pyproject.toml $(addprefix --extra ,alerts apis avro gcp pgp postgres s3 ui xls xlsx xml) -c requirements-dev.txt \
		$(addprefix --no-emit-package ,duckdb rich markdown-it-py mdurl pygments) \
		--python-version 3.13 --python-platform linux --no-header --no-annotate -o functions/requirements.txt

# Most installed modules are never imported, so Python compiles them on first use.
.venv/ready: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --no-compile -r requirements-dev.txt -e .
	@touch $@

.venv-demo/ready: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install -q -c requirements-dev.txt -e .
	@touch $@
