"""One process's consumers and publishers on a Kafka cluster."""

import asyncio

from counterfoil.common.bus import regional
from counterfoil.common.bus.inbox import Receiver
from counterfoil.common.bus.kafka.consuming import KafkaConsumer
from counterfoil.common.bus.kafka.lag import LagWatcher
from counterfoil.common.bus.kafka.offsets import OffsetWatcher
from counterfoil.common.bus.kafka.publishing import KafkaPublisher
from counterfoil.common.bus.kafka.reading import read_back
from counterfoil.common.bus.transport import Publisher
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.topics import Subscription
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.status import GroupLag


class KafkaTransport:
    def __init__(self, settings: Settings) -> None:
        self._connection = settings.kafka()
        self._instance = settings.instance
        self._naming = settings.naming
        self._consumers: list[KafkaConsumer] = []
        self._offsets = OffsetWatcher(self._connection)
        self._lag = LagWatcher(self._connection, self._naming)

    def attach(self, inbox: Receiver) -> None:
        inbox = regional.receiving(inbox, self._naming)
        self._consumers.append(KafkaConsumer(self._connection, self._instance, inbox))

    def publisher(self) -> Publisher:
        return regional.publishing(KafkaPublisher(self._connection), self._naming)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for consumer in self._consumers:
                    tasks.create_task(consumer.run())
                # With no consumers, as in the relay, there is still a watcher to close at the end.
                await asyncio.Event().wait()
        finally:
            await self._lag.close()
            await self._offsets.close()

    async def caught_up(self, subscription: Subscription) -> None:
        await self._offsets.caught_up(self._naming.subscription(subscription))

    async def latest(self, topic: str, count: int) -> list[Record]:
        batches = read_back(self._connection, self._naming.topic(topic), last=count)
        return [record async for batch in batches for record in batch]

    async def lag(self) -> list[GroupLag] | None:
        return await self._lag.lag()

    @property
    def connected(self) -> bool:
        return all(consumer.connected for consumer in self._consumers)
