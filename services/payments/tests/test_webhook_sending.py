"""Tries, retries and replays. Every endpoint is a loopback server that the test starts."""

import pytest

from counterfoil.payments.webhooks import deliveries, rules, sending
from support.basics import eventually, new_id, ok, refusal
from support.receiver import HANG, receiver
from support.webhooks import running, statuses


@pytest.fixture
async def hooks(database):
    async with running(database) as hooks:
        yield hooks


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


async def test_one_slow_answer_holds_up_no_other_delivery(database):
    with receiver(HANG) as team:
        async with running(database, timeout=60) as hooks:
            endpoint = await hooks.create(team.url)
            await hooks.emit(40)
            await hooks.settled(endpoint, "delivered", 39)
            (waiting,) = await hooks.log(endpoint, status="pending")
    assert (waiting["id"], waiting["attempts"]) == (team.heard[0].id, [])


async def test_a_long_header_or_a_broken_body_does_not_spoil_a_success_and_no_cookie_is_kept(hooks):
    wordy = (200, {"Set-Cookie": "a=b", "Content-Security-Policy": "x" * 20_000})
    broken = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\nno"
    with receiver(wordy, broken) as team:
        endpoint = await hooks.create(team.url)
        for count in (1, 2):
            await hooks.emit()
            log = await hooks.settled(endpoint, "delivered", count)
    assert [statuses(delivery) for delivery in log] == [[200], [200]]
    assert "cookie" not in team.heard[1].headers
