"""Where records become effects, whichever transport brought them.

Delivery is at least once, so a handler must be safe to repeat. A passing fault is retried for as
long as it lasts. A record that can never be handled is parked as a dead letter, alone, and the
rest of its batch goes on.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from opentelemetry.trace import SpanKind
from pydantic import ValidationError

from counterfoil.common.bus import dead_letters
from counterfoil.common.database import Pool, is_passing
from counterfoil.common.errors import Problem, invalid
from counterfoil.common.messages.envelope import MessageType, Record
from counterfoil.common.messages.topics import COMMANDS_PREFIX, FRESHNESS, Subscription
from counterfoil.common.telemetry import metrics, tracing

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 1.0
_FOREIGN_BATCH = 200


@dataclass(slots=True)
class Message:
    body: Any
    traceparent: str
    record: Record


Handler = Callable[[Sequence[Message]], Awaitable[None]]


class Receiver(Protocol):
    """What a transport feeds: an `Inbox`, or a simulated counterparty."""

    subscription: Subscription

    def ignores(self, type: bytes, bodies: bytes) -> bool:
        """Whether records of this type would have no effect, with these bodies or with none."""

    async def deliver(self, records: Sequence[Record]) -> None: ...

    async def park(self, record: Record, cause: str) -> None: ...


class Inbox:
    def __init__(
        self,
        subscription: Subscription,
        pool: Pool,
        types: Sequence[MessageType[Any]],
        handler: Handler,
        only_naming: Mapping[MessageType[Any], str] = {},
    ) -> None:
        """`only_naming` passes over, unread, the events of a type that lack a word."""
        self.subscription = subscription
        self._pool = pool
        self._decoders = {type.name.encode(): type.decode for type in types}
        self._words = {type.name.encode(): word.encode() for type, word in only_naming.items()}
        self._handler = handler
        # Every command needs an answer. An event may be of no concern to this reader.
        self._takes_all = subscription.covers(f"{COMMANDS_PREFIX}any")

    def ignores(self, type: bytes, bodies: bytes) -> bool:
        if type in self._words:
            return self._words[type] not in bodies
        return type not in self._decoders and not self._takes_all

    async def deliver(self, records: Sequence[Record]) -> None:
        """Return once each record has taken effect, or is parked."""
        messages = []
        for record in records:
            try:
                if message := self._decode(record):
                    messages.append(message)
            except Problem as problem:
                await self.park(record, problem.detail)
        await self._handle_or_park(messages)
        metrics.CONSUMED.labels(self.subscription.group).inc(len(records))

    async def replay(self, record: Record) -> None:
        """Try a parked record once more. Raises whatever stops it."""
        if message := self._decode(record):
            await self._handle([message])

    async def park(self, record: Record, cause: str) -> None:
        group = self.subscription.group
        await self._outlast(lambda: dead_letters.park(self._pool, group, record, cause))
        log.error("parked a dead letter", extra={"topic": record.topic, "cause": cause})

    def _decode(self, record: Record) -> Message | None:
        headers = dict(record.headers)
        type = headers.get("ce_type")
        if not type:
            raise Problem("invalid_request", "not a CloudEvent: it has no ce_type header")
        if self.ignores(type, record.value or b""):
            return None
        if (decode := self._decoders.get(type)) is None:
            raise Problem("invalid_request", f"unknown command type {type[:100]!r}")
        try:
            body = decode(record.value or b"")
        except ValidationError as error:
            raise invalid(error) from None
        except (ValueError, RecursionError) as error:
            raise Problem("invalid_request", f"{error!s:.500}") from None
        return Message(body, tracing.read_traceparent(headers.get("traceparent")), record)

    async def _handle_or_park(self, messages: Sequence[Message]) -> None:
        if not messages:
            return
        try:
            await self._outlast(lambda: self._handle(messages))
        except Exception as error:
            if len(messages) == 1:
                await self.park(messages[0].record, cause_of(error))
            else:
                await self._handle_or_park(messages[: len(messages) // 2])
                await self._handle_or_park(messages[len(messages) // 2 :])

    async def _handle(self, messages: Sequence[Message]) -> None:
        if self.subscription is FRESHNESS:  # or an idle system would begin two traces a second
            await self._handler(messages)
            return
        name = f"process {self.subscription.group}"
        parents = (message.traceparent for message in messages)
        with tracing.spans(name, parents, SpanKind.CONSUMER) as children:
            if children:
                messages = [Message(m.body, children[m.traceparent], m.record) for m in messages]
            await self._handler(messages)

    async def _outlast(self, work: Callable[[], Awaitable[None]]) -> None:
        pause = 0.05
        while True:
            try:
                return await work()
            except Exception as error:
                if not is_passing(error):
                    raise
                extra = {"consumer": self.subscription.group, "cause": repr(error)}
                log.warning("retrying a batch", extra=extra)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)


class ForeignInbox(Inbox):
    """For an outsider's records, which are in its own format and are not CloudEvents."""

    def __init__(
        self,
        subscription: Subscription,
        pool: Pool,
        read: Callable[[bytes], Any],
        handler: Handler,
        simulated: bool,
    ) -> None:
        super().__init__(subscription, pool, (), handler)
        self._read = read
        self._takes_all = True
        self.simulated = simulated

    async def deliver(self, records: Sequence[Record]) -> None:
        # Reading them is slow enough that a whole fetch at once would stall the process.
        for start in range(0, len(records), _FOREIGN_BATCH):
            await super().deliver(records[start : start + _FOREIGN_BATCH])

    def _decode(self, record: Record) -> Message:
        try:
            body = self._read(record.value or b"")
        except Exception as error:
            raise Problem("invalid_request", cause_of(error)) from error
        traceparent = tracing.read_traceparent(dict(record.headers).get("traceparent"))
        return Message(body, traceparent, record)


def cause_of(error: Exception) -> str:
    return error.detail if isinstance(error, Problem) else f"{error!r:.500}"
