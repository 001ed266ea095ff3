# Each alert has an entry in docs/runbook.md, and cases in alerts.test.yml.
# Every replica reports the same gauges, so rules take their max and never their sum.
groups:
  - name: counterfoil
    rules:
      - alert: ServiceDown
        expr: up{job="counterfoil"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/runbook.md#servicedown

      - alert: DatabaseDown
        expr: min by (service) (counterfoil_status_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.service }} cannot read its database."
          runbook: docs/runbook.md#databasedown

      - alert: KafkaDown
        expr: max(counterfoil_kafka_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Kafka does not answer."
          runbook: docs/runbook.md#kafkadown

      - alert: OutboxStuck
        expr: max by (outbox) (counterfoil_outbox_age_seconds) > 30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The {{ $labels.outbox }} outbox is not being published."
          runbook: docs/runbook.md#outboxstuck

      - alert: ConsumerStalled
        expr: |
          max by (group) (counterfoil_consumer_lag_records) > 0
          and max by (group) (changes(counterfoil_consumer_position[2m])) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.group }} has records waiting and takes none."
          runbook: docs/runbook.md#consumerstalled

      - alert: ConsumerBehind
        expr: max by (group) (counterfoil_consumer_lag_records) > 10000
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.group }} is over 10,000 records behind."
          runbook: docs/runbook.md#consumerbehind

      - alert: ReadModelLate
        expr: max(counterfoil_readmodel_lag_seconds) > 30
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "The read model is over 30 seconds late."
          runbook: docs/runbook.md#readmodellate

      - alert: RequestsFailing
        expr: |
          sum by (service) (rate(counterfoil_http_request_seconds_count{route=~"/v1/.*", status=~"5.."}[5m]))
          / sum by (service) (rate(counterfoil_http_request_seconds_count{route=~"/v1/.*"}[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Over 1% of requests to {{ $labels.service }} fail."
          runbook: docs/runbook.md#requestsfailing

      - alert: WritesSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(
            counterfoil_http_request_seconds_bucket{method="POST", route=~"/v1/(transfers|journals|holds)"}[5m]
          ))) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "One ledger write in twenty takes over 250 ms."
          runbook: docs/runbook.md#writesslow

      - alert: DeadLetters
        expr: max by (service) (counterfoil_dead_letters) > 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.service }} has records that it could not handle."
          runbook: docs/runbook.md#deadletters

      - alert: RestoreOpen
        expr: max(counterfoil_restore_open) > 0
        labels: {severity: page}
        annotations:
          summary: "A database was restored, and money waits until it is recovered."
          runbook: docs/runbook.md#restoreopen

      - alert: PaymentsStalled
        expr: max(counterfoil_stuck_payments{cause="stalled"}) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Payments have waited over five minutes for the ledger."
          runbook: docs/runbook.md#paymentsstalled

      - alert: RailUnattended
        expr: max by (rail) (counterfoil_stuck_payments{cause="unattended"}) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "Nothing is sending the {{ $labels.rail }} rail's payments."
          runbook: docs/runbook.md#railunattended

      - alert: RailSilent
        expr: max by (rail) (counterfoil_stuck_payments{cause="unanswered"}) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Payments on the {{ $labels.rail }} rail have been undecided for a day."
          runbook: docs/runbook.md#railsilent

      - alert: PaymentsParked
        expr: max(counterfoil_stuck_payments{cause="parked"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Payments wait for a person."
          runbook: docs/runbook.md#paymentsparked

      - alert: PaymentsFailing
        expr: |
          sum(rate(counterfoil_payments_total{status="failed"}[10m]))
          / sum(rate(counterfoil_payments_total{status=~"completed|failed"}[10m])) > 0.25
          and sum(increase(counterfoil_payments_total{status="failed"}[10m])) >= 20
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Over a quarter of payments are failing."
          runbook: docs/runbook.md#paymentsfailing

      - alert: DayNotRun
        expr: max(counterfoil_days_behind) > 0
        for: 30m
        labels: {severity: page}
        annotations:
          summary: "A business day has ended and its run is not finished."
          runbook: docs/runbook.md#daynotrun

      - alert: AuditFailed
        expr: max(counterfoil_audit_faults) > 0
        labels: {severity: page}
        annotations:
          summary: "The last audit found faults."
          runbook: docs/runbook.md#auditfailed

      - alert: AuditOverdue
        expr: time() - max(counterfoil_audit_timestamp_seconds) > 26 * 3600
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "The books have not been audited for over a day."
          runbook: docs/runbook.md#auditoverdue

      - alert: BreaksOpen
        expr: time() - min(counterfoil_oldest_break_timestamp_seconds != 0) > 3 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "A reconciliation break has been open for three days."
          runbook: docs/runbook.md#breaksopen

      - alert: WebhooksFailing
        expr: |
          max(counterfoil_failing_webhooks) > 0
          or sum(increase(counterfoil_webhook_tries_total{status="failed"}[1h])) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Webhooks are not being delivered."
          runbook: docs/runbook.md#webhooksfailing
