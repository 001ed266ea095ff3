"""Sends records in batches, and returns only when the broker has acknowledged them all."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from zlib import crc32

from aiokafka import AIOKafkaProducer

from counterfoil.common.bus.kafka.connecting import answering, explained
from counterfoil.common.cancelling import at_most, stray_cancellation_as_fault
from counterfoil.common.messages.envelope import Record

# With the broker down, aiokafka's calls can hang for ever.
_DEADLINE = 10
_BATCH_BYTES = 960 * 1024


class KafkaPublisher:
    def __init__(self, connection: dict[str, Any]) -> None:
        self._connection = connection
        self._producer: AIOKafkaProducer | None = None

    async def publish(self, records: Sequence[Record]) -> None:
        try:
            async with asyncio.timeout(_DEADLINE):
                with stray_cancellation_as_fault():
                    producer = await self._started()
                    partitioned = await _partition(producer, records)
                async with asyncio.TaskGroup() as sends:
                    for (topic, partition), share in partitioned.items():
                        sends.create_task(_send_in_order(producer, topic, partition, share))
        except Exception:
            # After a failed batch an idempotent producer's sequence stays broken.
            await self.close()
            raise

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            await abandon(producer)  # the rows of what is unsent are still in the outbox

    async def _started(self) -> AIOKafkaProducer:
        if self._producer is None:
            self._producer = AIOKafkaProducer(
                **await answering(self._connection),
                client_id="counterfoil-relay",
                acks="all",
                enable_idempotence=True,
                max_batch_size=_BATCH_BYTES,
                request_timeout_ms=_DEADLINE * 1000,
            )
            async with explained(self._connection):
                await self._producer.start()
        return self._producer


async def abandon(producer: AIOKafkaProducer) -> None:
    """`stop` alone would wait for unsent batches, and leave a task that waits for ever."""
    if sender := producer._sender.sender_task:
        sender.cancel()
    await at_most(1, producer.client.close())
    # The sender puts back the batches whose requests have failed, so it must end first.
    await at_most(1, _ended(sender))
    batches = producer._message_accumulator
    # One that was put back still takes itself out of this set when it ends.
    batches._pending_batches.update(*batches._batches.values())
    for batch in batches._pending_batches:
        batch.future.cancel()
    await at_most(1, producer.stop())


async def _ended(task: "asyncio.Task[None] | None") -> None:
    if task:
        await task


async def _partition(
    producer: AIOKafkaProducer, records: Sequence[Record]
) -> dict[tuple[str, int], list[Record]]:
    topics = {record.topic for record in records}
    counts = {topic: len(await producer.partitions_for(topic)) for topic in topics}
    partitioned = defaultdict(list)
    for record in records:
        # CRC32, as in librdkafka. aiokafka's murmur2 is pure Python, and dearer than the send.
        partitioned[record.topic, crc32(record.key or b"") % counts[record.topic]].append(record)
    return partitioned


async def _send_in_order(
    producer: AIOKafkaProducer, topic: str, partition: int, records: list[Record]
) -> None:
    sent = 0
    while sent < len(records):
        batch = producer.create_batch()
        # A batch always takes its first record, however large.
        for index in range(sent, len(records)):
            _, key, value, headers, _, _ = records[index]
            if batch.append(timestamp=None, key=key, value=value, headers=headers) is None:
                break
        sent += batch.record_count()
        # Each acknowledgement is awaited, since `flush` ignores failures, and before the next
        # batch leaves, so that none can overtake one that failed.
        with stray_cancellation_as_fault():  # or the group would count this send as done
            await (await producer.send_batch(batch, topic, partition=partition))
