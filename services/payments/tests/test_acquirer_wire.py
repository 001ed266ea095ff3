"""The rail alone, over HTTP, against servers that answer badly."""

import asyncio
import gzip
import json
import socket
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Router, request_response

from counterfoil.cli.sandbox.acquirer import Acquirer
from counterfoil.cli.sandbox.script import Script
from counterfoil.common.errors import Problem
from counterfoil.payments.rails.acquirer import rules
from counterfoil.payments.rails.acquirer.calling import AcquirerRail, connect
from counterfoil.payments.rails.acquirer.model import Options
from counterfoil.payments.rails.model import Instruction, Parties, Party
from counterfoil.payments.retry_after import seconds_to_wait
from support.basics import new_id
from support.listening import listening

KEY = new_id()
DECLINED = {"key": KEY, "status": "declined", "reason": "do_not_honor"}


def instruction(key=KEY, action="charge", amount="10.00", currency="EUR", original=None):
    parties = Parties(Party("Zoë Würth", "tok_1"), Party(None, "tok_2"))
    now = datetime.now(UTC)
    return Instruction(key, action, "PAY-1", "", amount, currency, parties, original, now, 1, "")


@asynccontextmanager
async def rail_at(url, api_key="secret", **more):
    options = Options(url=url, api_key=api_key, callback_secret="", **more)
    async with connect(options, direct=True) as clients:
        yield AcquirerRail(options, clients)


@asynccontextmanager
async def facing(handler, **options):
    async with listening(request_response(handler)) as url, rail_at(url, **options) as rail:
        yield rail


def always(response):
    async def handler(request: Request):
        return response

    return handler


async def endless():
    while True:
        yield b" " * 4096
        await asyncio.sleep(0)


async def trickling():
    while True:
        yield b" "
        await asyncio.sleep(0.01)


async def test_nothing_but_an_operation_with_our_key_is_an_outcome():
    squeezed = gzip.compress(b" " * 10_000_000 + json.dumps(DECLINED).encode())
    answers = [
        *(JSONResponse(DECLINED, status) for status in (400, 401, 403, 409, 422, 429, 500, 503)),
        *(Response(b"<html>no</html>", status) for status in (200, 402, 404, 502)),
        JSONResponse({"code": "not_found"}, 404),
        JSONResponse(DECLINED | {"key": new_id()}, 402),
        JSONResponse(DECLINED | {"status": "DECLINED?"}, 402),
        JSONResponse({"key": KEY, "status": "succeeded"}, 402),
        JSONResponse({"key": KEY, "status": "succeeded", "amount": 10.0}, 201),
        Response(b"\xff\x00", 200),
        Response(b"[" * 60_000, 200),
        Response(None, 204),
        Response(None, 307, {"Location": "/elsewhere"}),
        Response(squeezed, 402, {"Content-Encoding": "gzip"}),
    ]
    paths = set()

    async def handler(request):
        paths.add(request.url.path)
        return answers[0]

    async with facing(handler) as rail:
        while answers:
            for (report,) in (await rail.send([instruction()]), await rail.ask([instruction()])):
                assert report.verdict == "unknown", (answers[0].status_code, answers[0].body[:80])
                assert "\0" not in report.note.body
            answers.pop(0)
    assert paths == {"/v1/charges", f"/v1/operations/{KEY}"}


@pytest.mark.parametrize(
    ("body", "seconds", "said"), [(endless, 20, "over 65,536 bytes"), (trickling, 0.2, "in time")]
)
async def test_an_answer_that_never_ends_is_cut_off(body, seconds, said):
    async with facing(always(StreamingResponse(body())), timeout=seconds) as rail:
        (report,) = await rail.send([instruction()])
    assert report.verdict == "unknown" and said in report.note.summary


async def test_a_closed_port_is_unknown():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        async with rail_at(f"http://127.0.0.1:{ours.getsockname()[1]}") as rail:
            (report,) = await rail.send([instruction()])
    assert report.verdict == "unknown" and "could not be reached" in report.note.summary


@pytest.mark.parametrize("reason", ["Zoë Würth has no funds", "DE89370400440532013000", ""])
async def test_a_reason_that_is_not_a_code_stays_out_of_events(reason):
    async with facing(always(JSONResponse(DECLINED | {"reason": reason}, 402))) as rail:
        (report,) = await rail.send([instruction()])
    assert (report.verdict, report.reason) == ("rejected", None)
    assert report.note.summary == "Sent: the acquirer answered 402, declined"


async def test_calls_are_bounded_and_each_carries_its_key():
    active, most, keys = 0, 0, []

    async def handler(request):
        nonlocal active, most
        active += 1
        most = max(most, active)
        keys.append(request.headers["idempotency-key"])
        await asyncio.sleep(0.05)
        active -= 1
        return JSONResponse({"key": request.headers["idempotency-key"], "status": "pending"}, 202)

    batch = [instruction(new_id()) for _ in range(9)]
    async with facing(handler, concurrency=3) as rail:
        sent, asked = await asyncio.gather(rail.send(batch), rail.ask(batch))
    assert [(r.key, r.verdict) for r in [*sent, *asked]] == [
        (i.key, "in_progress") for i in batch
    ] * 2
    assert (most, sorted(keys)) == (3, sorted(i.key for i in batch * 2))


async def test_other_calls_wait_when_the_acquirer_asks_for_it():
    calls = []

    async def handler(request):
        calls.append(request)
        return Response(None, 429, {"Retry-After": "120"})

    async with facing(handler, concurrency=1) as rail:
        reports = await rail.send([instruction(new_id()) for _ in range(4)])
    assert len(calls) == 1
    assert all(r.verdict == "unknown" and 40 < r.retry_after <= 120 for r in reports)


@pytest.mark.parametrize(
    ("header", "date", "seconds"),
    [
        ("7", None, 7),
        ("1.5", None, 1.5),
        ("Thu, 01 Jan 1970 00:20:00 GMT", None, 200),
        ("Thursday, 01-Jan-70 00:20:00 GMT", None, 200),
        ("Thu Jan  1 00:20:00 1970", None, 200),
        ("Sun, 06 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:07 GMT", 30),
        ("Thu, 01 Jan 1970 00:00:01 GMT", None, 0),
        ("9" * 5000, None, 86_400),
        ("Tue, 01 Jan 99999999999 00:02:00 GMT", None, 0),
        ("9" * 400 + " Jan 2030 00:00:00 GMT", None, 0),
        *((junk, None, 0) for junk in (None, " ", "-5", "nan", "²", "soon")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_retry_after_is_read_as_seconds_or_a_date(header, date, seconds):
    headers = {name: text for name, text in {"retry-after": header, "date": date}.items() if text}
    assert seconds_to_wait(headers, now=1000) == seconds


def test_a_card_number_is_refused_in_place_of_a_token():
    for number in ("4242424242424242", "4242 4242 4242 4242", "3782-822463-10005"):
        with pytest.raises(Problem, match="looks like a card number"):
            rules.check("charge", Parties(payer=Party(account=number)))
    for token in ("tok_4242424242424242", "4242424242424241", "12345678"):
        rules.check("charge", Parties(payer=Party(account=token)))


@asynccontextmanager
async def simulated(acquirer):
    async with listening(Router(acquirer.routes)) as url, rail_at(url, acquirer.api_key) as rail:
        yield rail


async def test_the_simulator_takes_a_key_once_until_it_has_forgotten_it():
    acquirer = Acquirer(Script())
    async with simulated(acquirer) as rail:
        assert (await rail.ask([instruction()]))[0].verdict == "not_received"
        await rail.send([instruction(), instruction()])
        assert (await rail.send([instruction(amount="11.00")]))[0].verdict == "unknown"
        assert len(acquirer.record) == 1
        acquirer.key_lifetime = 0
        await rail.send([instruction()])
    assert [entry.change for entry in acquirer.record] == [10, 10]


async def test_the_simulator_remembers_through_a_kill(tmp_path):
    path, refund = tmp_path / "record", {"action": "refund", "amount": "6.00", "original": KEY}
    async with simulated(Acquirer(Script(), path)) as rail:
        await rail.send([instruction()])
        await rail.send([instruction(new_id(), **refund)])
    path.write_bytes(path.read_bytes() + b'{"key": "cut sh')
    async with simulated(Acquirer(Script(), path)) as rail:
        await rail.send([instruction()])
        (second,) = await rail.send([instruction(new_id(), **refund)])
    assert second.reason == "exceeds_charge"
    assert [entry.change for entry in Acquirer(Script(), path).record] == [10, -6, 0]
