# What ../compose.yaml extends when SIGN_IN=keycloak: the local key is not trusted.
services:
  service:
    environment: &trust
      COUNTERFOIL_AUTH_ISSUER: ${KEYCLOAK_URL:-http://127.0.0.1:8408}/realms/counterfoil
      COUNTERFOIL_AUTH_DISCOVERY_URL: http://keycloak:8080/realms/counterfoil/.well-known/openid-configuration
      COUNTERFOIL_AUTH_ROLES_ONLY: "true"

  console:
    environment:
      <<: *trust
      COUNTERFOIL_CONSOLE_URL: ${CONSOLE_URL:-http://127.0.0.1:8400}
      COUNTERFOIL_CONSOLE_CLIENT_ID: counterfoil-console
      COUNTERFOIL_CONSOLE_CLIENT_SECRET: ${CONSOLE_SECRET:?}

  metrics-token:
    restart: unless-stopped
    init: true
    command: ["while :; do counterfoil token > /token/new && mv /token/new /token/metrics; sleep 60; done"]
    environment:
      <<: *trust
      COUNTERFOIL_CLIENT_ID: counterfoil-metrics
      COUNTERFOIL_CLIENT_SECRET: ${METRICS_SECRET:?}
