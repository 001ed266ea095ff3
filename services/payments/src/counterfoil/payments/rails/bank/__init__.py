"""The bank rail: ISO 20022 messages over a pair of Kafka topics."""
