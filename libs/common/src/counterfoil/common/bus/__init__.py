"""How messages leave a service (the outbox), travel (Kafka, or direct) and arrive (the inbox)."""
