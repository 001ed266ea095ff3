"""Each client default that loses records, tried against the real broker."""

import asyncio
import itertools
import re
import socket
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import GroupCoordinatorNotAvailableError
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from counterfoil.common.bus import dead_letters
from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.bus.kafka import consuming, offsets, publishing
from counterfoil.common.bus.kafka.connecting import answering
from counterfoil.common.bus.kafka.consuming import KafkaConsumer
from counterfoil.common.bus.kafka.offsets import OffsetWatcher
from counterfoil.common.bus.outbox import MAX_MESSAGE_BYTES
from counterfoil.common.database import open_pool
from counterfoil.common.errors import Problem
from counterfoil.common.messages.envelope import MessageType, cloud_events
from counterfoil.common.messages.topics import Subscription
from counterfoil.common.migrating import migrate
from support.basics import eventually, new_id


@dataclass
class Note:
    number: int
    text: str = ""


NOTE = MessageType("test.note.v1", Note, "")
IS_NOTE = [("ce_type", NOTE.name.encode())]


class Channel:
    """A topic of three partitions, with a publisher and a consumer group."""

    def __init__(self, kafka, pool):
        self.kafka, self.pool, self.topic = kafka, pool, f"test.{new_id()}"
        self.subscription = Subscription(self.topic, f"^{re.escape(self.topic)}$")
        self.publisher = publishing.KafkaPublisher(kafka)
        self.handled, self.only_naming = [], {}

    async def create(self):
        admin = AIOKafkaAdminClient(**self.kafka)
        await admin.start()
        await admin.create_topics([NewTopic(self.topic, 3, 1)])
        await admin.close()

    async def publish(self, notes, key=str):
        envelopes = [NOTE.wrap(note, "id", key(note.number), "") for note in notes]
        await self.publisher.publish(cloud_events(self.topic, "test", datetime.now(UTC), envelopes))

    async def keep(self, messages):
        self.handled += [message.body.number for message in messages]

    @asynccontextmanager
    async def consuming(self, handler=None):
        inbox = Inbox(self.subscription, self.pool, [NOTE], handler or self.keep, self.only_naming)
        task = asyncio.create_task(KafkaConsumer(self.kafka, "only", inbox).run())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def drain(self, handler=None):
        watcher = OffsetWatcher(self.kafka)
        async with self.consuming(handler), asyncio.timeout(60):
            await watcher.caught_up(self.subscription)
        await watcher.close()

    async def parked(self):
        return await dead_letters.page(self.pool, "parked", None, 100)


@pytest.fixture
async def channel(kafka, database):
    await migrate(database.dsn("readmodel"), "readmodel", "dead_letters")
    async with open_pool(database.dsn("readmodel"), "readmodel") as pool:
        channel = Channel(kafka, pool)
        await channel.create()
        yield channel
        await channel.publisher.close()


async def test_a_new_group_starts_at_the_beginning_and_a_key_keeps_its_order(channel):
    await channel.publish([Note(n, "x" * 1000) for n in range(3000)], key=lambda n: str(n % 7))
    await channel.drain()
    assert sorted(channel.handled) == list(range(3000))
    for key in range(7):
        assert [n for n in channel.handled if n % 7 == key] == list(range(key, 3000, 7))


async def test_a_missing_coordinator_is_waited_for_but_not_for_ever(channel, monkeypatch):
    ask, refusals = AIOKafkaAdminClient.list_consumer_group_offsets, iter(range(3))

    async def after_refusals(*arguments, **options):
        if next(refusals, None) is not None:
            raise GroupCoordinatorNotAvailableError
        return await ask(*arguments, **options)

    monkeypatch.setattr(AIOKafkaAdminClient, "list_consumer_group_offsets", after_refusals)
    await channel.publish([Note(1)])
    await channel.drain()
    assert channel.handled == [1]

    refusals = itertools.count()
    monkeypatch.setattr(offsets, "DEADLINE", 1)
    with pytest.raises(Problem, match="Kafka did not answer"):
        await channel.drain()


async def test_a_consumer_that_dies_in_its_handler_has_committed_nothing(channel):
    await channel.publish(map(Note, range(30)))
    reached = asyncio.Event()

    async def hang(messages):
        reached.set()
        await asyncio.Event().wait()

    async with channel.consuming(hang):
        await reached.wait()
    await channel.drain()
    assert sorted(channel.handled) == list(range(30))


async def test_a_passing_fault_is_retried_until_it_passes_and_parks_nothing(channel):
    await channel.publish(map(Note, range(30)))
    faults = [ConnectionRefusedError()] * 5

    async def flaky(messages):
        if faults:
            raise faults.pop()
        await channel.keep(messages)

    await channel.drain(flaky)
    assert sorted(channel.handled) == list(range(30))
    assert await channel.parked() == []


async def test_garbage_is_parked_with_its_cause_and_its_neighbours_go_on(channel):
    records = [
        (b'{"number": 1}', [*IS_NOTE, ("binary", b"\xff\x00"), ("null", None)]),
        (b"\xff\x00 garbage", []),
        (None, IS_NOTE),
        (b'{"number": "two"}', IS_NOTE),
        (b'{"deep": ' + b"[" * 100_000, IS_NOTE),
        (b'{"number": 13}', IS_NOTE),
        (b"{}", [("ce_type", b"an.event.from.a.later.release")]),
        (b'{"number": 2, "added_later": true}', IS_NOTE),
    ]
    async with AIOKafkaProducer(**channel.kafka) as producer:
        for value, headers in records:
            await producer.send_and_wait(channel.topic, value, b"k", partition=0, headers=headers)

    async def superstitious(messages):
        if any(message.body.number == 13 for message in messages):
            raise ValueError("unlucky")
        await channel.keep(messages)

    await channel.drain(superstitious)
    assert channel.handled == [1, 2]
    causes = {letter.offset: letter.cause for letter in await channel.parked()}
    assert sorted(causes) == [1, 2, 3, 4, 5]
    assert "ce_type" in causes[1] and "number" in causes[3] and "unlucky" in causes[5]


@pytest.mark.parametrize("codec", [0, 1], ids=["plain", "gzip"])
async def test_a_header_name_that_is_not_utf8_costs_no_record(channel, codec):
    class NotUtf8(str):
        def encode(self, *_):
            return b"\xff"

    odd = [*IS_NOTE, (NotUtf8("x"), b"")]
    batches = [[(0, IS_NOTE)], [(1, IS_NOTE), (2, odd), ("three", odd), (4, IS_NOTE)], [(5, odd)]]
    async with AIOKafkaProducer(**channel.kafka) as producer:
        for records in batches:
            batch = producer.create_batch()
            # Only the pure-Python builder can be talked into writing such a name.
            batch._builder = _DefaultRecordBatchBuilderPy(2, codec, False, -1, -1, 0, 9000)
            for number, headers in records:
                value = NOTE.encode(Note(number, "x" * 500))
                batch.append(timestamp=None, key=None, value=value, headers=headers)
            await (await producer.send_batch(batch, channel.topic, partition=1))
    await channel.drain()
    assert channel.handled == [0, 1, 2, 4, 5]
    [letter] = await channel.parked()
    assert letter.offset == 3 and "three" in letter.preview


async def test_only_a_batch_with_nothing_of_concern_is_passed_over(channel, monkeypatch):
    other = MessageType("test.other.v1", Note, "")
    # Text in a body cannot pass for a header, and so hide the record beside it.
    posing = f"\x0ece_type{chr(2 * len(other.name))}{other.name}"
    batches = [
        [(other, 0, "ours")] * 50,
        [(NOTE, 1, "theirs")] * 50,
        [(NOTE, 2, "theirs"), (NOTE, 3, "ours")],
        [(other, 4, posing), (NOTE, 5, "ours")],
        [(other, 6, "")] * 50,
    ]
    now = datetime.now(UTC)
    for batch in batches:
        envelopes = [type.wrap(Note(n, text), "id", "key", "") for type, n, text in batch]
        await channel.publisher.publish(cloud_events(channel.topic, "t", now, envelopes))
    delivered, deliver = [], Inbox.deliver

    async def counting(inbox, records):
        delivered.extend(records)
        await deliver(inbox, records)

    monkeypatch.setattr(Inbox, "deliver", counting)
    channel.only_naming = {NOTE: "ours"}
    await channel.drain()  # which returns only once the last offset is committed
    assert channel.handled == [3, 5]
    assert [record.offset for record in delivered] == [49, 99, 100, 101, 102, 103, 153]


async def test_a_slow_handler_does_not_leave_its_partition_out_of_a_fetch(channel, monkeypatch):
    monkeypatch.setattr(consuming, "_FETCH_MS", 30_000)

    async def slow(messages):
        await channel.keep(messages)
        if channel.handled[-1] < 3:
            await channel.publish([Note(channel.handled[-1] + 1)], key=lambda _: "same")
            await asyncio.sleep(0.3)

    await channel.publish([Note(0)], key=lambda _: "same")
    async with channel.consuming(slow), asyncio.timeout(15):
        await eventually(lambda: channel.handled == [0, 1, 2, 3])


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
async def test_a_producer_may_compress(channel, codec):
    async with AIOKafkaProducer(**channel.kafka, compression_type=codec) as producer:
        value = NOTE.encode(Note(1, "x" * 5000))
        await producer.send_and_wait(channel.topic, value, headers=IS_NOTE)
    await channel.drain()
    assert channel.handled == [1]


def cancelled_once(monkeypatch, owner, name, *, after=False):
    """As aiokafka's own calls end when a broker dies under them."""
    real = getattr(owner, name)

    async def once(*arguments, **options):
        monkeypatch.setattr(owner, name, real)
        if after:
            await real(*arguments, **options)
        raise asyncio.CancelledError

    monkeypatch.setattr(owner, name, once)


async def test_a_cancellation_inside_the_client_ends_no_consumer(channel, monkeypatch):
    await channel.publish([Note(1)])
    cancelled_once(monkeypatch, AIOKafkaConsumer, "getmany")
    cancelled_once(monkeypatch, AIOKafkaConsumer, "stop", after=True)
    async with channel.consuming():
        await eventually(lambda: channel.handled == [1])


async def test_a_cancellation_inside_the_client_is_no_acknowledgement(channel, monkeypatch):
    cancelled_once(monkeypatch, AIOKafkaProducer, "send_batch")
    with pytest.raises(ExceptionGroup):
        await channel.publish([Note(1)])


async def test_an_aborted_transaction_has_no_effect(channel):
    async with AIOKafkaProducer(**channel.kafka, transactional_id=new_id()) as producer:
        for number, end in enumerate([producer.abort_transaction, producer.commit_transaction]):
            await producer.begin_transaction()
            value = NOTE.encode(Note(number))
            await producer.send_and_wait(channel.topic, value, partition=0, headers=IS_NOTE)
            await end()
    async with channel.consuming():
        assert await eventually(lambda: channel.handled) == [1]


async def test_the_largest_message_that_an_outbox_takes_gets_through(channel):
    await channel.publish(
        [Note(1), Note(2, "x" * (MAX_MESSAGE_BYTES - 30)), Note(3)], lambda _: "k"
    )
    await channel.drain()
    assert channel.handled == [1, 2, 3]


async def test_a_refused_batch_is_an_error_that_nothing_overtakes_and_publishing_recovers(channel):
    with pytest.raises(ExceptionGroup):
        await channel.publish([Note(1, "x" * 2_000_000), Note(2)], lambda _: "k")
    await channel.publish([Note(3)], lambda _: "k")
    await channel.drain()
    assert channel.handled == [3]


async def test_a_missing_topic_is_an_error_and_is_not_created(channel, monkeypatch):
    monkeypatch.setattr(publishing, "_DEADLINE", 1)
    channel.topic += ".missing"
    with pytest.raises(Exception, match=r"UnknownTopic|^$"):
        await channel.publish([Note(1)])
    admin = AIOKafkaAdminClient(**channel.kafka)
    await admin.start()
    assert channel.topic not in await admin.list_topics()
    await admin.close()


async def test_a_publisher_that_gives_up_on_a_silent_broker_leaves_no_task_or_error(
    channel, servers, monkeypatch, caplog
):
    before = asyncio.all_tasks()
    await channel.publish([Note(1)])
    monkeypatch.setattr(publishing, "_DEADLINE", 0.2)
    broker = servers.addresses.folder.state().process("kafka")
    broker.suspend()
    try:
        with pytest.raises(TimeoutError):
            await channel.publish(map(Note, range(30)))
        await eventually(lambda: asyncio.all_tasks() <= before, 5)
    finally:
        broker.resume()
    assert [record.message for record in caplog.records if record.name == "asyncio"] == []


async def test_an_offset_of_a_log_that_was_lost_passes_over_nothing_in_the_new_one(channel):
    await channel.publish(map(Note, range(5)), lambda _: "k")
    handling, lost = asyncio.Queue(), asyncio.Event()

    async def slow(messages):
        handling.put_nowait(None)
        await (lost if messages[0].body.number < 5 else asyncio.Event()).wait()

    async def members():
        [described] = await admin.describe_consumer_groups([channel.topic])
        state, _, _, found = described.groups[0][2:6]
        return [channel.topic.encode() in member[4] for member in found if state == "Stable"]

    async def until_assigned(wanted):
        async def is_so():
            return await members() == [wanted]

        await eventually(is_so)

    admin = AIOKafkaAdminClient(**channel.kafka)
    await admin.start()
    async with channel.consuming(slow):
        await handling.get()
        await admin.delete_topics([channel.topic])
        await until_assigned(False)
        await channel.create()
        await channel.publisher.close()
        await channel.publish(map(Note, range(10, 20)), lambda _: "k")
        await until_assigned(True)
        lost.set()
        await handling.get()
    await admin.close()
    await channel.drain()
    assert channel.handled == list(range(10, 20))


async def test_a_stopping_consumer_finishes_its_batch_commits_and_leaves(channel, monkeypatch):
    in_hand = asyncio.Event()

    async def slowly(messages):
        in_hand.set()
        await asyncio.sleep(0.1)
        await channel.keep(messages)

    await channel.publish([Note(1)])
    async with channel.consuming(slowly):
        await in_hand.wait()
        monkeypatch.setattr("counterfoil.common.draining.drain.begun", True)
    assert channel.handled == [1]
    admin = AIOKafkaAdminClient(**channel.kafka)
    await admin.start()
    offsets = await admin.list_consumer_group_offsets(channel.subscription.group)
    (described,) = await admin.describe_consumer_groups([channel.subscription.group])
    await admin.close()
    assert sum(each.offset for each in offsets.values()) == 1
    assert described.groups[0][2] == "Empty"


async def test_a_silent_broker_is_not_the_one_to_start_from(kafka):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        servers = f"127.0.0.1:{silent.getsockname()[1]},{kafka['bootstrap_servers']}"

        async def passes_it_over():
            return await answering(kafka | {"bootstrap_servers": servers}) == kafka

        await eventually(passes_it_over)


async def test_a_question_about_a_missing_topic_hides_no_other_topic(channel):
    inbox = Inbox(channel.subscription, channel.pool, [NOTE], channel.keep)
    async with KafkaConsumer(channel.kafka, "only", inbox)._create(channel.kafka) as consumer:
        # As the check on progress asks, between Kafka's losing its topics and their being made.
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.3):
                await consumer.end_offsets([TopicPartition(f"{channel.topic}.lost", 0)])
        await consumer._client.force_metadata_update()
        assert consumer.subscription() == {channel.topic}


async def test_the_offsets_of_many_new_topics_are_read_at_the_first_try(kafka, caplog):
    channels = [Channel(kafka, None) for _ in range(3)]
    for channel in channels:
        await channel.create()
    places, watcher = [TopicPartition(each.topic, 0) for each in channels], OffsetWatcher(kafka)
    with caplog.at_level("DEBUG", "aiokafka"):
        ends = await (await watcher.consumer_of(places)).end_offsets(places)
    await watcher.close()
    assert ends == dict.fromkeys(places, 0)
    assert "is unknown for fetching offset" not in caplog.text
