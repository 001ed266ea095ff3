# Every path is named, the console's too, so that /metrics and /health are not reachable from outside.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: counterfoil
  # Another controller needs the same in its own words.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 513m
    # So that a token is checked before an upload is taken in.
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    # `Prefer: wait` takes up to a minute, and a large statement or a rebuild longer.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "900"
spec:
  tls: [{hosts: [counterfoil.example], secretName: ingress-tls}]
  rules:
    - host: counterfoil.example
      http:
        paths:
          - path: /v1/accounts
            pathType: Prefix
            backend: &ledger {service: {name: ledger, port: {name: http}}}
          - {path: /v1/assets, pathType: Prefix, backend: *ledger}
          - {path: /v1/batches, pathType: Prefix, backend: *ledger}
          - {path: /v1/day, pathType: Prefix, backend: *ledger}
          - {path: /v1/holds, pathType: Prefix, backend: *ledger}
          - {path: /v1/journals, pathType: Prefix, backend: *ledger}
          - {path: /v1/ledger, pathType: Prefix, backend: *ledger}
          - {path: /v1/outcomes, pathType: Prefix, backend: *ledger}
          - {path: /v1/periods, pathType: Prefix, backend: *ledger}
          - {path: /v1/products, pathType: Prefix, backend: *ledger}
          - {path: /v1/proposals, pathType: Prefix, backend: *ledger}
          - {path: /v1/reports, pathType: Prefix, backend: *ledger}
          - {path: /v1/seals, pathType: Prefix, backend: *ledger}
          - {path: /v1/totals, pathType: Prefix, backend: *ledger}
          - {path: /v1/transfers, pathType: Prefix, backend: *ledger}

          - path: /v1/breaks
            pathType: Prefix
            backend: &payments {service: {name: payments, port: {name: http}}}
          - {path: /v1/corridors, pathType: Prefix, backend: *payments}
          - {path: /v1/files, pathType: Prefix, backend: *payments}
          - {path: /v1/payments, pathType: Prefix, backend: *payments}
          - {path: /v1/quotes, pathType: Prefix, backend: *payments}
          - {path: /v1/rails, pathType: Prefix, backend: *payments}
          - {path: /v1/rates, pathType: Prefix, backend: *payments}
          - {path: /v1/reconciliations, pathType: Prefix, backend: *payments}
          - {path: /v1/statements, pathType: Prefix, backend: *payments}
          - {path: /v1/webhooks, pathType: Prefix, backend: *payments}

          - path: /v1/customers
            pathType: Prefix
            backend: &customers {service: {name: customers, port: {name: http}}}

          - path: /v1/outbox-relay
            pathType: Prefix
            backend: &outbox-relay {service: {name: outbox-relay, port: {name: http}}}

          - path: /v1/activity
            pathType: Prefix
            backend: &readmodel {service: {name: readmodel, port: {name: http}}}
          - {path: /v1/balances, pathType: Prefix, backend: *readmodel}
          - {path: /v1/book, pathType: Prefix, backend: *readmodel}
          - {path: /v1/headroom, pathType: Prefix, backend: *readmodel}
          - {path: /v1/readmodel, pathType: Prefix, backend: *readmodel}
          - {path: /v1/rebuilds, pathType: Prefix, backend: *readmodel}
          - {path: /v1/trend, pathType: Prefix, backend: *readmodel}
          - {path: /accounts, pathType: Prefix, backend: *readmodel}
          - {path: /approvals, pathType: Prefix, backend: *readmodel}
          - {path: /audit, pathType: Prefix, backend: *readmodel}
          - {path: /customers, pathType: Prefix, backend: *readmodel}
          - {path: /dead-letters, pathType: Prefix, backend: *readmodel}
          - {path: /files, pathType: Prefix, backend: *readmodel}
          - {path: /journals, pathType: Prefix, backend: *readmodel}
          - {path: /overview, pathType: Prefix, backend: *readmodel}
          - {path: /parked, pathType: Prefix, backend: *readmodel}
          - {path: /payments, pathType: Prefix, backend: *readmodel}
          - {path: /reconciliation, pathType: Prefix, backend: *readmodel}
          - {path: /reference, pathType: Prefix, backend: *readmodel}
          - {path: /reports, pathType: Prefix, backend: *readmodel}
          - {path: /search, pathType: Prefix, backend: *readmodel}
          - {path: /sign-in, pathType: Prefix, backend: *readmodel}
          - {path: /sign-out, pathType: Prefix, backend: *readmodel}
          - {path: /signed-out, pathType: Prefix, backend: *readmodel}
          - {path: /static, pathType: Prefix, backend: *readmodel}
          - {path: /system, pathType: Prefix, backend: *readmodel}
          - {path: /, pathType: Exact, backend: *readmodel}
