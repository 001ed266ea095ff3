"""Replicas, brokers and the primary are taken away in turn from one bank, under load."""

import asyncio
import json
import time
from collections import defaultdict

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from counterfoil.cli.stack.services import EVERY
from counterfoil.client import AsyncClient
from counterfoil.common.messages import topics
from support.basics import eventually
from support.receiver import receiver
from support.replicas import REPLICAS, replicas
from support.workload import Workload

pytestmark = pytest.mark.long

EVENTS = topics.events("ledger")


async def restart_each_replica(cluster, load):
    for replica in REPLICAS:
        await asyncio.gather(*(cluster.stop(name, replica) for name in EVERY))
        # It has left its groups, and not just gone quiet until its session runs out.
        for subscription in topics.WITH_EFFECTS:
            assert not [
                m for m in await members(cluster, subscription) if f"replica-{replica}" in m
            ]
        await load.until_work_goes_on()
        for name in EVERY:
            cluster.launch(name, replica)
        await cluster.until_ready()
        await load.until_work_goes_on()


async def members(cluster, subscription):
    describe = AIOKafkaAdminClient.describe_consumer_groups
    (answer,) = await eventually(lambda: cluster.kafka.ask(describe, [subscription.group]))
    return [member[0] for member in answer.groups[0][5]]


async def partitions(cluster, *names):
    describe = AIOKafkaAdminClient.describe_topics
    described = await eventually(lambda: cluster.kafka.ask(describe, list(names) or None))
    return [partition for topic in described for partition in topic["partitions"]]


async def busy_leader(cluster):
    async with AIOKafkaConsumer(**cluster.kafka.connection("audit")) as consumer:
        ends = await consumer.end_offsets([TopicPartition(EVENTS, number) for number in range(3)])
    busy = max(ends, key=ends.get).partition
    return next(p["leader"] for p in await partitions(cluster, EVENTS) if p["partition"] == busy)


async def coordinator(cluster):
    return (await partitions(cluster, "__consumer_offsets"))[0]["leader"]


async def lose_a_broker(cluster, load, which):
    async def all_in_step():
        return all(len(partition["isr"]) == 3 for partition in await partitions(cluster))

    broker = cluster.kafka.brokers[await which(cluster)]
    broker.kill()
    await timed(f"without the {which.__name__}", load.until_work_goes_on())
    await timed("the read model caught up", until_fresh(load))
    broker.start()
    await eventually(all_in_step, 240)


async def until_fresh(load):
    since = time.time()

    async def has_caught_up():
        return (await load.client.readmodel.book()).as_of.timestamp() > since

    await eventually(has_caught_up, 180)


async def lose_the_primary(cluster, load):
    """It dies holding commits that the standby never got, and then comes back as a primary."""
    pair = cluster.pair
    pair.standby.kill()
    await eventually(pair.commits_waiting)
    await asyncio.to_thread(pair.primary.kill)
    await pair.standby.start()
    await pair.promote()
    await timed("on the promoted standby", load.until_work_goes_on())
    await pair.primary.start()
    # These start with no memory of the promotion, and the old primary first in their DSN.
    for name in ("ledger", "outbox-relay"):
        await cluster.stop(name, 0)
        cluster.launch(name, 0)
    await cluster.until_ready()
    await load.until_work_goes_on()
    ours = "application_name LIKE 'counterfoil-%' AND application_name <> 'counterfoil-watching'"
    assert await pair.primary.sql(f"SELECT query FROM pg_stat_activity WHERE {ours}") == []


async def timed(what, waiting):
    began = time.monotonic()
    await waiting
    print(f"{what}: {time.monotonic() - began:.1f} s")


async def check_events(cluster, load):
    """An outside reader sees each change of the books in order, and none that they lack."""
    seen = defaultdict(dict)
    login = cluster.kafka.connection("audit")
    async with AIOKafkaConsumer(**login, auto_offset_reset="earliest") as consumer:
        places = [TopicPartition(EVENTS, number) for number in range(3)]
        consumer.assign(places)
        for place, end in (await consumer.end_offsets(places)).items():
            while await consumer.position(place) < end:
                event = json.loads((await consumer.getone(place)).value)
                for entry in event.get("entries", []):
                    first = seen[entry["account"]].setdefault(entry["version"], event["id"])
                    assert first == event["id"]
    for code in load.accounts:
        entries = [(e.version, e.journal) async for e in load.client.accounts.entries(code)]
        assert list(seen[code].items()) == entries


async def test_nothing_fails_or_is_lost_as_replicas_brokers_and_the_primary_go(tmp_path):
    async with replicas(tmp_path) as cluster, AsyncClient(cluster.urls, cluster.token) as client:
        with receiver() as hooks:
            await client.webhooks.create(hooks.url)
            load = Workload(client)
            await load.open()
            async with load.flowing():
                await load.until_work_goes_on()
                await timed("a rolling restart", restart_each_replica(cluster, load))
                await lose_a_broker(cluster, load, busy_leader)
                await lose_a_broker(cluster, load, coordinator)
                await lose_the_primary(cluster, load)
            await load.until_all_have_ended()

            def completed():
                events = [heard.event for heard in hooks.heard]
                return {e["data"]["id"] for e in events if e["data"].get("status") == "completed"}

            await eventually(lambda: completed() == set(load.payments), 120)
        await cluster.operate("rebuild", "readmodel")
        await cluster.operate("verify", "--wait", "120")
        await load.check()
        await check_events(cluster, load)
        assert json.loads(await cluster.operate("dead-letters", "list", "--json")) == []

        async def lag_is_measured():
            return (await client.system.relay()).consumers

        assert len(await eventually(lag_is_measured)) == len(topics.WITH_EFFECTS) + 3
        print(f"{len(load.journals)} transfers and {len(load.payments)} payments")
