# Needs only Python 3.11 or later, and make. Name another interpreter with PYTHON=...
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test check lock

run: .venv/product-installed
	$(BIN)/irma serve $(ARGS)

test: .venv/tools-installed
	$(BIN)/python -c "from retrieval.descriptors.model_store import ensure_model; ensure_model()"
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)
	@# Erasing, blackouts, exports and releases again, on PostgreSQL with S3. Status 5 means that ARGS chose none.
	$(BIN)/pytest --numprocesses 2 --dist loadfile --scaled $(ARGS) || [ $$? = 5 ]

check: .venv/tools-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	IRMA_DATA_DIR=.mypy_cache/site $(BIN)/mypy

# After changing the dependencies in pyproject.toml. Needs uv.
lock:
	uv pip compile -q pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate -o requirements-dev.lock
	uv pip compile -q pyproject.toml -c requirements-dev.lock --universal --python-version 3.11 --no-header --no-annotate -o requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 11) and 'This needs Python 3.11 or later. Try: make PYTHON=python3.11')"
	$(PYTHON) -m venv .venv

.venv/product-installed: requirements.lock pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --no-deps -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/tools-installed: requirements-dev.lock .venv/product-installed
	$(BIN)/pip install --quiet --no-deps -r requirements-dev.lock
	touch $@
