BIN := .venv/bin

.PHONY: install run test test-long test-alerts chaos fuzz year lint bench lock compose compose-keycloak
.PHONY: simulate mutants test-deploy deploy/.env

install:
	@sh scripts/setup.sh

run: install
	@$(BIN)/counterfoil up --demo $(ARGS)

test:
	@sh scripts/setup.sh --for-tests
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest \
		--numprocesses 3 --dist loadfile --no-loadscope-reorder -m "not long" $(ARGS)

test-long:
	@sh scripts/setup.sh --for-tests
	$(BIN)/python -m pytest -m long --timeout 1200 $(ARGS)

# Needs promtool, which comes with Prometheus.
test-alerts:
	promtool check config --syntax-only deploy/monitoring/prometheus.yml
	promtool test rules deploy/monitoring/alerts.test.yml

simulate: install
	@PYTHONPATH=tests-support:tests-e2e $(BIN)/python -m simulation $(ARGS)

chaos: install
	@PYTHONPATH=tests-support:tests-e2e $(BIN)/python -m chaos $(ARGS)

# Needs kubectl and Compose, but no cluster and no Docker engine.
COMPOSE ?= docker compose
test-deploy: install
	COMPOSE='$(COMPOSE)' $(BIN)/python -m pytest deploy/check_rendering.py

mutants: install
	PYTHONPATH=tests-support $(BIN)/python -m mutants $(ARGS)

fuzz: install
	$(BIN)/python -m pytest libs/common/tests/test_fuzzing.py -m long --timeout 0 -s $(ARGS)

year: install
	YEAR_SEEDS=6 $(BIN)/python -m pytest services/ledger/tests/test_year.py $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	@$(BIN)/counterfoil bench $(ARGS)

compose: deploy/.env
	docker compose up --build

compose-keycloak: deploy/.env
	SIGN_IN=keycloak COMPOSE_PROFILES=keycloak$${COMPOSE_PROFILES:+,$$COMPOSE_PROFILES} \
		docker compose up --build

# Adds whichever secrets are missing, and changes none.
deploy/.env:
	@umask 077; touch $@; for name in CONSOLE_SECRET METRICS_SECRET $(addsuffix _PASSWORD,\
		POSTGRES LEDGER PAYMENTS CUSTOMERS READMODEL RELAY KEYCLOAK_DATABASE KEYCLOAK_ADMIN); do \
		grep -q "^$$name=" $@ || echo "$$name=$$(openssl rand -hex 24)" >> $@; done

# Needs uv. The lock holds names and versions only.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock
