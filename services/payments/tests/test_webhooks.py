"""Endpoints, their secrets and their events. Each is a loopback server that the test starts."""

import asyncio

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from counterfoil.common.database import connected, open_pool
from counterfoil.payments.webhooks import deliveries, registry, sending
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books, code
from support.in_process import in_process
from support.receiver import receiver
from support.webhooks import ACCEPTED, COMPLETED, Hooks, emit, running


@pytest.fixture
async def hooks(database):
    async with running(database) as hooks:
        yield hooks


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
