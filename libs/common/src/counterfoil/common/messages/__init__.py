"""The messages on Kafka: the only contract between services, and the source of AsyncAPI.

Commands come from anyone, so they are strict pydantic models. Events are made by the thousand, so
they are plain dataclasses; readers ignore fields and types that they do not know.
"""
