"""Another team's programs on Kafka: a consumer that notes what it sees, and a producer."""

import asyncio
import json
from collections import defaultdict, deque
from contextlib import asynccontextmanager, suppress
from datetime import datetime

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from counterfoil.common.bus.kafka.fetching import unpack_for
from counterfoil.common.bus.kafka.publishing import abandon
from counterfoil.common.cancelling import at_most, stray_cancellation_as_fault, within

COMMANDS = "ledger.commands.chaos"
EVENTS = ("ledger.events", "payments.events", "customers.events")
TOPICS = (*EVENTS, "ledger.commands.payments", COMMANDS, "bank.inbound", "bank.outbound")
KAFKA_FAULTS = (KafkaError, OSError)


class NotUtf8(str):
    """A header's name, as only a broken producer writes it."""

    def encode(self, *_):
        return b"\xff"


class Outsider:
    def __init__(self, connection):
        self.connection = connection
        # Each account's changes in the order of first sight, and each payment's versions.
        self.changes, self.payments = defaultdict(dict), defaultdict(set)
        # Those that came again with other content.
        self.altered = []
        self.recent = defaultdict(lambda: deque(maxlen=2000))
        self._positions = {}
        self._lost_at = float("-inf")
        self._following = None
        unpack_for(lambda type, bodies: False)  # it reads its own garbage too

    async def start(self):
        """On a cluster that is new."""
        admin = AIOKafkaAdminClient(**self.connection)
        await admin.start()
        await admin.create_topics([NewTopic(COMMANDS, 2, 1)])
        await admin.close()
        self._following = asyncio.create_task(self._follow())

    async def stop(self):
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])
            if not self._following.cancelled():
                self._following.result()

    def forget_offsets(self, lost_at):
        self._positions, self._lost_at = {}, lost_at

    async def send(self, topic, partition, records, seconds=10):
        """As one batch of (key, value, headers). Say whether the broker acknowledged it."""
        producer = AIOKafkaProducer(**self.connection, acks="all")
        try:
            with suppress(*KAFKA_FAULTS), stray_cancellation_as_fault():
                await within(_send(producer, topic, partition, records), seconds)
                return True
            return False
        finally:
            await abandon(producer)

    @asynccontextmanager
    async def consumer(self, **options):
        consumer = AIOKafkaConsumer(
            **self.connection, enable_auto_commit=False, auto_offset_reset="earliest", **options
        )
        try:
            yield consumer
        finally:
            await at_most(5, consumer.stop())
            await at_most(1, consumer._client.close())

    async def _follow(self):
        while True:
            with suppress(*KAFKA_FAULTS), stray_cancellation_as_fault():
                async with self.consumer() as consumer:
                    await self._read_until_quiet(consumer)
            await asyncio.sleep(0.5)

    async def _read_until_quiet(self, consumer):
        async with asyncio.timeout(10):
            consumer.subscribe(TOPICS)
            await consumer.start()
        for place in consumer.assignment() & self._positions.keys():
            consumer.seek(place, self._positions[place])
        while fetched := await consumer.getmany(timeout_ms=5000):
            for place, records in fetched.items():
                for record in records:
                    self._see(record)
                self._positions[place] = records[-1].offset + 1
            await asyncio.sleep(0.2)  # pacing: the stack shares these cores

    def _see(self, record):
        self.recent[record.topic].append(record)
        if record.topic not in EVENTS or b"garbage" in (record.value or b"garbage"):
            return
        type, body = dict(record.headers)["ce_type"].decode(), json.loads(record.value)
        if ".journal_posted." in type:
            for entry in body["entries"]:
                self._change(body, entry, "entry", entry["balance"], body["captures"])
        elif ".hold_" in type:
            self._change(body, body, body["status"], body["posted"], body["hold"])
        elif ".payment_" in type:
            self.payments[body["id"]].add(body["version"])

    def _change(self, body, change, what, balance, hold):
        seen = {"id": body["id"], "what": what, "balance": balance, "hold": hold}
        seen |= {name: change[name] for name in ("version", "amount", "held")}
        # One that Kafka may have lost comes when history is published again, and so out of turn.
        lost = datetime.fromisoformat(body["recorded_at"]).timestamp() <= self._lost_at
        first = self.changes[change["account"]].setdefault(seen["version"], seen | {"lost": lost})
        if not seen.items() <= first.items():
            self.altered.append([first, seen])


async def _send(producer, topic, partition, records):
    await producer.start()
    batch = producer.create_batch()
    # The pure-Python builder, since it can be talked into writing any header.
    batch._builder = _DefaultRecordBatchBuilderPy(2, 0, False, -1, -1, 0, 900_000)
    for key, value, headers in records:
        batch.append(timestamp=None, key=key, value=value, headers=list(headers))
    await (await producer.send_batch(batch, topic, partition=partition))
