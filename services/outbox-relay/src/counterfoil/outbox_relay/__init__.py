"""Publishes every service's outbox."""
