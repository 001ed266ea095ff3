"""Typed events from Kafka, each delivered at least once.

An event counts as handled when the caller asks for the next one, or calls `commit`. Only then can
its offset be committed, so one whose handling raised, or whose process died, comes again.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Protocol, Self, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    TopicAuthorizationFailedError,
)
from anyio.from_thread import start_blocking_portal

from counterfoil.client.errors import ConnectionFailed, Forbidden, UnreadableEvent
from counterfoil.client.values import listed
from counterfoil.common.bus.kafka.connecting import answering
from counterfoil.common.bus.kafka.consuming import DEADLINE, start_consumer, stop_consumer
from counterfoil.common.bus.kafka.login import connection as kafka_connection
from counterfoil.common.cancelling import stray_cancellation_as_fault, within
from counterfoil.common.messages import customers, ledger, payments, topics
from counterfoil.common.messages.envelope import MessageType

__all__ = [
    "EVERY_TYPE",
    "AsyncSubscription",
    "Event",
    "EventType",
    "Subscription",
    "kafka_connection",
]

log = logging.getLogger(__name__)

Body = TypeVar("Body", covariant=True)

EVERY_TYPE: list[MessageType[Any]] = [*ledger.ALL, *payments.ALL, *customers.ALL]

_BATCH = 200
_IDLE_MS = 2000
_STUCK_CHECKS = 3
_COMMIT_SECONDS = 1


class EventType(Protocol[Body]):
    """A constant of `counterfoil.common.messages`, such as `ledger.JOURNAL_POSTED`."""

    @property
    def name(self) -> str: ...

    @property
    def decode(self) -> Callable[[bytes], Body]: ...


@dataclass(frozen=True)
class Event(Generic[Body]):
    """A repeat has the same `id`."""

    id: str
    type: EventType[Body]
    body: Body
    time: datetime
    traceparent: str


class AsyncSubscription(Generic[Body]):
    """The events of some types, from where `group` left off, or from the beginning.

    `kafka` is aiokafka's arguments, as from `kafka_connection`. A record that cannot be read raises
    `UnreadableEvent`, unless `on_unreadable` is given: then it is passed to that, and skipped.
    In a bank with several regions, `regions` names those to follow.
    """

    def __init__(
        self,
        kafka: Mapping[str, Any],
        group: str,
        types: Iterable[EventType[Body]],
        *,
        on_unreadable: Callable[[UnreadableEvent], None] | None = None,
        regions: Iterable[str] = (),
    ) -> None:
        self._types = {type.name: type for type in types}
        if not self._types or not self._types.keys() <= {type.name for type in EVERY_TYPE}:
            raise ValueError("name one or more event types, such as ledger.JOURNAL_POSTED")
        names = {topics.events(name.split(".")[1]) for name in self._types}
        self._topics = [
            topics.of_region(at, name) for at in listed(regions) or [""] for name in names
        ]
        self._kafka = kafka
        self._group = group
        self._on_unreadable = on_unreadable
        self._consumer: AIOKafkaConsumer | None = None
        self._fetched: deque[ConsumerRecord] = deque()
        self._in_hand: ConsumerRecord | None = None
        self._handled: dict[TopicPartition, int] = {}
        self._committed_at = time.monotonic()

    async def __aenter__(self) -> Self:
        try:
            with _refusals():
                await self._connect()
        except (KafkaError, OSError) as error:
            raise ConnectionFailed(f"Kafka did not answer: {error!r}") from error
        return self

    async def __aexit__(self, *error: object) -> None:
        # The event in hand stays unhandled: a `break` may have come before the work on it.
        try:
            with suppress(KafkaError, OSError):
                await self._commit_handled()
        finally:
            await self._disconnect()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event[Body]:
        while True:
            self._put_down()
            if not self._fetched or time.monotonic() - self._committed_at > _COMMIT_SECONDS:
                await self._refill()
            record = self._fetched[0]
            event = self._read(record)
            self._in_hand = self._fetched.popleft()
            if event:
                return event

    async def commit(self) -> None:
        """Record now that the event in hand, and all before it, are handled."""
        self._put_down()
        try:
            await self._commit_handled()
        except (KafkaError, OSError) as error:
            raise ConnectionFailed(f"Kafka did not take the commit: {error!r}") from error

    def _put_down(self) -> None:
        if record := self._in_hand:
            self._handled[TopicPartition(record.topic, record.partition)] = record.offset + 1
            self._in_hand = None

    async def _commit_handled(self) -> None:
        if self._handled and self._consumer:
            # A bare commit() would also commit what was fetched and not yet handled.
            await within(self._consumer.commit(self._handled), DEADLINE)
        self._handled, self._committed_at = {}, time.monotonic()

    async def _refill(self) -> None:
        """Commit, and have a record ready. Kafka's absence is outlasted."""
        while True:
            try:
                with _refusals(), stray_cancellation_as_fault():
                    consumer = self._consumer or await self._connect()
                    await self._commit_handled()
                    if not self._fetched:
                        self._fetched.extend(await _fetch(consumer))
                return
            except UnicodeDecodeError as error:
                # The failed fetch moved past records that it never handed over.
                await self._disconnect()
                raise UnreadableEvent("a record has a header name that is not UTF-8") from error
            except (KafkaError, OSError) as error:
                log.warning("reconnecting to Kafka after %r", error)
                await self._disconnect()
                await asyncio.sleep(0.5)

    async def _connect(self) -> AIOKafkaConsumer:
        self._consumer = consumer = AIOKafkaConsumer(
            *self._topics,
            **await answering(self._kafka),
            group_id=self._group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
        )
        try:
            await start_consumer(consumer, self._kafka)
        except BaseException:
            await self._disconnect()
            raise
        return consumer

    async def _disconnect(self) -> None:
        """The next consumer begins at the last commit, so nothing that is dropped here is lost."""
        consumer, self._consumer = self._consumer, None
        self._fetched.clear()
        self._in_hand, self._handled = None, {}
        if consumer:
            await stop_consumer(consumer)

    def _read(self, record: ConsumerRecord) -> Event[Body] | None:
        headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
        try:
            type = self._types.get(headers["ce_type"])
            if type is None:
                return None
            body, sent = type.decode(record.value or b""), headers["ce_time"]
            trace = headers.get("traceparent", "")
            return Event(headers["ce_id"], type, body, datetime.fromisoformat(sent), trace)
        except (KeyError, ValueError, RecursionError) as cause:
            place = f"{record.topic}, partition {record.partition}, offset {record.offset}"
            error = UnreadableEvent(f"the record at {place} is not an event: {cause!r:.300}")
            if self._on_unreadable is None:
                raise error from cause
            self._on_unreadable(error)
            return None


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (GroupAuthorizationFailedError, TopicAuthorizationFailedError) as error:
        raise Forbidden(f"Kafka refused the subscription: {error!r}") from error


async def _fetch(consumer: AIOKafkaConsumer) -> list[ConsumerRecord]:
    # Consumers can be left stuck by a broker's restart, so health is judged by progress.
    checks_behind = 0
    while checks_behind < _STUCK_CHECKS:
        async with asyncio.timeout(3 * DEADLINE):
            if fetched := await consumer.getmany(timeout_ms=_IDLE_MS, max_records=_BATCH):
                return [record for records in fetched.values() for record in records]
            positions = {place: await consumer.position(place) for place in consumer.assignment()}
            ends = await consumer.end_offsets(list(positions)) if positions else {}
        behind = any(position < ends[place] for place, position in positions.items())
        checks_behind = checks_behind + 1 if behind else 0
    raise TimeoutError("records are waiting, and none arrive")


class Subscription(Generic[Body]):
    """`AsyncSubscription` for a plain script. A thread keeps the group's heartbeat meanwhile."""

    def __init__(
        self,
        kafka: Mapping[str, Any],
        group: str,
        types: Iterable[EventType[Body]],
        *,
        on_unreadable: Callable[[UnreadableEvent], None] | None = None,
        regions: Iterable[str] = (),
    ) -> None:
        self._original = AsyncSubscription(
            kafka, group, types, on_unreadable=on_unreadable, regions=regions
        )

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(self._portal.wrap_async_context_manager(self._original))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event[Body]:
        waiting = self._portal.start_task_soon(self._original.__anext__)
        try:
            return waiting.result()
        finally:
            waiting.cancel()  # after Ctrl-C

    def commit(self) -> None:
        """Record now that the event in hand, and all before it, are handled."""
        self._portal.call(self._original.commit)
