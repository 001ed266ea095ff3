"""Feeds one inbox from Kafka. An offset is committed only after its record has taken effect."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from counterfoil.common.bus.inbox import Receiver
from counterfoil.common.bus.kafka.connecting import answering, explained
from counterfoil.common.bus.kafka.fetching import unpack_for
from counterfoil.common.cancelling import at_most, stray_cancellation_as_fault, within
from counterfoil.common.draining import drain, to_its_end
from counterfoil.common.messages.envelope import Record

log = logging.getLogger(__name__)

DEADLINE = 10
_BATCH = 10_000
# With nothing arriving: how long the broker holds a fetch, and how often progress is checked.
_FETCH_MS, _IDLE_SECONDS, _BEHIND_SECONDS = 1500, 5, 2
_STUCK_CHECKS = 3
_FOR_EVER = 3600


class _Offsets(ConsumerRebalanceListener):  # type: ignore[misc]
    """How far records have taken effect, since the last commit and within one assignment.

    An offset from an earlier assignment may be of a log that Kafka has since lost. Committed, it
    would pass over that many records of the new one.
    """

    def __init__(self) -> None:
        self.uncommitted: dict[TopicPartition, int] = {}
        self.checked: dict[TopicPartition, int] = {}
        self.assignment = 0

    def on_partitions_revoked(self, revoked: object) -> None:
        self.uncommitted, self.checked = {}, {}
        self.assignment += 1

    def on_partitions_assigned(self, assigned: object) -> None:
        """Reading goes on from what the group has committed."""


class KafkaConsumer:
    def __init__(self, connection: dict[str, Any], instance: str | None, inbox: Receiver) -> None:
        self._connection = connection
        self._instance = instance
        self._inbox = inbox
        self._subscription = inbox.subscription
        self.connected = False
        self._offsets = _Offsets()
        self._commit_due = 0.0

    async def run(self) -> None:
        unpack_for(self._inbox.ignores)
        while True:
            self._offsets = _Offsets()
            consumer = self._create(await answering(self._connection))
            try:
                with stray_cancellation_as_fault():
                    await start_consumer(consumer, self._connection)
                    self.connected = True
                    await self._follow(consumer)
            except Exception as error:
                extra = {"consumer": self._subscription.group, "cause": repr(error)}
                log.warning("reconnecting to Kafka", extra=extra)
            finally:
                self.connected = False
                if drain.begun:
                    await at_most(3, self._hand_over(consumer))
                await stop_consumer(consumer)
            await asyncio.sleep(0.5)

    async def _hand_over(self, consumer: AIOKafkaConsumer) -> None:
        await self._commit_taken(consumer)
        # aiokafka keeps a named member's place, whose partitions would then wait for its return.
        consumer._coordinator._group_instance_id = None
        await consumer.stop()

    def _create(self, connection: dict[str, Any]) -> AIOKafkaConsumer:
        consumer = AIOKafkaConsumer(
            **connection,
            client_id=self._subscription.group,
            group_id=self._subscription.group,
            group_instance_id=self._instance,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_partition_fetch_bytes=8 * 1024 * 1024,
            fetch_max_bytes=16 * 1024 * 1024,
            fetch_max_wait_ms=_FETCH_MS,
            consumer_timeout_ms=_FETCH_MS,
            metadata_max_age_ms=int(self._subscription.topics_interval * 1000),
        )
        # Asked about a topic that is missing, aiokafka would from then on fetch that topic's
        # metadata alone. The pattern would match no other, and the group's leader assign no other.
        client = consumer._client
        client.add_topic = lambda topic: client.force_metadata_update()
        consumer.subscribe(pattern=self._subscription.pattern, listener=self._offsets)
        return consumer

    async def _follow(self, consumer: AIOKafkaConsumer) -> None:
        checks_behind = 0
        while checks_behind < _STUCK_CHECKS:
            took_some = await self._take(
                consumer, _BEHIND_SECONDS if checks_behind else _IDLE_SECONDS
            )
            behind = not took_some and await within(self._is_behind(consumer), DEADLINE)
            checks_behind = checks_behind + 1 if behind else 0
        # Consumers can be left stuck by a broker's restart, so health is judged by progress.
        raise TimeoutError("records are waiting, and none arrive")

    async def _take(self, consumer: AIOKafkaConsumer, patience: float) -> bool:
        """Say whether there was anything to do."""
        if self._offsets.uncommitted:
            patience = min(patience, max(self._commit_due - time.monotonic(), 0.001))
        async with asyncio.timeout(3 * DEADLINE):
            fetched = await consumer.getmany(timeout_ms=patience * 1000, max_records=_BATCH)
        if not fetched:
            return await self._commit_taken(consumer)
        next_batch = time.monotonic() + self._subscription.pace
        await to_its_end(self._deliver(fetched, self._offsets.assignment))
        if time.monotonic() >= self._commit_due:
            await self._commit_taken(consumer)
        if (early := next_batch - time.monotonic()) > 0:
            await asyncio.sleep(early)
        return True

    async def _deliver(
        self, fetched: dict[TopicPartition, list[ConsumerRecord]], assignment: int
    ) -> None:
        await self._inbox.deliver(
            [
                Record(r.topic, r.key, r.value, r.headers, r.partition, r.offset)
                for records in fetched.values()
                for r in records
            ]
        )
        if assignment == self._offsets.assignment:
            for place, taken in fetched.items():
                self._offsets.uncommitted[place] = taken[-1].offset + 1

    async def _commit_taken(self, consumer: AIOKafkaConsumer) -> bool:
        if offsets := self._offsets.uncommitted:
            await _commit(consumer, offsets)
            self._offsets.uncommitted = {}
            self._commit_due = time.monotonic() + self._subscription.commit_interval
        return bool(offsets)

    async def _is_behind(self, consumer: AIOKafkaConsumer) -> bool:
        positions = {place: await consumer.position(place) for place in consumer.assignment()}
        if not positions:
            return False
        # This covers transaction markers, which move a position without a record.
        if positions != self._offsets.checked:
            self._offsets.checked = positions
            await _commit(consumer, positions)
        return any([await _has_more(consumer, *each) for each in positions.items()])


async def _has_more(consumer: AIOKafkaConsumer, place: TopicPartition, position: int) -> bool:
    """Asking the broker means queueing behind a fetch, so a recent fetch's word is taken."""
    if place not in consumer.assignment():
        return False
    end, polled_ms = consumer.last_stable_offset(place), consumer.last_poll_timestamp(place)
    if end is None or time.time() * 1000 - polled_ms > 2 * _FETCH_MS:
        end = (await consumer.end_offsets([place]))[place]
    return bool(position < end)


async def _commit(consumer: AIOKafkaConsumer, offsets: dict[TopicPartition, int]) -> None:
    # A rebalance took the partition. Its new owner gets the records again, which is harmless.
    with suppress(CommitFailedError, IllegalStateError):
        await within(consumer.commit(offsets), DEADLINE)


async def start_consumer(consumer: AIOKafkaConsumer, connection: Mapping[str, Any]) -> None:
    async with explained(connection):
        await within(consumer.start(), 3 * DEADLINE)
    # After 0.1 s, aiokafka would fetch without a partition whose records have yet to be taken.
    # Its next records would then wait for that fetch to time out.
    consumer._fetcher._prefetch_backoff = _FOR_EVER


async def stop_consumer(consumer: AIOKafkaConsumer) -> None:
    await at_most(2, consumer.stop())
    await at_most(2, consumer._client.close())
