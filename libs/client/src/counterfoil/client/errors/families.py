"""The base of every exception, its two families, and those that no service sends."""

from typing import ClassVar


class CounterfoilError(Exception):
    """`id` is the write's id, and `ids` are those of a batch's items, in order."""

    code: str = ""
    # Which one was being called.
    service: str | None = None
    by_code: ClassVar[dict[str, type["CounterfoilError"]]] = {}

    def __init__(
        self,
        detail: str,
        *,
        status: int | None = None,
        id: str | None = None,
        ids: tuple[str, ...] = (),
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.id = id
        self.ids = ids

    def __init_subclass__(cls, code: str | None = None) -> None:
        if code:
            cls.code = code
            cls.by_code[code] = cls

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}" if self.code else self.detail


class Refused(CounterfoilError):
    """The request did nothing. Raised as itself for a code that this client does not know."""


class OutcomeUnknown(CounterfoilError):
    """No decision came. Resume a write by making the same call with `id=error.id`."""

    def __str__(self) -> str:
        advice = f" (to resume, send it again with the id {self.id})" if self.id else ""
        return super().__str__() + advice


def error_for(
    code: str, detail: str, *, status: int | None = None, id: str | None = None
) -> CounterfoilError:
    """The exception for a code, such as that of a failed payment or of a batch's item."""
    family = OutcomeUnknown if status and status >= 500 else Refused
    error = CounterfoilError.by_code.get(code, family)(detail, status=status, id=id)
    error.code = code
    return error


class ConnectionFailed(OutcomeUnknown):
    """The connection could not be made, was lost, or timed out."""


class UnreadableAnswer(OutcomeUnknown):
    """What answered was not the service, or not a version of it that this client can read."""


class NeedsAttention(OutcomeUnknown):
    """A payment in a batch waits for a person. Never make it again with a new id."""


class UnreadableEvent(CounterfoilError):
    """A record on an event topic is not a valid event."""


class NotConfigured(CounterfoilError):
    """The client was given no URL for the service, or a wrong one for the provider of tokens."""
