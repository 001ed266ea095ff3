"""Asks the broker how far behind each consumer group is, so a dead consumer's lag still shows."""

import asyncio
import logging
import time
from typing import Any

from aiokafka import TopicPartition

from counterfoil.common.bus.kafka.offsets import OffsetWatcher, partitions_of
from counterfoil.common.cancelling import at_most, stray_cancellation_as_fault, within
from counterfoil.common.messages import topics
from counterfoil.common.telemetry.status import GroupLag

log = logging.getLogger(__name__)

_GROUPS = (*topics.WITH_EFFECTS, topics.BANK_RAIL, topics.HOLDERS, topics.PAYERS)
# A caller waits for the first. The measuring goes on until the second, for those who come next.
_PATIENCE, _DEADLINE = 1, 5
# A measurement takes a dozen round trips, so one is used for this long, and renewed after that.
_USABLE_SECONDS, _RENEW_SECONDS = 3, 1


class LagWatcher:
    def __init__(self, connection: dict[str, Any], naming: topics.Naming) -> None:
        groups = (*_GROUPS, topics.crossings_into(naming.region)) if naming.peers else _GROUPS
        self._groups = {each.group: naming.subscription(each) for each in groups}
        self._offsets = OffsetWatcher(connection)
        self._measuring: asyncio.Task[None] | None = None
        self._latest: list[GroupLag] | None = None
        self._measured_at = float("-inf")

    async def lag(self) -> list[GroupLag] | None:
        """None if Kafka does not answer. Nothing is measured unless somebody asks."""
        if self._measuring is None or (self._measuring.done() and self._age >= _RENEW_SECONDS):
            self._measuring = asyncio.create_task(self._renew())
        if self._age >= _USABLE_SECONDS:
            await asyncio.wait([self._measuring], timeout=_PATIENCE)
        return self._latest if self._age < _USABLE_SECONDS else None

    @property
    def _age(self) -> float:
        return time.monotonic() - self._measured_at

    async def close(self) -> None:
        if self._measuring:
            self._measuring.cancel()
        await at_most(_DEADLINE, self._offsets.close())

    async def _renew(self) -> None:
        try:
            with stray_cancellation_as_fault():
                self._latest = await within(self._measure(), _DEADLINE)
        except Exception as error:
            self._latest = None
            log.warning("could not measure consumer lag", extra={"cause": repr(error)})
            await at_most(_DEADLINE, self._offsets.close())
        self._measured_at = time.monotonic()

    async def _measure(self) -> list[GroupLag]:
        admin = await self._offsets.admin()
        described = await admin.describe_topics()
        places = {name: partitions_of(described, each) for name, each in self._groups.items()}
        every = list({place for some in places.values() for place in some})
        consumer = await self._offsets.consumer_of(every)
        starts, ends = await consumer.beginning_offsets(every), await consumer.end_offsets(every)

        async def lag_of(group: str, some: list[TopicPartition]) -> GroupLag:
            on_kafka = self._groups[group].group
            committed = await admin.list_consumer_group_offsets(on_kafka, partitions=some)
            # A group that has yet to commit begins at the oldest record that is still kept.
            at = {place: max(committed[place].offset, starts[place]) for place in some}
            behind = sum(max(ends[place] - offset, 0) for place, offset in at.items())
            return GroupLag(group, behind, sum(at.values()))

        return await asyncio.gather(*(lag_of(*each) for each in places.items() if each[1]))
