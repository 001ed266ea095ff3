# Counterfoil on your own PostgreSQL and Kafka. Use it as the base of an overlay that gives your
# image, host and settings. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: counterfoil
resources: [namespace.yaml, workloads.yaml, services.yaml, budgets.yaml, ingress.yaml]

# Its name carries a hash, so a change of settings restarts the pods, one at a time.
configMapGenerator:
  - name: settings
    literals:
      - COUNTERFOIL_KAFKA_BOOTSTRAP_SERVERS=kafka.example:9093
      - COUNTERFOIL_AUTH_ISSUER=https://id.example/realms/counterfoil
      - COUNTERFOIL_AUTH_ROLES_ONLY=true
      - COUNTERFOIL_CONSOLE_URL=https://counterfoil.example
      - COUNTERFOIL_CONSOLE_CLIENT_ID=counterfoil-console
      - COUNTERFOIL_HOST=0.0.0.0
      - COUNTERFOIL_PORT=8000
      - COUNTERFOIL_DRAIN_SECONDS=5
      - COUNTERFOIL_URLS__READMODEL=http://readmodel:8000
      - COUNTERFOIL_URLS__LEDGER=http://ledger:8000
      - COUNTERFOIL_URLS__PAYMENTS=http://payments:8000
      - COUNTERFOIL_URLS__CUSTOMERS=http://customers:8000
      - COUNTERFOIL_URLS__OUTBOX_RELAY=http://outbox-relay:8000
