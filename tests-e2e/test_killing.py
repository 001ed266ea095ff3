"""Nothing is lost or doubled, whatever is killed."""

import asyncio
import json
import shutil
from collections import Counter, defaultdict

from aiokafka import AIOKafkaConsumer, TopicPartition

from counterfoil.cli.stack.services import EVERY
from support.basics import eventually, every_item, ok
from support.traffic import PEOPLE, Traffic


async def check_settled(stack, traffic):
    """Judged from the clients' own record and the public API, then by `verify` too."""
    await asyncio.to_thread(stack.verify)
    listed = await every_item(traffic.payments, "/v1/payments", limit=1000)
    payments = {payment["id"]: payment for payment in listed}
    assert sorted(payments) == sorted(body["id"] for body in traffic.accepted)
    assert len({payment["reference"] for payment in listed}) == len(listed)
    statuses = Counter(payment["status"] for payment in listed)
    assert statuses.keys() == {"completed", "failed"}

    readmodel, sides = stack.client("readmodel"), Counter()
    for account, expected in traffic.expected_balances(payments).items():
        actual = await traffic.books.account(account)
        shown = ok(await readmodel.get(f"/v1/balances/{account}"))
        assert (actual["posted"], shown["posted"], shown["version"]) == (
            expected,
            expected,
            actual["version"],
        )
        entries = await every_item(
            traffic.books.http, f"/v1/accounts/{account}/entries", limit=1000
        )
        assert not any(entry["balance"].startswith("-") for entry in entries)
        sides.update(entry["journal"] for entry in entries if entry["kind"] == "payment")
    assert sides == {journal: 2 for payment in listed for journal in payment["journals"]}
    book = ok(await readmodel.get("/v1/book"))
    assert +Counter(book["payments"]) == statuses
    assert (book["journals"], book["settled"]) == (len(PEOPLE) + statuses["completed"], True)
    assert json.loads(stack.run("dead-letters", "list", "--json").stdout) == []


async def versions_in_order_first_seen(stack):
    versions = defaultdict(dict)
    async with AIOKafkaConsumer(**stack.status["kafka"], auto_offset_reset="earliest") as consumer:
        partitions = [TopicPartition("ledger.events", number) for number in range(3)]
        consumer.assign(partitions)
        for partition, end in (await consumer.end_offsets(partitions)).items():
            while await consumer.position(partition) < end:
                for entry in json.loads((await consumer.getone(partition)).value).get(
                    "entries", []
                ):
                    versions[entry["account"]].setdefault(entry["version"])
    return {account: list(seen) for account, seen in versions.items()}


async def test_each_process_is_killed_while_payments_flow(stack):
    traffic = Traffic(stack.up())
    await traffic.open_accounts()
    async with traffic.flowing():
        for name in (*EVERY, "postgres", "kafka"):
            await traffic.until_a_payment_ends()
            await stack.kill(name)
        await traffic.until_a_payment_ends()
        await asyncio.gather(*(stack.kill(name) for name in EVERY))
        await traffic.until_a_payment_ends()
    await asyncio.to_thread(stack.until_ready)
    await check_settled(stack, traffic)
    seen = await versions_in_order_first_seen(stack)
    assert len(seen) == len(PEOPLE) + 1
    for account, versions in seen.items():
        assert versions == list(range(1, (await traffic.books.account(account))["version"] + 1))


async def test_one_process_is_killed_while_payments_flow(stack):
    traffic = Traffic(stack.up("--one-process"))
    await traffic.open_accounts()
    async with traffic.flowing():
        for name in ("services", "postgres", "services"):
            await traffic.until_a_payment_ends()
            await stack.kill(name)
        await traffic.until_a_payment_ends()
    await check_settled(stack, traffic)


async def test_a_lost_kafka_is_replaced_from_the_owners_tables(stack):
    traffic = Traffic(stack.up())
    await traffic.open_accounts()
    # With these two paused, commands and events pile up in Kafka alone.
    for name in ("ledger", "readmodel"):
        stack.live(name).suspend()
    for _ in range(60):
        await traffic.pay()
    stack.live("kafka").suspend()
    for name in ("supervisor", "kafka", "ledger", "readmodel"):
        stack.live(name).kill()
    stack.process.wait()
    await eventually(lambda: not stack.live("kafka"))
    shutil.rmtree(stack.data / "kafka")
    stack.up()
    assert stack.run("republish").returncode == 0
    await check_settled(stack, traffic)
