apiVersion: v1
kind: Service
metadata: {name: ledger}
spec:
  selector: {app.kubernetes.io/name: ledger}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: payments}
spec:
  selector: {app.kubernetes.io/name: payments}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: customers}
spec:
  selector: {app.kubernetes.io/name: customers}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: readmodel}
spec:
  selector: {app.kubernetes.io/name: readmodel}
  ports: [{name: http, port: 8000, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: outbox-relay}
spec:
  selector: {app.kubernetes.io/name: outbox-relay}
  ports: [{name: http, port: 8000, targetPort: http}]
  # It is unready while it cannot publish, which is when its status is wanted.
  publishNotReadyAddresses: true
