import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from types import SimpleNamespace

import httpx
import pytest

from counterfoil.client import AsyncClient, Client, ClientCredentials, Retries, credentials, errors
from counterfoil.common import auth
from support.basics import eventually
from support.in_process import in_process
from support.provider import SECRET, providing

LEDGER = "http://ledger.invalid"


@pytest.fixture
def provider():
    with providing() as provider:
        yield provider


@pytest.fixture
async def program(database, provider):
    async with in_process(database, "ledger", **provider.settings()) as services:

        def program(secret=SECRET):
            mounts = {LEDGER: httpx.ASGITransport(services.apis["ledger"])}
            http = httpx.AsyncClient(mounts=mounts, trust_env=False)
            own = ClientCredentials(provider.issuer, "program", secret)
            return AsyncClient(LEDGER, own, http=http, retries=Retries(attempts=2, first_pause=0))

        yield program


async def test_a_token_is_fetched_once_and_renewed_early(provider, program, monkeypatch):
    def move_clock(seconds):
        monkeypatch.setattr(
            credentials, "time", SimpleNamespace(time=lambda: time.time() + seconds)
        )

    bank = program()
    await asyncio.gather(*(bank.days.get() for _ in range(10)))
    assert len(provider.grants) == 1
    move_clock(250)
    provider.answering.clear()
    renewing = asyncio.create_task(bank.days.get())
    await eventually(lambda: len(provider.grants) == 2)
    await bank.days.get()
    assert not renewing.done()
    provider.answering.set()
    await renewing
    provider.down = True
    move_clock(500)
    await bank.days.get()
    move_clock(600)
    with pytest.raises(errors.Unavailable, match=r"sign-in provider .* answered 503") as raised:
        await bank.periods.close(
            date(2020, 1, 31), id=(id := "0190a000-0000-7000-8000-000000000001")
        )
    assert (raised.value.id, len(provider.grants)) == (id, 2)


async def test_a_program_outlives_a_withdrawn_key(provider, program, monkeypatch):
    monkeypatch.setattr(auth, "_UNKNOWN_KEY_PAUSE", 0)
    bank = program()
    await bank.days.get()
    provider.rotate()
    await program().days.get()
    await bank.days.get()
    assert len(provider.grants) == 3


async def test_a_wrong_secret_is_named(program):
    with pytest.raises(errors.Unauthorized, match="refused: invalid_client"):
        await program("wrong").days.get()


def test_threads_share_one_token(provider):
    sent = []

    def service(request):
        sent.append(request.headers["authorization"])
        return httpx.Response(200, json={"items": [], "next": None})

    http = httpx.Client(mounts={LEDGER: httpx.MockTransport(service)}, trust_env=False)
    own = ClientCredentials(provider.issuer, "program", SECRET)
    with Client(LEDGER, own, http=http) as bank, ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: list(bank.proposals.search()), range(8)))
    assert sent == [f"Bearer {provider.issued[0]}"] * 8
    assert provider.grants == ["client_credentials"]


async def test_a_stream_is_not_sent_again_with_a_renewed_token(provider):
    sent = []

    async def service(request):
        sent.append(await request.aread())
        return httpx.Response(401, json={"code": "unauthorized", "detail": "unknown key"})

    async def pieces():
        yield b"date,amount\n"

    http = httpx.AsyncClient(mounts={LEDGER: httpx.MockTransport(service)}, trust_env=False)
    own = ClientCredentials(provider.issuer, "program", SECRET)
    async with AsyncClient(LEDGER, own, http=http) as bank:
        with pytest.raises(errors.Unauthorized):
            await bank.bank_statements.load(pieces())
    assert (sent, len(provider.grants)) == ([b"date,amount\n"], 2)
