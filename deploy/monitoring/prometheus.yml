# Scrapes the services of deploy/compose.yaml. See docs/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: counterfoil
    # A token with the scope metrics:read. The file is read again for each scrape.
    authorization:
      credentials_file: /token/metrics
    static_configs:
      - targets: [ledger:8000, payments:8000, customers:8000, readmodel:8000, outbox-relay:8000]
    # These exist only under the profile "rails", so they are found by name, not listed as down.
    dns_sd_configs:
      - names: [rail-acquirer, rail-bank, rail-files]
        type: A
        port: 8000
    relabel_configs:
      - source_labels: [__meta_dns_name]
        regex: (.+)
        replacement: $1:8000
        target_label: instance
