"""Transfers sent to the ledger by an outside producer, and counted at their events.

The whole stack runs. Reading each event would cost a good part of what writing it does, so the
clock watches the end of `ledger.events`, and the events are read and checked once it has stopped.
"""

import asyncio
import time
from collections.abc import Iterator
from itertools import islice

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from msgspec.json import decode

from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import MOST_IN_BATCHES, PATIENCE, Rig
from counterfoil.cli.bench.workloads import BATCH, TRANSFERS
from counterfoil.cli.failure import Failure
from counterfoil.common.messages import topics
from counterfoil.common.messages.commands import POST_TRANSFER
from counterfoil.common.messages.ledger import JOURNAL_POSTED

_COMMANDS, _EVENTS = topics.commands("bench"), topics.events("ledger")
_HEADERS = [("ce_type", POST_TRANSFER.name.encode())]
_MOST_UNANSWERED = 20 * BATCH


async def measure(rig: Rig) -> None:
    assert rig.stack.kafka
    kafka, samples, seconds = rig.stack.kafka.connection, Samples(rig.say), rig.plan.seconds
    admin = AIOKafkaAdminClient(**kafka)
    try:
        await admin.start()
        await admin.create_topics([NewTopic(_COMMANDS, 1, 1)])
    finally:
        await admin.close()
    async with (
        AIOKafkaProducer(
            **kafka, acks="all", enable_idempotence=True, max_batch_size=1 << 19
        ) as producer,
        AIOKafkaConsumer(**kafka) as consumer,
    ):
        sender = _Sender(rig, producer, consumer)
        # The ledger takes a few seconds to notice a new topic.
        await sender.run(iter(TRANSFERS.request, None), 0)
        for _ in rig.rounds():
            await rig.baseline(samples)
            bodies = rig.prepare(TRANSFERS, seconds, MOST_IN_BATCHES)
            rate, drain = await sender.run(bodies, seconds)
            samples.add("Ledger commands through Kafka, until their events", rate, drain=drain)
    rig.results.rates += samples.medians()


class _Sender:
    def __init__(self, rig: Rig, producer: AIOKafkaProducer, consumer: AIOKafkaConsumer) -> None:
        self._rig = rig
        self._producer = producer
        self._consumer = consumer

    async def run(self, bodies: Iterator[bytes], seconds: float) -> tuple[float, float]:
        """Commands a second, and the seconds from the last event until the dashboard showed it."""
        partitions = await self._producer.partitions_for(_EVENTS)
        start = await self._consumer.end_offsets([TopicPartition(_EVENTS, p) for p in partitions])
        sent: list[bytes] = []
        began = time.perf_counter()
        while not sent or time.perf_counter() - began < seconds:
            sent += await self._produce(bodies)
            await self._until_published(start, len(sent) - _MOST_UNANSWERED)
        await self._until_published(start, len(sent))
        took = time.perf_counter() - began
        self._rig.journals += len(sent)
        drain = await self._rig.until_shown()
        await self._check(start, sent)
        return len(sent) / took, drain

    async def _produce(self, bodies: Iterator[bytes]) -> list[bytes]:
        batch, some = self._producer.create_batch(), list(islice(bodies, BATCH))
        for body in some:
            batch.append(timestamp=None, key=None, value=body, headers=_HEADERS)
        await (await self._producer.send_batch(batch, _COMMANDS, partition=0))
        return some

    async def _until_published(self, start: dict[TopicPartition, int], count: int) -> None:
        deadline, wanted = time.monotonic() + PATIENCE, sum(start.values()) + count
        while sum((await self._consumer.end_offsets(list(start))).values()) < wanted:
            if time.monotonic() > deadline:
                raise Failure("The ledger has not answered its commands.")
            await asyncio.sleep(0.025)

    async def _check(self, start: dict[TopicPartition, int], sent: list[bytes]) -> None:
        self._consumer.assign(list(start))
        for partition, offset in start.items():
            self._consumer.seek(partition, offset)
        unanswered = {decode(body)["id"] for body in sent}
        for _ in sent:
            event = await self._consumer.getone()
            if dict(event.headers)["ce_type"] == JOURNAL_POSTED.name.encode():
                unanswered.discard(decode(event.value)["id"])
        # Or it would go on fetching during the next round.
        self._consumer.unsubscribe()
        if unanswered:
            raise Failure(f"{len(unanswered):,} commands were counted without being posted.")
