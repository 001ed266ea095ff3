"""Sends the events of payments to HTTP endpoints, signed as Standard Webhooks."""
