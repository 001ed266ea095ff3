"""What carries records from the relay to the inboxes: Kafka, or a call within one process."""

from collections.abc import Sequence
from typing import Protocol

from counterfoil.common.bus.inbox import Receiver
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.topics import Subscription
from counterfoil.common.telemetry.status import GroupLag


class Publisher(Protocol):
    async def publish(self, records: Sequence[Record]) -> None:
        """Return only when every record is safe. After an error, any of them may have gone out."""

    async def close(self) -> None: ...


class Transport(Protocol):
    def attach(self, inbox: Receiver) -> None: ...

    def publisher(self) -> Publisher: ...

    async def run(self) -> None:
        """Feed the attached inboxes until cancelled."""

    async def caught_up(self, subscription: Subscription) -> None:
        """Return once all that was published before this call has taken effect there."""

    async def latest(self, topic: str, count: int) -> list[Record]:
        """The last records of each partition, if it keeps any."""

    async def lag(self) -> list[GroupLag] | None:
        """Of every service's consumer groups. None if the broker does not answer."""

    @property
    def connected(self) -> bool: ...
