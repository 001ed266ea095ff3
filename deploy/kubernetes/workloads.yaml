# StatefulSets, though none has a disk: a pod keeps its name when it restarts, and so its place in
# Kafka's consumer groups. The ledger is written out, and the others differ from it.
# Do not merge an anchor that itself merges one: an overlay's changes would pass it by.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: ledger}
    spec: &set
      replicas: 2
      podManagementPolicy: Parallel
      minReadySeconds: 5
      serviceName: ledger
      selector: {matchLabels: {app.kubernetes.io/name: ledger}}
      template:
        metadata: {labels: {app.kubernetes.io/name: ledger}}
        spec: &pod
          automountServiceAccountToken: false
          # Or a Service named counterfoil would set COUNTERFOIL_PORT.
          enableServiceLinks: false
          terminationGracePeriodSeconds: 30
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          topologySpreadConstraints:
            - topologyKey: kubernetes.io/hostname
              maxSkew: 1
              whenUnsatisfiable: ScheduleAnyway
              labelSelector: {}
              matchLabelKeys: [app.kubernetes.io/name]
          volumes:
            # For the certificates that DSNs and Kafka's settings name.
            - &tls {name: tls, secret: {secretName: tls, optional: true}}
          # Apart, so that no probe cuts a long migration short.
          initContainers:
            - &task
              name: migrate
              image: counterfoil
              args: [migrate, ledger]
              envFrom: &ledger [configMapRef: {name: settings}, secretRef: {name: ledger}]
              volumeMounts: &mounts [&tls-mount {name: tls, mountPath: /tls, readOnly: true}]
              resources: &resources
                requests: {cpu: 250m, memory: 256Mi}
                limits: {memory: 1Gi}
              securityContext: &confined
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          containers:
            - &server
              name: service
              image: counterfoil
              args: [serve, ledger]
              envFrom: *ledger
              volumeMounts: *mounts
              resources: *resources
              securityContext: *confined
              env:
                - {name: COUNTERFOIL_INSTANCE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              ports: [{name: http, containerPort: 8000}]
              startupProbe:
                httpGet: {path: /health/live, port: http}
                periodSeconds: 2
                failureThreshold: 150
              readinessProbe:
                httpGet: {path: /health/ready, port: http}
                periodSeconds: 2
                timeoutSeconds: 3
                failureThreshold: 2
              livenessProbe:
                httpGet: {path: /health/live, port: http}
                periodSeconds: 10
                timeoutSeconds: 5
                failureThreshold: 6

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: payments}
    spec:
      <<: *set
      serviceName: payments
      selector: {matchLabels: {app.kubernetes.io/name: payments}}
      template:
        metadata: {labels: {app.kubernetes.io/name: payments}}
        spec:
          <<: *pod
          volumes:
            - *tls
            - {name: rail-keys, secret: {secretName: rail-keys, optional: true}}
            # Files and statements are spooled here, up to 512 MiB each. Nothing else writes to disk.
            - {name: uploads, emptyDir: {sizeLimit: 10Gi}}
          initContainers:
            - <<: *task
              args: [migrate, payments]
              envFrom: &payments [configMapRef: {name: settings}, secretRef: {name: payments}]
          containers:
            - <<: *server
              args: [serve, payments]
              envFrom: *payments
              volumeMounts:
                - *tls-mount
                - {name: rail-keys, mountPath: /rail-keys, readOnly: true}
                - {name: uploads, mountPath: /tmp}

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: customers}
    spec:
      <<: *set
      serviceName: customers
      selector: {matchLabels: {app.kubernetes.io/name: customers}}
      template:
        metadata: {labels: {app.kubernetes.io/name: customers}}
        spec:
          <<: *pod
          initContainers:
            - <<: *task
              args: [migrate, customers]
              envFrom: &customers [configMapRef: {name: settings}, secretRef: {name: customers}]
          containers:
            - <<: *server
              args: [serve, customers]
              envFrom: *customers

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: readmodel}
    spec:
      <<: *set
      serviceName: readmodel
      selector: {matchLabels: {app.kubernetes.io/name: readmodel}}
      template:
        metadata: {labels: {app.kubernetes.io/name: readmodel}}
        spec:
          <<: *pod
          initContainers:
            - <<: *task
              args: [migrate, readmodel]
              envFrom: &readmodel [configMapRef: {name: settings}, secretRef: {name: readmodel}]
          containers:
            - <<: *server
              args: [serve, readmodel]
              envFrom: *readmodel

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: outbox-relay}
    spec:
      <<: *set
      serviceName: outbox-relay
      selector: {matchLabels: {app.kubernetes.io/name: outbox-relay}}
      template:
        metadata: {labels: {app.kubernetes.io/name: outbox-relay}}
        spec:
          <<: *pod
          initContainers: []
          containers:
            - <<: *server
              args: [serve, outbox-relay]
              envFrom: [configMapRef: {name: settings}, secretRef: {name: outbox-relay}]

  # Until it has run, the migrations fail and are tried again. It then goes, because a Job cannot
  # be changed, and the next apply runs it anew.
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: provision}
    spec:
      ttlSecondsAfterFinished: 120
      template:
        metadata: {labels: {app.kubernetes.io/name: provision}}
        spec:
          <<: *pod
          restartPolicy: Never
          initContainers: []
          containers:
            - <<: *task
              name: provision
              args: [provision]
              envFrom: [configMapRef: {name: settings}, secretRef: {name: provision}]
