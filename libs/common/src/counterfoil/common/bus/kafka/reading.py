"""Reads a topic back, in no consumer group, as far as it went when the reading began."""

from collections.abc import AsyncGenerator
from datetime import datetime
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from counterfoil.common.bus.kafka.connecting import answering
from counterfoil.common.bus.kafka.consuming import DEADLINE, stop_consumer
from counterfoil.common.cancelling import within
from counterfoil.common.errors import Problem
from counterfoil.common.messages.envelope import Record

_BATCH, _SILENT_FETCHES = 2000, 30


async def read_back(
    connection: dict[str, Any], topic: str, since: datetime | None = None, last: int | None = None
) -> AsyncGenerator[list[Record], None]:
    """All of it, or what was written `since`, or the `last` records of each partition."""
    connection = await answering(connection)
    consumer = AIOKafkaConsumer(topic, **connection, isolation_level="read_committed")
    try:
        await within(consumer.start(), 3 * DEADLINE)
        for place, (start, end) in (await within(_spans(consumer, since), 3 * DEADLINE)).items():
            consumer.seek(place, start if last is None else max(start, end - last))
            silent = 0
            while await consumer.position(place) < end:
                fetched = await consumer.getmany(place, timeout_ms=1000, max_records=_BATCH)
                if (silent := 0 if fetched else silent + 1) > _SILENT_FETCHES:
                    raise TimeoutError("records are waiting, and none arrive")
                yield [
                    Record(r.topic, r.key, r.value, r.headers, r.partition, r.offset)
                    for r in fetched.get(place, ())
                ]
    except (KafkaError, OSError) as error:
        raise Problem("unavailable", f"Kafka did not give {topic}: {error!r}") from error
    finally:
        await stop_consumer(consumer)


async def _spans(
    consumer: AIOKafkaConsumer, since: datetime | None
) -> dict[TopicPartition, tuple[int, int]]:
    places = sorted(consumer.assignment())
    if not places:
        raise KafkaError("there is no such topic")
    ends = await consumer.end_offsets(places)
    if since is None:
        starts = await consumer.beginning_offsets(places)
    else:
        found = await consumer.offsets_for_times(
            dict.fromkeys(places, max(int(since.timestamp() * 1000), 0))
        )
        starts = {place: at.offset if at else ends[place] for place, at in found.items()}
    return {place: (starts[place], ends[place]) for place in places}
