# promtool test rules alerts.test.yml
# For each alert, series that must fire it and then series that must not. A sample is a minute.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - series: up{job="counterfoil",instance="ledger:8000"}
        values: "0x60"
    alert_rule_test:
      - alertname: ServiceDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, job: counterfoil, instance: "ledger:8000"}
            exp_annotations:
              summary: "ledger:8000 cannot be scraped."
              runbook: docs/runbook.md#servicedown
  - interval: 1m
    input_series:
      - series: up{job="counterfoil",instance="ledger:8000"}
        values: "1x28 0 1x30"
    alert_rule_test:
      - alertname: ServiceDown
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_status_up{service="ledger"}
        values: "0x60"
    alert_rule_test:
      - alertname: DatabaseDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, service: ledger}
            exp_annotations:
              summary: "ledger cannot read its database."
              runbook: docs/runbook.md#databasedown
  - interval: 1m
    input_series:
      - series: counterfoil_status_up{service="ledger"}
        values: "1x60"
    alert_rule_test:
      - alertname: DatabaseDown
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_kafka_up{instance="a"}
        values: "0x60"
      - series: counterfoil_kafka_up{instance="b"}
        values: "0x60"
    alert_rule_test:
      - alertname: KafkaDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "Kafka does not answer."
              runbook: docs/runbook.md#kafkadown
  - interval: 1m
    input_series:
      - series: counterfoil_kafka_up{instance="a"}
        values: "0x60"
      - series: counterfoil_kafka_up{instance="b"}
        values: "1x60"
    alert_rule_test:
      - alertname: KafkaDown
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_outbox_age_seconds{outbox="ledger"}
        values: "0+60x60"
    alert_rule_test:
      - alertname: OutboxStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, outbox: ledger}
            exp_annotations:
              summary: "The ledger outbox is not being published."
              runbook: docs/runbook.md#outboxstuck
  - interval: 1m
    input_series:
      - series: counterfoil_outbox_age_seconds{outbox="ledger"}
        values: "2x60"
    alert_rule_test:
      - alertname: OutboxStuck
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_consumer_lag_records{group="counterfoil.ledger"}
        values: "3x60"
      - series: counterfoil_consumer_position{group="counterfoil.ledger"}
        values: "70x60"
    alert_rule_test:
      - alertname: ConsumerStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, group: counterfoil.ledger}
            exp_annotations:
              summary: "counterfoil.ledger has records waiting and takes none."
              runbook: docs/runbook.md#consumerstalled
  - interval: 1m
    input_series:
      - series: counterfoil_consumer_lag_records{group="counterfoil.ledger"}
        values: "3x60"
      - series: counterfoil_consumer_position{group="counterfoil.ledger"}
        values: "70+5x60"
    alert_rule_test:
      - alertname: ConsumerStalled
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_consumer_lag_records{group="counterfoil.ledger"}
        values: "20000x60"
    alert_rule_test:
      - alertname: ConsumerBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, group: counterfoil.ledger}
            exp_annotations:
              summary: "counterfoil.ledger is over 10,000 records behind."
              runbook: docs/runbook.md#consumerbehind
  - interval: 1m
    input_series:
      - series: counterfoil_consumer_lag_records{group="counterfoil.ledger"}
        values: "0x24 50000x4 0x30"
    alert_rule_test:
      - alertname: ConsumerBehind
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_readmodel_lag_seconds
        values: "0+60x60"
    alert_rule_test:
      - alertname: ReadModelLate
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "The read model is over 30 seconds late."
              runbook: docs/runbook.md#readmodellate
  - interval: 1m
    input_series:
      - series: counterfoil_readmodel_lag_seconds
        values: "0.5x60"
    alert_rule_test:
      - alertname: ReadModelLate
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_http_request_seconds_count{service="ledger",route="/v1/transfers",status="503"}
        values: "0+50x60"
      - series: counterfoil_http_request_seconds_count{service="ledger",route="/v1/transfers",status="201"}
        values: "0+1000x60"
    alert_rule_test:
      - alertname: RequestsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, service: ledger}
            exp_annotations:
              summary: "Over 1% of requests to ledger fail."
              runbook: docs/runbook.md#requestsfailing
  - interval: 1m
    input_series:
      - series: counterfoil_http_request_seconds_count{service="ledger",route="/v1/transfers",status="503"}
        values: "0+1x60"
      - series: counterfoil_http_request_seconds_count{service="ledger",route="/v1/transfers",status="201"}
        values: "0+1000x60"
    alert_rule_test:
      - alertname: RequestsFailing
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_http_request_seconds_bucket{service="ledger",method="POST",route="/v1/transfers",le="0.25"}
        values: "0+50x60"
      - series: counterfoil_http_request_seconds_bucket{service="ledger",method="POST",route="/v1/transfers",le="1.0"}
        values: "0+100x60"
      - series: counterfoil_http_request_seconds_bucket{service="ledger",method="POST",route="/v1/transfers",le="+Inf"}
        values: "0+100x60"
    alert_rule_test:
      - alertname: WritesSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "One ledger write in twenty takes over 250 ms."
              runbook: docs/runbook.md#writesslow
  - interval: 1m
    input_series:
      - series: counterfoil_http_request_seconds_bucket{service="ledger",method="POST",route="/v1/transfers",le="0.25"}
        values: "0+99x60"
      - series: counterfoil_http_request_seconds_bucket{service="ledger",method="POST",route="/v1/transfers",le="1.0"}
        values: "0+100x60"
      - series: counterfoil_http_request_seconds_bucket{service="ledger",method="POST",route="/v1/transfers",le="+Inf"}
        values: "0+100x60"
    alert_rule_test:
      - alertname: WritesSlow
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_dead_letters{service="ledger"}
        values: "1x60"
    alert_rule_test:
      - alertname: DeadLetters
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, service: ledger}
            exp_annotations:
              summary: "ledger has records that it could not handle."
              runbook: docs/runbook.md#deadletters
  - interval: 1m
    input_series:
      - series: counterfoil_dead_letters{service="ledger"}
        values: "0x60"
    alert_rule_test:
      - alertname: DeadLetters
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_stuck_payments{cause="stalled"}
        values: "2x60"
    alert_rule_test:
      - alertname: PaymentsStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "Payments have waited over five minutes for the ledger."
              runbook: docs/runbook.md#paymentsstalled
  - interval: 1m
    input_series:
      - series: counterfoil_stuck_payments{cause="stalled"}
        values: "0x60"
      - series: counterfoil_stuck_payments{cause="parked"}
        values: "2x60"
    alert_rule_test:
      - alertname: PaymentsStalled
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_stuck_payments{cause="unattended",rail="bank"}
        values: "2x60"
    alert_rule_test:
      - alertname: RailUnattended
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, rail: bank}
            exp_annotations:
              summary: "Nothing is sending the bank rail's payments."
              runbook: docs/runbook.md#railunattended
  - interval: 1m
    input_series:
      - series: counterfoil_stuck_payments{cause="unattended",rail="bank"}
        values: "0x60"
      - series: counterfoil_stuck_payments{cause="unanswered",rail="bank"}
        values: "2x60"
    alert_rule_test:
      - alertname: RailUnattended
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_stuck_payments{cause="unanswered",rail="bank"}
        values: "2x60"
    alert_rule_test:
      - alertname: RailSilent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, rail: bank}
            exp_annotations:
              summary: "Payments on the bank rail have been undecided for a day."
              runbook: docs/runbook.md#railsilent
  - interval: 1m
    input_series:
      - series: counterfoil_stuck_payments{cause="unanswered",rail="bank"}
        values: "0x60"
      - series: counterfoil_stuck_payments{cause="unattended",rail="bank"}
        values: "2x60"
    alert_rule_test:
      - alertname: RailSilent
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_stuck_payments{cause="parked"}
        values: "1x60"
    alert_rule_test:
      - alertname: PaymentsParked
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Payments wait for a person."
              runbook: docs/runbook.md#paymentsparked
  - interval: 1m
    input_series:
      - series: counterfoil_stuck_payments{cause="parked"}
        values: "0x60"
      - series: counterfoil_stuck_payments{cause="stalled"}
        values: "1x60"
    alert_rule_test:
      - alertname: PaymentsParked
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_payments_total{status="failed"}
        values: "0+10x60"
      - series: counterfoil_payments_total{status="completed"}
        values: "0+10x60"
    alert_rule_test:
      - alertname: PaymentsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Over a quarter of payments are failing."
              runbook: docs/runbook.md#paymentsfailing
  - interval: 1m
    input_series:
      - series: counterfoil_payments_total{status="failed"}
        values: "0+1x60"
      - series: counterfoil_payments_total{status="completed"}
        values: "0+1x60"
    alert_rule_test:
      - alertname: PaymentsFailing
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_days_behind
        values: "1x60"
    alert_rule_test:
      - alertname: DayNotRun
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "A business day has ended and its run is not finished."
              runbook: docs/runbook.md#daynotrun
  - interval: 1m
    input_series:
      - series: counterfoil_days_behind
        values: "0x15 1x20 0x25"
    alert_rule_test:
      - alertname: DayNotRun
        eval_time: 40m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_audit_faults
        values: "3x60"
    alert_rule_test:
      - alertname: AuditFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "The last audit found faults."
              runbook: docs/runbook.md#auditfailed
  - interval: 1m
    input_series:
      - series: counterfoil_audit_faults
        values: "3x10 0x50"
    alert_rule_test:
      - alertname: AuditFailed
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_audit_timestamp_seconds
        values: "-100000x60"
    alert_rule_test:
      - alertname: AuditOverdue
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "The books have not been audited for over a day."
              runbook: docs/runbook.md#auditoverdue
  - interval: 1m
    input_series:
      - series: counterfoil_audit_timestamp_seconds
        values: "-3600x60"
    alert_rule_test:
      - alertname: AuditOverdue
        eval_time: 40m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_oldest_break_timestamp_seconds
        values: "-300000x60"
    alert_rule_test:
      - alertname: BreaksOpen
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "A reconciliation break has been open for three days."
              runbook: docs/runbook.md#breaksopen
  - interval: 1m
    input_series:
      - series: counterfoil_oldest_break_timestamp_seconds
        values: "0x60"
    alert_rule_test:
      - alertname: BreaksOpen
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_failing_webhooks
        values: "1x60"
    alert_rule_test:
      - alertname: WebhooksFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Webhooks are not being delivered."
              runbook: docs/runbook.md#webhooksfailing
  - interval: 1m
    input_series:
      - series: counterfoil_failing_webhooks
        values: "0x60"
      - series: counterfoil_webhook_tries_total{status="failed"}
        values: "4x60"
    alert_rule_test:
      - alertname: WebhooksFailing
        eval_time: 30m
        exp_alerts: []

  - interval: 1m
    input_series:
      - series: counterfoil_restore_open{service="payments"}
        values: "1x10 0x10"
    alert_rule_test:
      - alertname: RestoreOpen
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "A database was restored, and money waits until it is recovered."
              runbook: docs/runbook.md#restoreopen
      - alertname: RestoreOpen
        eval_time: 15m
        exp_alerts: []
