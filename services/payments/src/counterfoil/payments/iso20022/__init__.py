"""ISO 20022 messages, read and written. Nothing here knows of the database or of a rail."""
