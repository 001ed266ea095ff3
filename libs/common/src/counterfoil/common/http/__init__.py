"""The HTTP conventions that all services follow."""
