apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ledger}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: ledger}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: payments}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: payments}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: customers}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: customers}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: readmodel}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: readmodel}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: outbox-relay}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/name: outbox-relay}}
