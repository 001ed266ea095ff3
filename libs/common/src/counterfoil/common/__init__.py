"""What the services share: money, ids, messages, the outbox, access and telemetry."""
