"""Answers are lost on a real connection, after the real service has committed."""

import asyncio
import inspect
import pickle
import time
from email.utils import formatdate
from urllib.parse import urlsplit

import httpx
import pytest

from counterfoil.client import AsyncClient, Client, NewTransfer, Retries, errors, session, wire
from support.proxy import proxy_to

QUICK = Retries(attempts=3, first_pause=0.001)


@pytest.fixture
def proxy(running):
    with proxy_to(running.status["urls"]["ledger"]) as proxy:
        yield proxy


@pytest.fixture(
    params=[(Client, httpx.Client), (AsyncClient, httpx.AsyncClient)], ids=["sync", "async"]
)
async def behind(request, running, proxy):
    """Makes a client of either kind that goes through the proxy."""
    face, http = request.param
    made = []

    def make(token=running.token, retries=QUICK, **options):
        made.append(face(proxy.url, token, retries=retries, http=http(trust_env=False), **options))
        return made[-1]

    yield make
    for client in made:
        await done(client.close())


async def done(result):
    return await result if inspect.isawaitable(result) else result


async def test_a_write_whose_answer_is_lost_after_the_commit_acts_once(
    client, accounts, proxy, behind
):
    proxy.plan = ["cut", "truncate"]
    journal = await done(behind().journals.transfer(accounts.mina, accounts.omar, "30"))
    assert proxy.statuses == [201, 200, 200]
    assert len(set(proxy.bodies)) == 1
    assert [entry.journal for entry in client.accounts.entries(accounts.omar)] == [journal.id]
    assert client.accounts.get(accounts.mina).posted == "70.00"


async def test_a_timeout_and_a_gateways_error_are_outlasted(client, accounts, proxy, behind):
    proxy.plan = ["stall", "gateway"]
    patient = behind(timeout=0.5, retries=Retries(first_pause=0.001))
    await done(patient.journals.transfer(accounts.mina, accounts.omar, "30"))
    assert len(proxy.bodies) >= 3 and len(set(proxy.bodies)) == 1
    assert client.accounts.get(accounts.omar).posted == "30.00"


async def test_when_retries_run_out_the_id_resumes_the_write(client, accounts, proxy, behind):
    proxy.plan = ["cut"] * 3
    transfer = behind().journals.transfer
    with pytest.raises(errors.ConnectionFailed) as lost:
        await done(transfer(accounts.mina, accounts.omar, "30"))
    assert len(proxy.bodies) == 3
    # As a task queue would carry it to another process.
    error = pickle.loads(pickle.dumps(lost.value))
    assert error.id in str(error)
    assert (await done(transfer(accounts.mina, accounts.omar, "30", id=error.id))).id == error.id
    assert client.accounts.get(accounts.omar).posted == "30.00"


async def test_a_batch_is_resumed_by_sending_the_same_items(client, accounts, proxy, behind):
    proxy.plan = ["cut"] * 3
    items = [NewTransfer(accounts.mina, accounts.omar, amount) for amount in ("10", "10", "500")]
    with pytest.raises(errors.OutcomeUnknown) as lost:
        await done(behind().journals.transfer_many(iter(items)))
    results = await done(behind().journals.transfer_many(items))
    assert tuple(result.id for result in results) == lost.value.ids
    assert [result.code for result in results] == [None, None, "insufficient_funds"]
    assert client.accounts.get(accounts.omar).posted == "20.00"


async def test_retry_after_is_honoured_within_the_time_allowed(accounts, proxy, behind):
    proxy.plan = ["busy"]
    await done(behind().journals.transfer(accounts.mina, accounts.omar, "1"))
    assert proxy.times[1] - proxy.times[0] >= 1
    proxy.plan = ["busy"]
    with pytest.raises(errors.Overloaded) as busy:
        hurried = behind(retries=Retries(seconds=0.5))
        await done(hurried.journals.transfer(accounts.mina, accounts.omar, "1"))
    assert len(proxy.bodies) == 3 and busy.value.id.encode() in proxy.bodies[2]


async def test_a_refusal_is_not_retried(accounts, proxy, behind):
    with pytest.raises(errors.InsufficientFunds) as refused:
        await done(behind().journals.transfer(accounts.mina, accounts.omar, "100.01"))
    assert proxy.statuses == [refused.value.status] == [422]


@pytest.mark.parametrize("later_tokens", [["expired"], []])
async def test_losing_the_token_between_attempts_is_not_a_refusal(
    running, client, accounts, proxy, behind, later_tokens
):
    proxy.plan = ["cut"]
    tokens = [*later_tokens, running.token]
    with pytest.raises(errors.OutcomeUnknown) as unknown:
        await done(behind(tokens.pop).journals.transfer(accounts.mina, accounts.omar, "30"))
    assert client.outcomes.get(unknown.value.id).status == "posted"


async def test_a_download_that_is_cut_short_raises(accounts, proxy, behind):
    proxy.plan = ["gateway", "truncate"]
    chunks = behind().statements.download(accounts.mina, "csv")
    with pytest.raises(errors.ConnectionFailed, match="cut short"):
        [chunk async for chunk in chunks] if inspect.isasyncgen(chunks) else list(chunks)
    assert proxy.statuses == [200]


async def test_threads_share_a_client(client, accounts):
    send = client.journals.transfer
    await asyncio.gather(
        *(asyncio.to_thread(send, accounts.mina, accounts.omar, "1") for _ in range(20))
    )
    assert client.accounts.get(accounts.omar).posted == "20.00"


def test_pauses_grow_to_a_bound_and_follow_a_retry_after_date():
    retries = Retries(attempts=5000, first_pause=1, longest_pause=4)
    assert 0.5 <= retries.pause(1, 0, "nonsense") <= 1 <= retries.pause(2, 0, None) <= 2
    assert 2 <= retries.pause(4000, 0, None) <= 4
    assert 19 < retries.pause(1, 0, formatdate(time.time() + 30, usegmt=True)) <= 31
    assert retries.pause(1, 0, "3600") is None


async def test_a_file_whose_answer_is_lost_is_sent_again_whole_and_pays_once(
    running, client, accounts, proxy, behind, tmp_path, monkeypatch
):
    # So that this small file goes in pieces, as a large one does.
    monkeypatch.setattr(session, "PIECE", 1)
    monkeypatch.setattr(wire, "PIECE", 7)
    proxy.upstream, proxy.plan = urlsplit(running.status["urls"]["payments"]), ["cut"]
    path = tmp_path / "pay.csv"
    path.write_text(f"source,destination,amount\n{accounts.mina},{accounts.omar},30.00\n")
    assert (await done(behind().files.send(path))).counts.completed == 1
    assert (proxy.statuses, proxy.bodies) == ([201, 200], [path.read_bytes()] * 2)
    assert client.accounts.get(accounts.omar).posted == "30.00"


async def test_a_statement_in_pieces_is_sent_once_because_a_retry_would_send_only_its_end():
    sent = []

    async def drop(request):
        sent.append(await request.aread())
        raise httpx.ReadError("the connection was lost")

    async def pieces():
        yield b"date,amount\n"
        yield b"2025-03-01,1.00\n"

    http = httpx.AsyncClient(transport=httpx.MockTransport(drop))
    async with AsyncClient("http://127.0.0.1", "token", retries=QUICK, http=http) as client:
        with pytest.raises(errors.ConnectionFailed):
            await client.bank_statements.load(pieces())
    assert sent == [b"date,amount\n2025-03-01,1.00\n"]
