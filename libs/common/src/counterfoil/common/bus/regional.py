"""Gives records their region's topic names as they leave, and takes them off as they arrive."""

from collections.abc import Sequence
from functools import cache

from counterfoil.common.bus.inbox import Receiver
from counterfoil.common.bus.transport import Publisher
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.topics import Naming


def receiving(inbox: Receiver, naming: Naming) -> Receiver:
    return _Arriving(inbox, naming) if naming.region else inbox


def publishing(publisher: Publisher, naming: Naming) -> Publisher:
    return _Leaving(publisher, naming) if naming.region else publisher


class _Arriving:
    def __init__(self, inbox: Receiver, naming: Naming) -> None:
        self.subscription = naming.subscription(inbox.subscription)
        self._inbox = inbox
        self._name = cache(naming.local)

    def ignores(self, type: bytes, bodies: bytes) -> bool:
        return self._inbox.ignores(type, bodies)

    async def deliver(self, records: Sequence[Record]) -> None:
        await self._inbox.deliver([Record(self._name(r.topic), *r[1:]) for r in records])

    async def park(self, record: Record, cause: str) -> None:
        await self._inbox.park(record._replace(topic=self._name(record.topic)), cause)


class _Leaving:
    def __init__(self, publisher: Publisher, naming: Naming) -> None:
        self._publisher = publisher
        self._name = cache(naming.topic)

    async def publish(self, records: Sequence[Record]) -> None:
        await self._publisher.publish([Record(self._name(r.topic), *r[1:]) for r in records])

    async def close(self) -> None:
        await self._publisher.close()
