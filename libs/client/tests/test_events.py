"""Subscriptions, on the real broker."""

import asyncio
from datetime import UTC, datetime

import pytest
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from counterfoil.client import errors
from counterfoil.client.events import AsyncSubscription, Subscription
from counterfoil.common.bus.kafka.publishing import KafkaPublisher
from counterfoil.common.messages import commands
from counterfoil.common.messages.customers import (
    CUSTOMER_AMENDED,
    CUSTOMER_CREATED,
    CustomerChanged,
)
from counterfoil.common.messages.envelope import cloud_events
from support.basics import new_id

TOPIC = "customers.events"


class Feed:
    """A group of its own, which begins at the topic's present end."""

    def __init__(self, kafka):
        self.kafka, self.group = kafka, new_id()

    async def begin(self):
        admin = AIOKafkaAdminClient(**self.kafka)
        await admin.start()
        await admin.create_topics([NewTopic(TOPIC, 1, 1)])
        await admin.close()
        await self.publish(0)
        async with self.subscribe(on_unreadable=lambda error: None) as events:
            async for event in events:
                if event.body.id == self.group:
                    return await events.commit()
        return None

    async def publish(self, *versions, type=CUSTOMER_AMENDED):
        bodies = [CustomerChanged(self.group, "cust-1", "main", "me", v) for v in versions]
        await self.send([type.wrap(body, f"event-{body.version}", "key", "") for body in bodies])

    async def send(self, envelopes):
        publisher = KafkaPublisher(self.kafka)
        await publisher.publish(cloud_events(TOPIC, "customers", datetime.now(UTC), envelopes))
        await publisher.close()

    def subscribe(self, face=AsyncSubscription, **options):
        return face(self.kafka, self.group, [CUSTOMER_AMENDED], **options)

    async def first(self, **options):
        async with self.subscribe(**options) as events:
            return (await anext(events)).body.version


@pytest.fixture
async def feed(kafka):
    feed = Feed(kafka)
    await feed.begin()
    return feed


async def test_an_event_comes_again_until_it_has_been_handled(feed):
    await feed.publish(9, type=CUSTOMER_CREATED)
    await feed.publish(1, 2, 3, 4)
    seen = []
    with pytest.raises(ZeroDivisionError):
        async with feed.subscribe() as events:
            async for event in events:
                seen.append((event.id, event.type))
                1 / (event.body.version - 2)
    assert seen == [("event-1", CUSTOMER_AMENDED), ("event-2", CUSTOMER_AMENDED)]
    assert [await feed.first(), await feed.first()] == [2, 2]
    async with feed.subscribe() as events:
        await anext(events)
        await events.commit()
    assert await feed.first() == 3


async def test_what_was_handled_is_committed_while_the_subscription_waits(feed):
    await feed.publish(1, 2)
    admin = AIOKafkaAdminClient(**feed.kafka)
    await admin.start()

    async def committed():
        (position,) = (await admin.list_consumer_group_offsets(feed.group)).values()
        return position.offset

    before = await committed()
    async with feed.subscribe() as events:
        await anext(events)
        await anext(events)
        assert await committed() <= before + 1
        waiting = asyncio.ensure_future(anext(events))
        await feed.publish(3)
        assert (await waiting).body.version == 3
        assert await committed() == before + 2
    await admin.close()


async def test_a_plain_script_gets_the_same_guarantee(feed):
    await feed.publish(1, 2, 3)

    def script():
        with pytest.raises(KeyboardInterrupt), feed.subscribe(Subscription) as events:
            for event in events:
                if event.body.version == 2:
                    raise KeyboardInterrupt
        with feed.subscribe(Subscription) as events:
            again = next(events).body.version
            events.commit()
        return again

    assert await asyncio.to_thread(script) == 2
    assert await feed.first() == 3


async def test_an_unreadable_record_is_skipped_only_when_the_caller_says_so(feed):
    await feed.send([("bad", CUSTOMER_AMENDED.name, "key", "", b'{"id": 5}')])
    await feed.publish(1)
    async with feed.subscribe() as events:
        for _ in range(2):
            with pytest.raises(errors.UnreadableEvent, match=r"customers\.events.*offset \d+"):
                await anext(events)
    skipped = []
    assert (await feed.first(on_unreadable=skipped.append), len(skipped)) == (1, 1)


async def test_a_wrong_password_or_type_is_an_error_and_not_a_silent_wait(kafka):
    with pytest.raises(errors.ConnectionFailed, match="refused the PLAIN password"):
        async with AsyncSubscription(kafka | {"sasl_plain_password": "x"}, "g", [CUSTOMER_AMENDED]):
            pass
    with pytest.raises(ValueError, match="event types"):
        AsyncSubscription(kafka, "g", [commands.POST_TRANSFER])
