"""Records that `counterfoil recover` copies back from their events, such as products and rates.

To make a record recoverable, publish an event in the transaction that stores the record, and list
a `Recoverable` for that event in the service's `restores/records.py`. Recovery then replays the
event in the order of publication, and the service's start-up check looks for the record too.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages.envelope import MessageType

Event = TypeVar("Event")


@dataclass(frozen=True)
class Recoverable(Generic[Event]):
    """How one type of event is turned back into rows. Each type needs a model of its own."""

    type: MessageType[Event]
    # What `recover` counts these as, such as "products".
    heading: str
    # Names the record in the list of what could not be recovered.
    subject: Callable[[Event], str]
    # Whether the database already has what the event says. Events are delivered at least once.
    is_stored: Callable[[Connection, Event], Awaitable[bool]]
    # Writes the record, or raises a `Problem` that says why it cannot be written.
    store: Callable[[Connection, Event], Awaitable[None]]


class Records:
    """A service's recoverable records."""

    def __init__(self, *kinds: Recoverable[Any]) -> None:
        self._by_model = {kind.type.model: kind for kind in kinds}
        if len(self._by_model) < len(kinds):
            raise ValueError("two recoverable event types share a model")
        self.types = [kind.type for kind in kinds]

    def __contains__(self, event: object) -> bool:
        return type(event) in self._by_model

    def heading(self, event: object) -> str:
        return self._by_model[type(event)].heading

    def subject(self, event: object) -> str:
        return self._by_model[type(event)].subject(event)

    async def replay(self, pool: Pool, event: object) -> bool:
        """Store the event's record if the database lacks it, and say whether it did."""
        kind = self._by_model[type(event)]
        async with transaction(pool) as tx:
            if await kind.is_stored(tx, event):
                return False
            await kind.store(tx, event)
        return True

    async def first_missing(self, pool: Pool, events: Iterable[object]) -> str | None:
        """The subject of the first of these events whose record the database lacks."""
        async with pool.acquire() as connection:
            for event in events:
                if not await self._by_model[type(event)].is_stored(connection, event):
                    return self.subject(event)
        return None
