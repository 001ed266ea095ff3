import asyncio
import gc
import json
import sys
import weakref

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaConnectionError

from counterfoil.common.bus import outbox
from counterfoil.common.bus.kafka.publishing import KafkaPublisher
from counterfoil.common.database import connected
from counterfoil.common.postgres import abandoned
from counterfoil.outbox_relay import store
from counterfoil.outbox_relay.marking import Marks
from counterfoil.outbox_relay.pacing import Pace
from counterfoil.outbox_relay.relay import _SESSION, Relay
from support.basics import eventually, new_id

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def message(number):
    return (f"id-{number}", "counterfoil.test.v1", "key", TRACEPARENT, json.dumps(number).encode())


@pytest.fixture
async def topic(kafka, ledger):
    name = f"test.{new_id()}"
    admin = AIOKafkaAdminClient(**kafka)
    await admin.start()
    await admin.create_topics([NewTopic(name, 1, 1)])
    await admin.close()
    return name


@pytest.fixture
async def reader(kafka, topic):
    async with AIOKafkaConsumer(topic, **kafka, auto_offset_reset="earliest") as consumer:
        yield consumer


@pytest.fixture
async def start_relay(kafka, database):
    tasks = []

    def start(marking=True):
        marks = Marks(KafkaPublisher(kafka))
        relay = Relay("ledger", database.dsn("outbox-relay"), KafkaPublisher(kafka), marks)
        tasks.extend([asyncio.create_task(marks.run())] if marking else [])
        tasks.append(asyncio.create_task(relay.run()))
        return relay, tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def service(database):
    return connected(database.dsn("ledger"), "ledger")


async def write(database, topic, *numbers):
    async with service(database) as connection:
        await outbox.write(connection, topic, list(map(message, numbers)))


async def read(reader, count):
    return [json.loads((await reader.getone()).value) for _ in range(count)]


async def is_empty(database):
    return not await database.sql("ledger", "SELECT id FROM outbox")


async def test_a_row_that_commits_after_a_later_one_was_relayed_is_still_delivered(
    database, topic, reader, start_relay
):
    start_relay()
    async with service(database) as slow, slow.transaction():
        await outbox.write(slow, topic, [message(1)])
        await write(database, topic, 2)
        assert await read(reader, 1) == [2]
    assert await read(reader, 1) == [1]
    await eventually(lambda: is_empty(database))


async def test_a_row_of_many_becomes_one_cloud_event_each_with_its_stored_trace(
    database, topic, reader, start_relay
):
    await write(database, topic, *range(2500))
    start_relay()
    first = await reader.getone()
    headers = {name: value.decode() for name, value in first.headers}
    assert headers.pop("ce_time").endswith("+00:00")
    assert headers == {
        "ce_specversion": "1.0",
        "ce_id": "id-0",
        "ce_type": "counterfoil.test.v1",
        "ce_source": "/counterfoil/ledger",
        "content-type": "application/json",
        "traceparent": TRACEPARENT,
    }
    assert first.key == b"key"
    assert await read(reader, 2499) == list(range(1, 2500))


async def test_rows_that_the_broker_did_not_acknowledge_stay(kafka, database, topic):
    await write(database, topic, 1)
    publisher = KafkaPublisher(kafka | {"sasl_plain_password": "wrong"})
    relay = Relay("ledger", database.dsn("outbox-relay"), publisher, Marks(publisher))
    async with connected(database.dsn("outbox-relay"), "ledger") as connection:
        with pytest.raises(Exception, match="Kafka"):
            await relay.relay_once(connection)
    assert not await is_empty(database)


async def test_one_relay_leads_and_another_takes_over(database, topic, reader, start_relay):
    leader, leading = start_relay()
    await eventually(lambda: leader.flowing)
    standby, _ = start_relay()
    await eventually(lambda: standby.flowing)
    for number in range(20):
        await write(database, topic, number)
    assert await read(reader, 20) == list(range(20))
    await eventually(lambda: is_empty(database))
    leading.cancel()
    await write(database, topic, 20)
    assert await read(reader, 1) == [20]


async def test_a_leader_that_is_paused_after_preparing_a_statement_loses_the_lead(
    database, topic, reader, start_relay, monkeypatch
):
    monkeypatch.setattr(abandoned, "SILENCE", "500ms")
    monkeypatch.setattr(abandoned, "LOOK_SECONDS", 0)
    async with connected(database.dsn("outbox-relay"), "ledger", **_SESSION) as paused:
        assert await store.try_to_lead(paused)
        await paused._get_statement("SELECT 1", None)
        start_relay()
        await write(database, topic, 1)
        assert await read(reader, 1) == [1]


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="PostgreSQL has this timeout only on Linux")
async def test_a_leader_that_is_paused_while_rows_are_sent_to_it_loses_the_lead(database, topic):
    dsn = database.dsn("outbox-relay")
    hasty = {name: "1s" if name.startswith("tcp") else value for name, value in _SESSION.items()}
    async with connected(dsn, "ledger", **hasty) as paused, connected(dsn, "ledger") as standby:
        assert await store.try_to_lead(paused)
        paused._transport.pause_reading()
        # More than the sockets hold, so the session is sending, and not idle.
        unread = asyncio.ensure_future(paused.execute("SELECT repeat('x', 50000000)"))
        await eventually(lambda: store.try_to_lead(standby))
        unread.cancel()


async def test_a_round_is_bounded_in_bytes_and_says_that_more_waits(database, topic):
    large = (*message(0)[:-1], b"0" * 800_000)
    async with service(database) as connection:
        for _ in range(8):
            await outbox.write(connection, topic, [large])
        round = await store.pending(connection)
        assert (len(round.rows), round.all_there_is) == (6, False)
        assert round.as_of == round.rows[-1].created_at
        await store.delete(connection, round.rows)
        round = await store.pending(connection)
        assert (len(round.rows), round.all_there_is, round.as_of) == (2, True, round.began)


async def test_a_commit_wakes_the_relay_whether_or_not_it_was_listening(
    database, topic, reader, start_relay, monkeypatch
):
    monkeypatch.setattr("counterfoil.outbox_relay.relay._LONGEST_SLEEP", 3600)
    async with service(database) as early, early.transaction():
        await outbox.write(early, topic, [message(1)])
        start_relay(marking=False)
        await write(database, topic, 0)
        assert await read(reader, 1) == [0]
    assert await read(reader, 1) == [1]
    for burst in (1, 50, 1, 1):
        await write(database, topic, *range(burst))
        assert await read(reader, burst) == list(range(burst))


async def test_writers_give_notice_only_while_the_relay_listens(database, topic):
    notices = asyncio.Queue()
    async with connected(database.dsn("outbox-relay"), "ledger") as relay:
        await store.on_notice(relay, "ledger", lambda: notices.put_nowait(None))
        async with service(database) as writer, writer.transaction():
            await outbox.write(writer, topic, [message(1)])
            assert not await store.listen(relay)
        assert await store.listen(relay)
        await write(database, topic, 2)
        await notices.get()
        await store.stop_listening(relay)
        await write(database, topic, 3)
        await store.pending(relay)
        assert notices.empty()


def test_the_relay_hurries_only_for_messages_that_are_awaited():
    def rest(pace, count, awaited, all_there_is=True):
        rows = [store.OutboxRow(1, "topic", None, awaited, [message(0)] * count)]
        return pace.rest_after(store.Round(rows, all_there_is, None))

    pace = Pace()
    assert rest(pace, 1, awaited=False) == 0.06
    assert rest(pace, 5000, awaited=False, all_there_is=False) == 0
    assert rest(pace, 1, awaited=True) is None
    assert rest(pace, 1, awaited=False) is None
    assert [rest(pace, count, awaited=True) for count in (50, 5000)] == [0.01, 0.02]


async def test_a_message_too_large_for_kafka_never_enters_the_outbox(database, topic):
    async with service(database) as connection:
        with pytest.raises(ValueError, match="too large"):
            await outbox.write(connection, topic, [(*message(0)[:-1], b"0" * 1_000_000)])


async def test_failed_rounds_do_not_pile_up_in_memory(ledger, database):
    class Down:
        async def publish(self, records):
            # As asyncio's errors do, it refers to the frame that its traceback refers to.
            error = KafkaConnectionError()
            failures.append(weakref.ref(error))
            raise error

        async def close(self):
            pass

    failures = []
    await write(database, "some.topic", 1)
    gc.disable()  # as good as in a service, which seldom collects
    relaying = asyncio.create_task(
        Relay("ledger", database.dsn("outbox-relay"), Down(), Marks(Down())).run()
    )
    try:
        await eventually(lambda: len(failures) >= 4)
        assert [failure() for failure in failures[:2]] == [None, None]
    finally:
        gc.enable()
        relaying.cancel()
        await asyncio.gather(relaying, return_exceptions=True)
