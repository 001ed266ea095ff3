# Laid over ../compose.yaml by `make compose-keycloak`: Keycloak on a database of its own, and every
# service trusting it in place of the local key. Paths are from deploy/. See docs/access.md.

x-trust: &trust
  COUNTERFOIL_AUTH_ISSUER: ${KEYCLOAK_URL:-http://127.0.0.1:8408}/realms/counterfoil
  COUNTERFOIL_AUTH_DISCOVERY_URL: http://keycloak:8080/realms/counterfoil/.well-known/openid-configuration
  COUNTERFOIL_AUTH_JWKS_FILE: ""
  COUNTERFOIL_AUTH_ROLES_ONLY: "true"

services:
  keycloak-postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: keycloak
      POSTGRES_PASSWORD: ${KEYCLOAK_DATABASE_PASSWORD:?run make compose-keycloak, which writes it}
    volumes: ["keycloak-postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, keycloak]
      interval: 2s
      retries: 30

  keycloak:
    image: quay.io/keycloak/keycloak:26.4.7
    restart: unless-stopped
    # The realm is imported at first start only, so changes made in Keycloak are kept.
    command: [start, --import-realm]
    depends_on:
      keycloak-postgres: {condition: service_healthy}
    ports: ["127.0.0.1:8408:8080"]
    volumes:
      - ./keycloak/counterfoil-realm.json:/opt/keycloak/data/import/counterfoil-realm.json:ro
    environment:
      KC_DB: postgres
      KC_DB_URL: jdbc:postgresql://keycloak-postgres:5432/keycloak
      KC_DB_USERNAME: keycloak
      KC_DB_PASSWORD: ${KEYCLOAK_DATABASE_PASSWORD:?}
      KC_CACHE: local
      KC_HTTP_ENABLED: "true"
      # Browsers use this address. The services are told the one at which they asked.
      KC_HOSTNAME: ${KEYCLOAK_URL:-http://127.0.0.1:8408}
      KC_HOSTNAME_BACKCHANNEL_DYNAMIC: "true"
      KC_BOOTSTRAP_ADMIN_USERNAME: admin
      KC_BOOTSTRAP_ADMIN_PASSWORD: ${KEYCLOAK_ADMIN_PASSWORD:?}
      CONSOLE_URL: ${CONSOLE_URL:-http://127.0.0.1:8400}
      CONSOLE_SECRET: ${CONSOLE_SECRET:?}
      METRICS_SECRET: ${METRICS_SECRET:?}

  readmodel:
    environment:
      <<: *trust
      COUNTERFOIL_CONSOLE_URL: ${CONSOLE_URL:-http://127.0.0.1:8400}
      COUNTERFOIL_CONSOLE_CLIENT_ID: counterfoil-console
      COUNTERFOIL_CONSOLE_CLIENT_SECRET: ${CONSOLE_SECRET:?}

  # Under the profile "monitoring". Prometheus reads the file again for each scrape.
  metrics-token:
    restart: unless-stopped
    init: true
    command: ["while :; do counterfoil token > /token/new && mv /token/new /token/metrics; sleep 60; done"]
    environment:
      <<: *trust
      COUNTERFOIL_DATA: ""
      COUNTERFOIL_CLIENT_ID: counterfoil-metrics
      COUNTERFOIL_CLIENT_SECRET: ${METRICS_SECRET:?}

  prometheus:
    depends_on:
      metrics-token: {condition: service_started}

  ledger: {environment: *trust}
  payments: {environment: *trust}
  rail-acquirer: {environment: *trust}
  rail-bank: {environment: *trust}
  rail-files: {environment: *trust}
  customers: {environment: *trust}
  outbox-relay: {environment: *trust}

volumes:
  keycloak-postgres:
