"""The Kafka transport, on aiokafka with each default that loses records changed."""
