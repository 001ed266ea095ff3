"""One stack on Kafka, used by other teams' services, by operators and by a trace collector."""

import asyncio
import json
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal
from uuid import uuid4

import asyncpg
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError
from playwright.async_api import expect

from support.basics import eventually, new_id, ok, refusal
from support.books import Books, code, transfer
from support.console import sign_in
from support.local_stack import local_stack
from support.telemetry import collecting, metric
from support.traffic import insist

CALLER = "b7ad6b7169203331"


@pytest.fixture(scope="module")
def collector():
    with collecting() as collector:
        yield collector


@pytest.fixture(scope="module")
def running(tmp_path_factory, collector):
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "200"}
    with local_stack(tmp_path_factory.mktemp("running"), **variables) as stack:
        yield stack.up()


@contextmanager
def paused(running, name):
    (process := running.live(name)).suspend()
    try:
        yield
    finally:
        process.resume()


@pytest.fixture
async def books(running):
    books = Books(running.client("ledger"))
    await books.open("float", "mina", "omar")
    await books.fund("mina", "100")
    return books


def paths(collector, trace):
    """The services from the caller to each span. A missing parent is a question mark."""
    spans = {s.span_id.hex(): (of, s) for of, s in collector.spans if s.trace_id.hex() == trace}

    def path(id):
        if id not in spans:
            return "caller" if id == CALLER else "?"
        resource, span = spans[id]
        service = resource["service.name"].removeprefix("counterfoil-")
        return f"{path(span.parent_span_id.hex())} > {service}"

    return set(map(path, spans))


async def test_payments_that_share_batches_each_keep_one_unbroken_trace(running, books, collector):
    payments, traces = running.client("payments"), {new_id(): uuid4().hex for _ in range(8)}

    async def pay(id, trace):
        body = {"id": id, "source": code("mina"), "destination": code("omar"), "amount": "1"}
        headers = {"traceparent": f"00-{trace}-{CALLER}-01"}
        ok(await payments.post("/v1/payments", json=body, headers=headers))

    with paused(running, "outbox-relay"):  # so that it finds them all in one round
        await asyncio.gather(*(pay(*each) for each in traces.items()))
    whole = {
        "caller > payments > outbox-relay",
        "caller > payments > ledger > outbox-relay",
        "caller > payments > ledger > readmodel",
        "caller > payments > ledger > payments > outbox-relay",
        "caller > payments > ledger > payments > readmodel",
    }

    def is_whole(trace):
        found = paths(collector, trace)
        return found >= whole and all(path.startswith("caller") for path in found)

    await eventually(lambda: all(map(is_whole, traces.values())))
    # A consumer takes one batch at a time, so spans that overlap were of the same batch.
    ours = [span for _, span in collector.spans if span.trace_id.hex() in traces.values()]
    in_ledger = [span for span in ours if span.name == "process counterfoil.ledger"]
    first_end = min(span.end_time_unix_nano for span in in_ledger)
    assert len({s.trace_id for s in in_ledger if s.start_time_unix_nano < first_end}) == len(traces)

    carried, kafka = {}, running.status["kafka"]
    async with AIOKafkaConsumer("ledger.events", **kafka, auto_offset_reset="earliest") as consumer:
        while not carried.keys() >= traces.keys():
            record = await consumer.getone()
            trace = dict(record.headers)["traceparent"].decode().split("-")[1]
            carried[json.loads(record.value).get("operation_id")] = trace
    assert carried.items() >= traces.items()


async def test_spans_hold_nothing_that_a_caller_sent(running, collector):
    customers, trace = running.client("customers"), uuid4().hex
    customers.headers["traceparent"] = f"00-{trace}-{CALLER}-01"
    ok(await customers.post("/v1/customers", json={"id": new_id(), "name": "Quillfeather"}))
    for path in (
        "/v1/customers?name=Quillfeather",
        "/v1/customers/Quillfeather",
        "/v1/Quillfeather",
    ):
        await customers.get(path)

    def served():
        return [s for _, s in collector.spans if s.trace_id.hex() == trace and s.attributes]

    await eventually(lambda: len(served()) == 4)
    await eventually(lambda: "caller > customers > readmodel" in paths(collector, trace))
    assert not any(b"Quillfeather" in body for _, _, body in collector.requests)


async def test_the_system_page_and_the_gauges_name_what_is_stuck(running, books, page):
    readmodel, relay = running.client("readmodel"), running.client("readmodel")
    relay.base_url = f"http://127.0.0.1:{running.port + 4}"
    await sign_in(page, running, "/system")
    summary = page.get_by_role("region", name="Summary")
    await expect(summary).to_contain_text("Everything is working")

    async def lag_is(records, asking):
        group = "counterfoil.customers"
        return await metric(asking, "consumer_lag_records", group=group) == records

    await eventually(lambda: lag_is(0, relay))
    with paused(running, "customers"):
        for _ in range(3):
            await books.fund("mina", "1")
        await eventually(lambda: lag_is(3, relay))
        with paused(running, "outbox-relay"):
            await books.fund("mina", "1")
            await eventually(lambda: lag_is(3, readmodel))
            await page.reload()
            await expect(summary).to_contain_text("The relay does not answer")
            await expect(summary).to_contain_text("The customers service does not answer")
            await expect(page.get_by_role("row", name="Customers 3", exact=True)).to_be_visible()
            ledger = page.get_by_role("row", name="Ledger Up")
            await expect(ledger.get_by_role("cell").nth(1)).to_have_text("1")
    await expect(summary).to_contain_text("Everything is working")


async def test_another_team_posts_through_its_own_topic_past_garbage(running, books):
    kafka, topic = running.status["kafka"], "ledger.commands.cards"
    admin = AIOKafkaAdminClient(**kafka)
    await admin.start()
    await admin.create_topics([NewTopic(topic, 1, 1)])
    await admin.close()
    command = transfer("mina", "omar", "2.50")
    headers = [("ce_type", b"counterfoil.ledger.post_transfer.v1")]
    async with AIOKafkaProducer(**kafka) as producer:
        for spoilt in (topic, "ledger.events"):
            await producer.send_and_wait(spoilt, b"\xff\x00\x1b[2J")
        await producer.send_and_wait(topic, json.dumps(command).encode(), headers=headers)
    async with AIOKafkaConsumer("ledger.events", **kafka, auto_offset_reset="earliest") as consumer:
        async for record in consumer:
            if dict(record.headers).get("ce_id") == command["id"].encode():
                break
    assert json.loads(record.value) == ok(await books.http.get(f"/v1/journals/{command['id']}"))
    assert (record.key, json.loads(record.value)["owner"]) == (b"main", "cards")

    def parked():
        letters = json.loads(running.run("dead-letters", "list", "--json").stdout)
        return Counter(letter["service"] for letter in letters)

    await eventually(
        lambda: parked() == {"ledger": 1, "payments": 1, "customers": 1, "readmodel": 1}
    )
    assert "\x1b" not in running.run("dead-letters", "list").stdout
    replayed = running.run("dead-letters", "replay", "--all")
    assert (replayed.returncode, replayed.stderr) == (1, "4 of 4 are still parked.\n")
    assert running.run("dead-letters", "discard", "--all").returncode == 0
    assert not parked()


async def test_kafka_and_postgresql_want_their_passwords(running):
    with pytest.raises(KafkaError):
        async with AIOKafkaProducer(**running.status["kafka"] | {"sasl_plain_password": "wrong"}):
            pass
    with pytest.raises(asyncpg.InvalidPasswordError):
        await asyncpg.connect(running.status["databases"]["ledger"], password="wrong")


async def test_a_token_has_only_the_scopes_named(running, books):
    token = running.run("token", "--scope", "ledger:read").stdout.strip()
    books.http.headers["Authorization"] = f"Bearer {token}"
    assert (await books.account("mina"))["version"] > 0
    assert refusal(await books.transfer("mina", "omar", "1")) == (403, "forbidden")


async def test_verify_fails_on_a_damaged_read_model_until_it_is_rebuilt(running, books):
    running.verify()
    connection = await asyncpg.connect(running.status["databases"]["readmodel"])
    await connection.execute("UPDATE readmodel.balance SET posted = 1 WHERE code LIKE '%mina%'")
    await connection.close()
    audit = running.run("verify", "--wait", "0")
    assert audit.returncode == 1 and code("mina") in audit.stdout
    assert running.run("rebuild", "readmodel").returncode == 0
    assert running.run("rebuild", "positions").stdout == "Positions that were wrong: 0.\n"
    running.verify()


async def test_a_paused_relay_reads_as_late_and_then_catches_up(running, books):
    readmodel = running.client("readmodel")

    async def lag_is(within):
        return ok(await readmodel.get("/v1/book"))["lag_ms"] in within

    with paused(running, "outbox-relay"):
        entry = (await books.fund("mina", "1"))["entries"][1]
        await eventually(lambda: lag_is(range(2000, 10**9)))
        assert ok(await readmodel.get(f"/v1/balances/{code('mina')}"))["version"] < entry["version"]
    await eventually(lambda: lag_is(range(1000)))
    assert ok(await readmodel.get(f"/v1/balances/{code('mina')}"))["posted"] == entry["balance"]


def test_logs_are_json_lines(running):
    for service in running.status["urls"]:
        lines = (running.data / "logs" / f"{service}.log").read_text().splitlines()
        assert {json.loads(line)["service"] for line in lines} == {service}


async def test_opposite_transfers_through_two_processes_are_all_answered(running, books):
    """The second ledger is started as a deployment would start it."""
    kafka, port = running.status["kafka"], running.port + 15
    variables = {
        "COUNTERFOIL_PORT": str(port),
        "COUNTERFOIL_DATABASE_URL": running.status["databases"]["ledger"],
        "COUNTERFOIL_KAFKA_BOOTSTRAP_SERVERS": kafka["bootstrap_servers"],
        "COUNTERFOIL_KAFKA_USERNAME": kafka["sasl_plain_username"],
        "COUNTERFOIL_KAFKA_PASSWORD": kafka["sasl_plain_password"],
        "COUNTERFOIL_AUTH_ISSUER": "counterfoil-local",
        "COUNTERFOIL_AUTH_JWKS_FILE": str(running.data / "jwks.json"),
    }
    second = await asyncio.create_subprocess_exec(running.program, "serve", "ledger", env=variables)
    try:
        other = Books(running.client("ledger"))
        other.http.base_url = f"http://127.0.0.1:{port}"
        await insist(other.http, "GET", "/health/ready")
        await books.open("a", "b", floor=None)

        async def send(door, debit, credit, amount):
            return [(await door.transfer(debit, credit, amount)).status_code for _ in range(250)]

        ways = [(books, "a", "b", "2"), (other, "b", "a", "1")] * 4
        statuses = await asyncio.gather(*(send(*way) for way in ways))
    finally:
        second.terminate()
    assert await second.wait() == 0
    assert Counter(status for some in statuses for status in some) == {201: 2000}
    assert list(map(Decimal, await books.balances("a", "b"))) == [-1000, 1000]
    assert "deadlock" not in (running.data / "logs/postgres.log").read_text()


async def test_an_exported_head_can_be_checked_later(running, books, tmp_path):
    head = tmp_path / "head.json"
    head.write_text(running.run("seal").stdout)
    await books.fund("mina", "1")
    assert running.run("rebuild", "snapshots").returncode == 0
    assert running.run("verify", "--wait", "60", "--head", head).returncode == 0
    head.write_text(json.dumps(json.loads(head.read_text()) | {"hash": "00" * 32}))
    audit = running.run("verify", "--head", head)
    assert audit.returncode == 1 and "exported head" in audit.stdout
