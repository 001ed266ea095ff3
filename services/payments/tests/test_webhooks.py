"""Every endpoint here is a loopback server that the test starts."""

import asyncio
import ipaddress
import socket
import ssl
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from standardwebhooks import Webhook, WebhookVerificationError

from counterfoil.common.bus import outbox
from counterfoil.common.database import connected, open_pool
from counterfoil.common.errors import Problem
from counterfoil.payments.webhooks import deliveries, posting, registry, rules, sending, targets
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books, code
from support.in_process import in_process
from support.receiver import HANG, receiver

ACCEPTED = "counterfoil.payments.payment_accepted.v1"
COMPLETED = "counterfoil.payments.payment_completed.v1"


class Hooks:
    def __init__(self, services):
        self.services, self.http, self.database = services, services.payments, services.database

    async def create(self, url, **more):
        return ok(await self.http.post("/v1/webhooks", json={"id": new_id(), "url": url, **more}))

    async def do(self, endpoint, verb, **body):
        return ok(await self.http.post(f"/v1/webhooks/{endpoint['id']}/{verb}", json=body))

    async def log(self, endpoint, **query):
        return await every_item(self.http, f"/v1/webhooks/{endpoint['id']}/deliveries", **query)

    async def settled(self, endpoint, status, count=1):
        async def check():
            log = await self.log(endpoint, status=status)
            return log if len(log) == count else None

        return await eventually(check, 20)

    async def emit(self, count=1):
        async with connected(self.database.dsn("payments"), "payments") as connection:
            return await emit(connection, count)


async def emit(connection, count=1):
    """Write events as the saga does, and give their ids."""
    events = [(new_id(), COMPLETED, new_id(), "", b"{}") for _ in range(count)]
    await outbox.write(connection, "payments.events", events)
    return [event[0] for event in events]


@asynccontextmanager
async def running(database, *others, sandbox=True, **options):
    rails = {"webhooks": {"pauses": [0.05, 0.05]} | options}
    async with in_process(database, "payments", *others, sandbox=sandbox, rails=rails) as services:
        yield Hooks(services)


@pytest.fixture
async def hooks(database):
    async with running(database) as hooks:
        yield hooks


def statuses(delivery):
    return [attempt["status"] for attempt in delivery["attempts"]]


async def test_a_payment_reaches_each_endpoint_that_wants_it_signed(database):
    async with running(database, "ledger", "outbox-relay") as hooks:
        books = Books(hooks.services.ledger)
        await books.open("float", "mina", "omar")
        await books.fund("mina", "10")

        async def pay():
            body = {"source": code("mina"), "destination": code("omar"), "amount": "1.00"}
            body |= {"id": new_id(), "metadata": {"note": "Zoë\n✓"}}
            headers = {"Prefer": "wait=30"}
            return ok(await hooks.http.post("/v1/payments", json=body, headers=headers))

        await pay()
        with receiver() as all, receiver() as some:
            everything = await hooks.create(all.url + "?team=a%20b")
            filtered = await hooks.create(some.url, types=[COMPLETED])
            paid = await pay()
            log = await hooks.settled(everything, "delivered", 2)
            await hooks.settled(filtered, "delivered")
        (heard,) = some.heard
        event = Webhook(filtered["secret"]).verify(heard.body, heard.headers)
        assert (event["type"], event["data"]) == (COMPLETED, paid)
        with pytest.raises(WebhookVerificationError):
            Webhook(everything["secret"]).verify(heard.body, heard.headers)
        assert [entry["type"] for entry in log] == [COMPLETED, ACCEPTED]
        assert {(h.id, h.body.decode(), h.path) for h in all.heard} == {
            (entry["id"], entry["body"], "/hook?team=a%20b") for entry in log
        }
        assert await hooks.log(everything, subject=paid["id"], limit=1) == log
        assert await hooks.log(everything, subject=new_id()) == []


async def test_nothing_is_kept_while_no_endpoint_is_enabled(database):
    async with in_process(database, "payments", sandbox=True, parts=["core"]) as services:
        hooks = Hooks(services)
        with receiver() as team:
            await hooks.emit()
            await hooks.do(endpoint := await hooks.create(team.url), "disable")
            await hooks.emit()
            assert await database.sql("payments", "SELECT FROM webhook_backlog") == []
            await hooks.do(endpoint, "enable")
            kept = await hooks.emit()
            assert len(await database.sql("payments", "SELECT FROM webhook_backlog")) == 1
            async with running(database):
                await hooks.settled(endpoint, "delivered")
            assert [heard.event["id"] for heard in team.heard] == kept


async def test_creation_is_not_acknowledged_before_an_event_that_it_would_miss(hooks):
    async def is_waiting():
        query = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        return len(await hooks.database.sql("payments", query))

    with receiver() as team:
        async with connected(hooks.database.dsn("payments"), "payments") as connection:
            async with connection.transaction():
                await emit(connection)
                creating = asyncio.create_task(hooks.create(team.url))
                await eventually(is_waiting, 10)
                # This one began before the endpoint existed, and commits after it.
                later = asyncio.create_task(hooks.emit())
                await eventually(lambda: _is(is_waiting, 2), 10)
                assert not creating.done()
            await hooks.settled(await creating, "delivered")
        assert [heard.event["id"] for heard in team.heard] == await later


async def _is(count, expected):
    return await count() == expected


async def test_the_secret_goes_only_to_its_request_and_a_retry_of_it(hooks):
    with receiver() as team:
        body = {"id": new_id(), "url": team.url}
        first, again = [await hooks.http.post("/v1/webhooks", json=body) for _ in range(2)]
        assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
        assert first.json()["secret"].startswith("whsec_")
        hidden = first.json() | {"secret": None}
        assert ok(await hooks.http.get(f"/v1/webhooks/{body['id']}")) == hidden
        assert await every_item(hooks.http, "/v1/webhooks") == [hidden]
        other = {"Authorization": f"Bearer {hooks.database.token(subject='another')}"}
        assert ok(await hooks.http.post("/v1/webhooks", json=body, headers=other)) == hidden
        await hooks.database.sql(
            "payments", "UPDATE webhook_secret SET created_at = now() - interval '6 minutes'"
        )
        assert ok(await hooks.http.post("/v1/webhooks", json=body)) == hidden
        changed = await hooks.http.post("/v1/webhooks", json=body | {"types": [COMPLETED]})
        assert refusal(changed) == (409, "id_conflict")


async def test_after_a_rotation_the_old_secret_signs_only_for_the_overlap(hooks):
    def accepted_by(*holders):
        heard = team.heard[-1]
        for holder in holders:
            try:
                yield bool(Webhook(holder["secret"]).verify(heard.body, heard.headers))
            except WebhookVerificationError:
                yield False

    with receiver() as team:
        first = await hooks.create(team.url)
        second = await hooks.do(first, "rotate", id=(id := new_id()))
        assert await hooks.do(first, "rotate", id=id) == second
        await hooks.emit()
        await hooks.settled(first, "delivered")
        assert list(accepted_by(first, second)) == [True, True]
        third = await hooks.do(first, "rotate", id=new_id(), overlap_seconds=0)
        await hooks.emit()
        await hooks.settled(first, "delivered", 2)
        assert list(accepted_by(first, second, third)) == [False, False, True]


async def test_retries_keep_the_id_and_end_and_a_replay_begins_them_again(hooks):
    with receiver(usual=500) as team:
        endpoint = await hooks.create(team.url)
        await hooks.emit(3)
        newest, *_ = failed = await hooks.settled(endpoint, "failed", 3)
        assert [statuses(delivery) for delivery in failed] == [[500] * 3] * 3
        team.usual, team.answers = 204, [500]
        assert await hooks.do(endpoint, "replay", deliveries=[newest["id"]]) == {"replayed": 1}
        (delivered,) = await hooks.settled(endpoint, "delivered")
        assert statuses(delivered) == [500, 500, 500, 500, 204]
        assert {h.body.decode() for h in team.heard if h.id == newest["id"]} == {newest["body"]}
        one = f"/v1/webhooks/{endpoint['id']}/deliveries/{newest['id']}"
        assert ok(await hooks.http.get(one)) == delivered

        body = {"deliveries": [failed[1]["id"], new_id()]}
        response = await hooks.http.post(f"/v1/webhooks/{endpoint['id']}/replay", json=body)
        assert refusal(response) == (404, "not_found")
        assert await hooks.do(endpoint, "replay", since="2999-01-01T00:00:00Z") == {"replayed": 0}
        assert await hooks.do(endpoint, "replay") == {"replayed": 2}
        await hooks.settled(endpoint, "delivered", 3)
        assert len(team.heard) == 9 + 2 + 2


async def test_a_bulk_replay_goes_in_steps_and_takes_each_delivery_once(hooks, monkeypatch):
    monkeypatch.setattr(deliveries, "_STEP", 7)
    with receiver() as team:
        endpoint = await hooks.create(team.url)
        await hooks.emit(30)
        await hooks.settled(endpoint, "delivered", 30)
        assert await hooks.do(endpoint, "replay") == {"replayed": 0}
        assert await hooks.do(endpoint, "replay", status="delivered") == {"replayed": 30}
        log = await hooks.settled(endpoint, "delivered", 30)
    assert [statuses(delivery) for delivery in log] == [[200, 200]] * 30
    assert team.connections < len(team.heard)


async def test_retry_after_is_honoured_for_the_whole_endpoint(hooks):
    with receiver((429, {"Retry-After": "1"})) as team:
        endpoint = await hooks.create(team.url)
        await hooks.emit()

        async def is_resting():
            return ok(await hooks.http.get(f"/v1/webhooks/{endpoint['id']}"))["resting_until"]

        await eventually(is_resting, 10)
        await hooks.emit()
        await hooks.settled(endpoint, "delivered", 2)
    first, *later = team.heard
    assert [heard.at - first.at >= 1 for heard in later] == [True, True]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Tue, 01 Jan 2030 00:02:00 GMT", 120),
        ("Mon, 01 Jan 2001 00:00:00 GMT", 0),
        ("9" * 5000, 86_400),
        ("Tue, 01 Jan 99999999999 00:02:00 GMT", 0),
        *[(nonsense, 0) for nonsense in ("", " ", "-5", "nan", "²", "soon")],
    ],
    ids=lambda value: str(value)[:20],
)
def test_retry_after_is_seconds_or_a_date_and_at_most_a_day(header, seconds):
    assert rules.seconds_in(header, datetime(2030, 1, 1, tzinfo=UTC)) == seconds


async def test_gone_disables_the_endpoint_and_what_was_pending_waits(hooks):
    with receiver(410) as team:
        endpoint = await hooks.create(team.url)
        await hooks.emit()

        async def disabled_by():
            it = ok(await hooks.http.get(f"/v1/webhooks/{endpoint['id']}"))
            return it["status"] == "disabled" and it["changed_by"]

        assert await eventually(disabled_by, 10) == "410 Gone"
        assert (await hooks.do(endpoint, "enable"))["changed_by"] == "tester"
        (delivered,) = await hooks.settled(endpoint, "delivered")
        assert statuses(delivered) == [410, 200]


async def test_a_hanging_endpoint_holds_up_no_other(hooks):
    with receiver(usual=HANG) as slow, receiver() as quick:
        stuck, lively = await hooks.create(slow.url), await hooks.create(quick.url)
        await hooks.emit(50)
        await eventually(lambda: len(slow.heard) == rules.AT_ONCE, 10)
        await hooks.emit(50)
        await hooks.settled(lively, "delivered", 100)
        assert len(slow.heard) == rules.AT_ONCE
        assert not any(delivery["attempts"] for delivery in await hooks.log(stuck))


async def test_an_endpoint_that_is_down_is_rested_and_a_replay_wakes_it(database):
    with receiver(usual=500) as team:
        async with running(database, pauses=[600]) as hooks:
            endpoint = await hooks.create(team.url)
            await hooks.emit(40)

            async def is_resting():
                return ok(await hooks.http.get(f"/v1/webhooks/{endpoint['id']}"))["resting_until"]

            await eventually(is_resting, 10)
            team.usual = 200
            assert await hooks.do(endpoint, "replay") == {"replayed": 40}
            await hooks.settled(endpoint, "delivered", 40)
    assert len(team.heard) == rules.AT_ONCE + 40


async def test_odd_answers_are_logged_without_their_content_and_no_redirect_is_followed(
    database, monkeypatch
):
    endless = b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * 200_000
    with receiver() as elsewhere:
        answers = [
            HANG,
            b"220 private.banner\x00 ready\r\n\r\n",
            (307, {"Location": elsewhere.url}),
        ]
        for name in ("HTTP_PROXY", "ALL_PROXY", "http_proxy"):
            monkeypatch.setenv(name, elsewhere.url)
        with receiver(*answers, endless) as team:
            async with running(database, timeout=1, pauses=[0.05] * 3) as hooks:
                endpoint = await hooks.create(team.url)
                await hooks.emit()
                (delivery,) = await hooks.settled(endpoint, "delivered")
    assert [(attempt["status"], attempt["error"]) for attempt in delivery["attempts"]] == [
        (None, "no answer in 1 s"),
        (None, "the answer was missing, or was not HTTP"),
        (307, None),
        (200, None),
    ]
    assert delivery["attempts"][-1]["duration_ms"] < 1000
    assert elsewhere.connections == 0


async def test_replicas_share_the_work_and_send_each_event_once(database):
    with receiver() as team:
        async with running(database) as one, running(database) as two:
            endpoint = await one.create(team.url)
            await two.do(endpoint, "enable")
            sent = [id for _ in range(10) for id in await one.emit(20)]
            await two.settled(endpoint, "delivered", 200)
    assert sorted(heard.event["id"] for heard in team.heard) == sorted(sent)


async def test_a_delivery_whose_sender_died_is_sent_again_under_its_id(database, monkeypatch):
    monkeypatch.setattr(sending, "_MARGIN", 0.2)
    with receiver(HANG) as team:
        async with running(database, timeout=1) as hooks:
            endpoint = await hooks.create(team.url)
            await hooks.emit()
            await eventually(lambda: team.heard, 10)
        async with running(database) as hooks:
            (delivery,) = await hooks.settled(endpoint, "delivered")
    assert [heard.id for heard in team.heard] == [delivery["id"]] * 2


async def test_the_log_is_forgotten_after_its_retention(hooks, monkeypatch):
    monkeypatch.setattr(deliveries, "_STEP", 2)
    with receiver() as team:
        endpoint = await hooks.create(team.url)
        await hooks.emit(6)
        kept, *_ = await hooks.settled(endpoint, "delivered", 6)
    await hooks.database.sql(
        "payments",
        """UPDATE webhook_delivery
        SET queued_at = now() - make_interval(days => CASE WHEN id = $1 THEN 29 ELSE 31 END)""",
        kept["id"],
    )
    async with open_pool(hooks.database.dsn("payments"), "payments") as pool:
        await sending.forget_old(pool, 30)
    assert await hooks.log(endpoint) == [kept]


async def test_only_so_many_endpoints_are_enabled(hooks, monkeypatch):
    monkeypatch.setattr(registry, "MOST_ENABLED", 1)
    with receiver() as team:
        first = await hooks.create(team.url)
        response = await hooks.http.post("/v1/webhooks", json={"id": new_id(), "url": team.url})
        assert refusal(response) == (422, "too_many_endpoints")
        await hooks.do(first, "disable")
        await hooks.create(team.url)
        response = await hooks.http.post(f"/v1/webhooks/{first['id']}/enable")
        assert refusal(response) == (422, "too_many_endpoints")
        body = {"id": new_id(), "url": team.url, "types": ["completed"]}
        assert COMPLETED in (await hooks.http.post("/v1/webhooks", json=body)).json()["detail"]


NOT_PUBLIC = """
    0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1
    192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    0x7f.1 2130706433 0177.0.0.1 127.1 １２７.0.0.1 [::] [::1] [::ffff:127.0.0.1] [::127.0.0.1]
    [64:ff9b::a00:1] [64:ff9b:1::1] [2001::1] [2001:db8::1] [2002:7f00:1::] [fc00::1]
    [fd00:ec2::254] [fe80::1] [fec0::1] [ff02::1]
"""  # noqa: RUF001


def test_only_public_addresses_pass_however_they_are_spelt():
    """Nothing is resolved or dialled here."""

    def is_public(host):
        return targets.is_public(ipaddress.ip_address(targets.parse(f"https://{host}/").host))

    assert list(filter(is_public, NOT_PUBLIC.split())) == []
    assert all(map(is_public, ["8.8.8.8", "172.32.0.1", "[2606:4700::1]", "[64:ff9b::808:808]"]))
    with pytest.raises(Problem, match="non-public"):
        targets.require_public("two.test", ["8.8.8.8", "10.0.0.1"])


def test_a_url_is_taken_apart_or_refused_with_its_fault():
    assert targets.parse("HTTPS://Bücher.test/é?a=1") == (
        ("https", "xn--bcher-kva.test", 443, "/%C3%A9?a=1", "xn--bcher-kva.test")
    )
    assert targets.parse("http://[::1]:81") == ("http", "::1", 81, "/", "[::1]:81")
    for url, fault in {
        "team.test/hook": "relative URL",
        "ftp://team.test/": "https://host/path",
        "https://team.test:0/": "https://host/path",
        "https://team.test:70000/": "port",
        "https://me:pw@team.test/": "password",
        "https://team.test/#part": "fragment",
        "https://team..test/": "63 characters",
    }.items():
        with pytest.raises(Problem, match=fault):
            targets.parse(url)


@pytest.fixture
def names(monkeypatch):
    """A resolver that knows only the `.test` names put here, and notes what it is asked."""
    known, real = {"asked": []}, socket.getaddrinfo

    def look_up(host, *arguments, **more):
        name = host.decode() if isinstance(host, bytes) else host
        if name != "127.0.0.1":
            known["asked"].append(name)
            if name not in known:
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real("127.0.0.1", *arguments, **more)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return known


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context for team.test, whose certificate the sender trusts."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=team.test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("team.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (file := tmp_path / "team.pem").write_bytes(
        certificate.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    posting._trust.cache_clear()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    yield context
    posting._trust.cache_clear()


async def test_outside_the_sandbox_loopback_is_refused_at_creation_and_at_each_connection(
    database, names, tls
):
    with receiver(tls=tls) as team, receiver() as plain:
        named = team.url.replace("127.0.0.1", "team.test")
        async with running(database) as sandbox:
            earlier = [await sandbox.create(url) for url in (team.url, plain.url)]
        async with running(database, sandbox=False) as hooks:
            # The name leads nowhere when it is checked, and to loopback afterwards.
            rebound = await hooks.create(named)
            names["team.test"] = "127.0.0.1"
            for url in (team.url, named, plain.url):
                response = await hooks.http.post("/v1/webhooks", json={"id": new_id(), "url": url})
                assert refusal(response) == (422, "target_not_allowed")
            await hooks.emit()
            for endpoint in (*earlier, rebound):
                (failed,) = await hooks.settled(endpoint, "failed")
                assert {a["error"].split(":")[0] for a in failed["attempts"]} == {
                    "target_not_allowed"
                }
    assert (team.connections, plain.connections) == (0, 0)


async def test_the_address_that_was_checked_is_dialled_and_tls_checks_the_name(hooks, names, tls):
    names["team.test"] = names["other.test"] = "127.0.0.1"
    with receiver(tls=tls) as team:
        right, wrong, missing = [
            await hooks.create(team.url.replace("127.0.0.1", name))
            for name in ("team.test", "other.test", "missing.test")
        ]
        await hooks.emit()
        await hooks.settled(right, "delivered")
        for endpoint, cause in ((wrong, "CERTIFICATE_VERIFY_FAILED"), (missing, "not resolve")):
            (failed,) = await hooks.settled(endpoint, "failed")
            assert cause in failed["attempts"][0]["error"]
    assert [heard.headers["host"] for heard in team.heard] == [f"team.test:{team.server_port}"]
    assert names["asked"].count("team.test") == 1
