"""Messages that a service could not handle."""
