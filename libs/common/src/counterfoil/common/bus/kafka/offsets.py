"""Asks the broker whether a consumer group has caught up, whichever replicas make it up."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupCoordinatorNotAvailableError, NotCoordinatorForGroupError

from counterfoil.common.bus.kafka.connecting import answering
from counterfoil.common.bus.kafka.consuming import DEADLINE, stop_consumer
from counterfoil.common.cancelling import within
from counterfoil.common.errors import Problem
from counterfoil.common.messages.topics import Subscription


class OffsetWatcher:
    def __init__(self, connection: dict[str, Any]) -> None:
        self._connection = connection
        self._clients: tuple[AIOKafkaAdminClient, AIOKafkaConsumer] | None = None

    async def caught_up(self, subscription: Subscription) -> None:
        try:
            async with asyncio.timeout(DEADLINE):
                admin = await self.admin()
                places = partitions_of(await admin.describe_topics(), subscription)
                ends = await (await self.consumer_of(places)).end_offsets(places)
            while await within(_is_short_of(admin, subscription.group, ends), DEADLINE):
                await asyncio.sleep(0.05)
        except Exception as error:
            await self.close()
            raise Problem("unavailable", f"Kafka did not answer: {error!r}") from error

    async def close(self) -> None:
        clients, self._clients = self._clients, None
        if clients:
            await clients[0].close()
            await stop_consumer(clients[1])

    async def admin(self) -> AIOKafkaAdminClient:
        return (await self._started())[0]

    async def consumer_of(self, places: list[TopicPartition]) -> AIOKafkaConsumer:
        """Left to itself, aiokafka would learn of one topic at a time, with a pause after each."""
        _, consumer = await self._started()
        await consumer._client.set_topics({place.topic for place in places})
        return consumer

    async def _started(self) -> tuple[AIOKafkaAdminClient, AIOKafkaConsumer]:
        if self._clients is None:
            connection = await answering(self._connection)
            self._clients = (
                AIOKafkaAdminClient(**connection),
                AIOKafkaConsumer(**connection, isolation_level="read_committed"),
            )
            for client in self._clients:
                await client.start()
        return self._clients


def partitions_of(described: list[Any], subscription: Subscription) -> list[TopicPartition]:
    return [
        TopicPartition(topic["topic"], partition["partition"])
        for topic in described
        if subscription.covers(topic["topic"])
        for partition in topic["partitions"]
    ]


async def _is_short_of(
    admin: AIOKafkaAdminClient, group: str, ends: dict[TopicPartition, int]
) -> bool:
    while True:
        try:
            committed = await admin.list_consumer_group_offsets(group, partitions=list(ends))
            break
        except (GroupCoordinatorNotAvailableError, NotCoordinatorForGroupError):
            await asyncio.sleep(0.05)  # on a new broker, or while the group moves to another
    # While the group's coordinator is loading, it answers with no partitions.
    offsets = {place: max(taken.offset, 0) for place, taken in committed.items()}
    return any(offsets.get(place, 0) < end for place, end in ends.items())
