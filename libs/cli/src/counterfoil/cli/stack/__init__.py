"""The local stack: a private PostgreSQL, a private Kafka and the services, under one supervisor."""
