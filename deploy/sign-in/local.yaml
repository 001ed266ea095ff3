# What ../compose.yaml extends unless SIGN_IN is set: tokens signed with a key made at first start.
services:
  service:
    environment: &trust
      COUNTERFOIL_AUTH_ISSUER: counterfoil-local
      COUNTERFOIL_AUTH_JWKS_FILE: /keys/public/jwks.json

  console:
    environment: *trust

  # Signs, at each start, a token that lasts a year and opens only /metrics.
  metrics-token:
    command: ["counterfoil token --scope metrics:read --subject prometheus --seconds 31536000 > /token/metrics"]
    environment:
      COUNTERFOIL_DATA: /keys/private
    volumes: ["private-key:/keys/private:ro"]
