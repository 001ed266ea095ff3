"""Who is asking to change the books."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Origin:
    actor: str
    traceparent: str
    # The producer whose topic the command came on, or None for HTTP.
    owner: str | None = None
