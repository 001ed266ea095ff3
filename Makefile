BIN := .venv/bin

.PHONY: install run test lint bench lock

install:
	@sh scripts/setup.sh

run: install
	@$(BIN)/counterfoil up --demo $(ARGS)

test:
	@sh scripts/setup.sh --browser
	$(BIN)/python -m pytest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	@$(BIN)/counterfoil bench $(ARGS)

# Needs uv. The lock holds names and versions only.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock
