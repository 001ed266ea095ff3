# Counterfoil on one Docker host. `make compose` writes the passwords to deploy/.env and starts it.
# Only the four APIs are published, on loopback. See docs/deploying.md.
#
# A profile can add containers but cannot change one, so the variable SIGN_IN chooses whose tokens
# the services trust: SIGN_IN=keycloak docker compose --profile keycloak up
name: counterfoil

x-databases:
  - &ledger-database postgresql://counterfoil_ledger:${LEDGER_PASSWORD:?}@postgres:5432/counterfoil
  - &payments-database postgresql://counterfoil_payments:${PAYMENTS_PASSWORD:?}@postgres:5432/counterfoil
  - &customers-database postgresql://counterfoil_customers:${CUSTOMERS_PASSWORD:?}@postgres:5432/counterfoil
  - &readmodel-database postgresql://counterfoil_readmodel:${READMODEL_PASSWORD:?}@postgres:5432/counterfoil
  - &relay-database postgresql://counterfoil_relay:${RELAY_PASSWORD:?}@postgres:5432/counterfoil

x-settings: &settings
  COUNTERFOIL_HOST: 0.0.0.0
  COUNTERFOIL_PORT: "8000"
  COUNTERFOIL_KAFKA_BOOTSTRAP_SERVERS: kafka:9092
  # One replica each. More replicas need a name each, or none.
  COUNTERFOIL_INSTANCE: compose
  # The ledger and the read model must agree on it. Empty means the default.
  COUNTERFOIL_RESERVE_RATIO: ${RESERVE_RATIO:-}
  # Traces are off until deploy/.env names a collector. See docs/monitoring.md.
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
  OTEL_EXPORTER_OTLP_HEADERS: ${OTEL_EXPORTER_OTLP_HEADERS:-}
  OTEL_RESOURCE_ATTRIBUTES: ${OTEL_RESOURCE_ATTRIBUTES:-}
  OTEL_TRACES_SAMPLER: ${OTEL_TRACES_SAMPLER:-}
  OTEL_TRACES_SAMPLER_ARG: ${OTEL_TRACES_SAMPLER_ARG:-}

x-image: &image
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *image
  extends: {file: &sign-in "sign-in/${SIGN_IN:-local}.yaml", service: service}
  restart: unless-stopped
  # Long enough to answer the requests in flight.
  stop_grace_period: 30s
  volumes: [&public-keys "public-keys:/keys/public:ro"]
  depends_on:
    provision: {condition: service_completed_successfully}
    keys: {condition: service_completed_successfully}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/health/ready", timeout=3)
    interval: 10s

# Every process of the payments service has the same rail settings.
x-payments: &payments
  <<: *service
  command: [serve, payments]
  env_file: [{path: rails.env, required: false}]
  # Uploads are spooled to /tmp, up to 512 MiB each, so it is a volume and not memory.
  volumes: [*public-keys, /tmp]

x-payments-settings: &payments-settings
  <<: *settings
  COUNTERFOIL_DATABASE_URL: *payments-database

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command:
      - postgres
      - --shared_buffers=512MB
      - --max_wal_size=4GB
      # An error's detail and statement can quote a row or a password.
      - --log_error_verbosity=terse
      - --log_min_error_statement=panic
    shm_size: 256mb
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make compose, which writes deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 30

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # With no replica to fall back on, an acknowledgement has to mean "on disk".
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_RETENTION_MINUTES: "5256000"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      retries: 12

  provision:
    <<: *image
    command: [provision, --replicas, "1"]
    depends_on:
      postgres: {condition: service_healthy}
      kafka: {condition: service_healthy}
    environment:
      <<: *settings
      COUNTERFOIL_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:?}@postgres:5432/postgres
      COUNTERFOIL_DATABASES__LEDGER: *ledger-database
      COUNTERFOIL_DATABASES__PAYMENTS: *payments-database
      COUNTERFOIL_DATABASES__CUSTOMERS: *customers-database
      COUNTERFOIL_DATABASES__READMODEL: *readmodel-database
      COUNTERFOIL_DATABASES__OUTBOX_RELAY: *relay-database

  # The private key is in a volume that no service mounts.
  keys:
    <<: *image
    command: [keys, /keys/private, /keys/public]
    environment:
      COUNTERFOIL_DATA: /keys/private
    volumes: ["private-key:/keys/private", "public-keys:/keys/public"]

  ledger:
    <<: *service
    command: [serve, ledger]
    ports: ["127.0.0.1:8401:8000"]
    environment:
      <<: *settings
      COUNTERFOIL_DATABASE_URL: *ledger-database

  payments:
    <<: *payments
    ports: ["127.0.0.1:8402:8000"]
    environment:
      <<: *payments-settings
      # Empty means all of them.
      COUNTERFOIL_PARTS: ${PAYMENTS_PARTS:-}

  rail-acquirer:
    <<: *payments
    profiles: [rails]
    environment:
      <<: *payments-settings
      COUNTERFOIL_INSTANCE: compose-acquirer
      COUNTERFOIL_PARTS: '["acquirer"]'

  rail-bank:
    <<: *payments
    profiles: [rails]
    environment:
      <<: *payments-settings
      COUNTERFOIL_INSTANCE: compose-bank
      COUNTERFOIL_PARTS: '["bank"]'

  rail-files:
    <<: *payments
    profiles: [rails]
    environment:
      <<: *payments-settings
      COUNTERFOIL_INSTANCE: compose-files
      COUNTERFOIL_PARTS: '["files"]'

  customers:
    <<: *service
    command: [serve, customers]
    ports: ["127.0.0.1:8403:8000"]
    environment:
      <<: *settings
      COUNTERFOIL_DATABASE_URL: *customers-database
      COUNTERFOIL_URLS__READMODEL: http://readmodel:8000
      COUNTERFOIL_URLS__LEDGER: http://ledger:8000

  readmodel:
    <<: *service
    extends: {file: *sign-in, service: console}
    command: [serve, readmodel]
    ports: ["127.0.0.1:8400:8000"]
    environment:
      <<: *settings
      COUNTERFOIL_DATABASE_URL: *readmodel-database
      COUNTERFOIL_URLS__LEDGER: http://ledger:8000
      COUNTERFOIL_URLS__PAYMENTS: http://payments:8000
      COUNTERFOIL_URLS__CUSTOMERS: http://customers:8000
      COUNTERFOIL_URLS__OUTBOX_RELAY: http://outbox-relay:8000

  outbox-relay:
    <<: *service
    command: [serve, outbox-relay]
    environment:
      <<: *settings
      COUNTERFOIL_DATABASES__LEDGER: *relay-database
      COUNTERFOIL_DATABASES__PAYMENTS: *relay-database
      COUNTERFOIL_DATABASES__CUSTOMERS: *relay-database

  keycloak-postgres:
    image: postgres:17
    profiles: [keycloak]
    restart: unless-stopped
    environment:
      POSTGRES_USER: keycloak
      POSTGRES_PASSWORD: ${KEYCLOAK_DATABASE_PASSWORD:?run make deploy/.env, which adds it}
    volumes: ["keycloak-postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, keycloak]
      interval: 2s
      retries: 30

  keycloak:
    image: quay.io/keycloak/keycloak:26.4.7
    profiles: [keycloak]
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

  # Prometheus reads this token again for each scrape.
  metrics-token:
    <<: *image
    extends: {file: *sign-in, service: metrics-token}
    profiles: [monitoring]
    entrypoint: [sh, -c]
    depends_on:
      keys: {condition: service_completed_successfully}
    volumes: ["metrics-token:/token"]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    depends_on:
      metrics-token: {condition: service_started}
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./monitoring:/etc/prometheus:ro", "metrics-token:/token:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone who can reach it may look, and there is no administrator with a known password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/counterfoil.json
    volumes:
      - ./monitoring/grafana/datasources.yml:/etc/grafana/provisioning/datasources/counterfoil.yml:ro
      - ./monitoring/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/counterfoil.yml:ro
      - ./monitoring/grafana/counterfoil.json:/etc/grafana/dashboards/counterfoil.json:ro

volumes:
  postgres:
  kafka:
  keycloak-postgres:
  private-key:
  public-keys:
  metrics-token:
  prometheus:
