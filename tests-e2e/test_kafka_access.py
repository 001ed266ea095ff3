"""TLS, logins and ACLs, on a broker that enforces them."""

import asyncio
import json
from contextlib import suppress

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAuthorizationFailedError

from counterfoil.cli.acls import Grant
from counterfoil.cli.provisioning import provision_acls
from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import Addresses, Folder
from counterfoil.client import errors
from counterfoil.client.events import AsyncSubscription, kafka_connection
from counterfoil.common.bus.kafka.connecting import admits
from counterfoil.common.bus.kafka.publishing import KafkaPublisher
from counterfoil.common.cancelling import within
from counterfoil.common.errors import Problem
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Record
from counterfoil.common.messages.ledger import ASSET_REGISTERED
from counterfoil.common.messages.payments import BY_STATUS
from counterfoil.common.settings import Settings
from support.brokers import ADMIN, Brokers
from support.certificates import Authority
from support.replicas import counterfoil

pytestmark = pytest.mark.long

EVERY_TOPIC = [*topics.relayed([]), topics.FROM_BANK, *map(topics.commands, ("cards", "shop"))]
EVENTS = set(map(topics.events, topics.OWNERS))


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    home = tmp_path_factory.mktemp("broker")
    folder = Folder(home / "data")
    with folder.claim(sandbox=True):
        broker = Brokers(Addresses(folder, ports.free_span()), Authority(home), 1)
        try:
            asyncio.run(broker.start())
            words = "provision --replicas 1 --acls --producer cards --producer shop --reader audit"
            for _ in range(2):
                done = asyncio.run(
                    counterfoil(
                        broker.by_password(ADMIN), *words.split(), "--bank-bridge", "bridge"
                    )
                )
                assert done.returncode == 0, done.stderr
            yield broker
        finally:
            broker.stop()


async def writable(login):
    async def may_write(topic):
        async with AIOKafkaProducer(**login, acks="all") as producer:
            with suppress(TopicAuthorizationFailedError):
                return await producer.send_and_wait(topic, b"{}", partition=0)
        return None

    return {topic for topic in EVERY_TOPIC if await may_write(topic)}


async def readable(login):
    async def may_read(topic):
        async with AIOKafkaConsumer(**login) as consumer:
            if topic not in await consumer.topics():
                return False
            consumer.assign([place := TopicPartition(topic, 0)])
            consumer.seek(place, 0)
            with suppress(TopicAuthorizationFailedError):
                return await within(consumer.getone(), 30)
        return None

    return {topic for topic in EVERY_TOPIC if await may_read(topic)}


@pytest.mark.parametrize(
    ("user", "writes", "reads"),
    [
        (ADMIN, set(EVERY_TOPIC), set(EVERY_TOPIC)),
        ("cards", {"ledger.commands.cards"}, {"ledger.events"}),
        ("audit", set(), EVENTS),
        ("bridge", {"bank.inbound"}, {"bank.outbound"}),
        (
            "counterfoil-payments",
            set(),
            {*EVENTS, "bank.inbound", "payments.recovery", topics.HOLDER_REPLIES},
        ),
        ("counterfoil-outbox-relay", set(topics.relayed([])), set()),
    ],
)
async def test_each_user_writes_and_reads_only_its_own(broker, user, writes, reads):
    async with AIOKafkaProducer(**broker.connection(ADMIN)) as producer:
        for topic in EVERY_TOPIC:
            await producer.send_and_wait(topic, b"{}", partition=0)
    login = Settings(**broker.by_password(user, "PLAIN")).kafka()
    assert await writable(login) == writes
    assert await readable(login) == reads


async def test_a_producer_has_its_own_groups_and_cannot_widen_its_access(broker):
    cards = broker.connection("cards")
    async with AIOKafkaProducer(**cards, enable_idempotence=True) as producer:
        await producer.send_and_wait(topics.commands("cards"), b"{}")

    async def first(group, type=ASSET_REGISTERED):
        async with AsyncSubscription(cards, group, [type], on_unreadable=print) as events:
            event = await within(anext(events), 60)
            await events.commit()
            return event.id

    relay = KafkaPublisher(broker.connection("counterfoil-outbox-relay"))
    headers = {"ce_type": ASSET_REGISTERED.name, "ce_id": "one", "ce_time": "2027-01-01T00:00:00Z"}
    body = json.dumps(
        {"code": "XAU", "decimals": 6, "actor": None, "region": "main", "epoch": 1}
    ).encode()
    labels = [(name, value.encode()) for name, value in headers.items()]
    await relay.publish([Record(topics.events("ledger"), b"main", body, labels)])
    await relay.close()
    assert [await first("cards"), await first("cards_receipts")] == ["one", "one"]
    for group in (*(each.group for each in topics.WITH_EFFECTS), "shop", "cards-eu"):
        with pytest.raises(errors.Forbidden):
            await first(group)
    with pytest.raises(errors.Forbidden):
        await first("cards", BY_STATUS["completed"])

    with pytest.raises(Exception, match="ClusterAuthorizationFailed"):
        await provision_acls(cards, [Grant("cards", "write", "topic", "ledger.events")])
    admin = AIOKafkaAdminClient(**cards)
    await admin.start()
    made = await admin.create_topics([NewTopic(topics.commands("other"), 1, 1)])
    await admin.close()
    assert made.topic_errors[0][1] == TopicAuthorizationFailedError.errno


async def test_a_refusal_names_its_cause(broker, tmp_path):
    right, stranger = broker.by_password("cards"), Authority(tmp_path, "stranger")
    servers, certified = right["kafka_bootstrap_servers"], broker.by_certificate("cards")
    for settings in (right, broker.by_password("cards", "PLAIN"), certified):
        assert await admits(Settings(**settings).kafka())
    wrong = {
        "refused the SCRAM-SHA-512 password of cards": {"kafka_password": "wrong"},
        "refused the PLAIN": {"kafka_password": "wrong", "kafka_sasl_mechanism": "PLAIN"},
        "does not offer the SASL mechanism": {"kafka_sasl_mechanism": "SCRAM-SHA-256"},
        "is not trusted: .*certificate": {"kafka_ca_file": stranger.file},
        "not trusted: ": {"kafka_ca_file": None, "kafka_tls": True},
        "Hostname mismatch": {"kafka_bootstrap_servers": servers.replace("127.0.0.1", "localhost")},
    }
    for message, change in wrong.items():
        with pytest.raises(Problem, match=message):
            await admits(Settings(**right | change).kafka())

    cert_file, key_file = stranger.issue("cards")
    ca_file, mutual = broker.authority.file, certified["kafka_bootstrap_servers"]
    for message, login in {
        "listener is not PLAINTEXT": kafka_connection(servers),
        "listener is not SSL": kafka_connection(servers, ca_file=ca_file),
        "client certificate": kafka_connection(
            mutual, ca_file=ca_file, cert_file=cert_file, key_file=key_file
        ),
    }.items():
        with pytest.raises(errors.ConnectionFailed, match=message):
            async with AsyncSubscription(login, "cards", [ASSET_REGISTERED]):
                pass

    for words in (["serve", "outbox-relay"], ["provision", "--acls"]):
        done = await counterfoil(right | {"kafka_password": "wrong"}, *words)
        (line,) = done.stderr.splitlines()
        assert (done.returncode, "refused the SCRAM-SHA-512 password" in line) == (1, True)
