"""PostgreSQL over TLS with a synchronous standby: what is acknowledged, and where we write."""

import asyncio

import asyncpg
import pytest

from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import DATABASE, Folder
from counterfoil.common.cancelling import within
from counterfoil.common.database import connect, connected, is_passing, open_pool, reading
from counterfoil.common.migrating import migrate
from counterfoil.common.postgres import commits
from counterfoil.common.postgres.dialling import Refused
from support.basics import eventually, ok
from support.books import Books, transfer
from support.certificates import Authority
from support.in_process import in_process
from support.servers import Database, Servers
from support.standby import pair_from


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("original"))
    with folder.claim(sandbox=True):
        servers = Servers(folder)
        try:
            servers.start_postgres()
        finally:
            servers.stop()
    return folder


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def pair(original, tmp_path_factory, authority):
    with pair_from(original, tmp_path_factory.mktemp("pair"), authority) as pair:
        asyncio.run(pair.start())
        yield pair


@pytest.fixture
async def doomed(original, tmp_path, authority):
    with pair_from(original, tmp_path, authority, first_port=ports.free_span()) as pair:
        await pair.start()
        yield pair


async def funded(services):
    books = Books(services.ledger)
    await books.open("float", "mina")
    await books.fund("mina", "10")
    return books


async def until_posted(http, body):
    async def attempt():
        response = await http.post("/v1/transfers", json=body)
        return response.status_code != 503 and ok(response)

    return await eventually(attempt)


@pytest.mark.parametrize(
    "old_primary",
    ["still_running", *(pytest.param(how, marks=pytest.mark.long) for how in ("killed", "frozen"))],
)
async def test_the_ledger_follows_a_promotion(doomed, old_primary):
    pair = doomed
    async with in_process(Database(pair.addresses, DATABASE), "ledger") as services:
        books = await funded(services)
        {"killed": pair.primary.kill, "frozen": pair.primary.freeze}.get(old_primary, int)()
        await pair.promote()
        await until_posted(services.ledger, transfer("float", "mina", "5"))
        assert await books.balances("mina") == ["15.00"]
    assert len(await pair.standby.sql("SELECT FROM ledger.journal", DATABASE)) == 2


async def test_a_commit_that_the_standby_lacks_is_never_shown(pair, monkeypatch):
    monkeypatch.setattr(commits, "STANDBY_SECONDS", 0.5)
    dsn, count = pair.only(pair.primary).dsn("ledger"), "SELECT count(*) FROM asset"
    async with open_pool(dsn, "ledger") as pool, pool.acquire() as other:
        first, second = await connect(dsn, "ledger"), await connect(dsn, "ledger")
        pair.standby.kill()
        add = "INSERT INTO asset (code, decimals) VALUES ($1, 2)"

        async def in_a_transaction():
            async with first.transaction():
                await first.execute(add, "AAA")

        writes = [asyncio.create_task(w) for w in (in_a_transaction(), second.execute(add, "BBB"))]

        async def both_wait():
            return await pair.commits_waiting() == 2

        await eventually(both_wait)
        for write in writes:
            write.cancel()
        await eventually(lambda: first.is_closed() and second.is_closed(), 10)
        assert await other.fetchval(count) == 0

    # A restart shows them to anyone who asks, so we do not ask.
    pair.primary.kill()
    await pair.primary.start()
    assert len(await pair.primary.sql("SELECT FROM ledger.asset", DATABASE)) == 2
    with pytest.raises(ConnectionError, match="standby does not confirm") as fault:
        await connect(dsn, "ledger", synchronous_commit="off")
    assert is_passing(fault.value)

    async def nothing_waits():
        return not await pair.commits_waiting()

    await eventually(nothing_waits)
    monkeypatch.undo()
    await pair.standby.start()
    await pair.until_in_step()
    async with connected(dsn, "ledger") as connection:
        assert await connection.fetchval(count) == 2


async def test_a_standby_is_read_but_never_led_on_and_commits_always_wait(pair):
    standby = pair.only(pair.standby)
    with pytest.raises(ConnectionError, match="is a standby"):
        await connect(standby.dsn("outbox-relay"), "ledger")
    async with reading(standby.dsn("ledger"), "ledger") as connection:
        assert await connection.fetchval("SELECT pg_is_in_recovery()")
    for given, used in {"off": "on", "local": "on", "remote_apply": "remote_apply"}.items():
        async with connected(pair.addresses.dsn("ledger", synchronous_commit=given), "x") as one:
            assert await one.fetchval("SHOW synchronous_commit") == used


async def test_certificates_are_checked_both_ways_and_a_refusal_stops_the_start(
    pair, authority, tmp_path
):
    await pair.primary.sql("CREATE ROLE by_certificate LOGIN")
    stranger = Authority(tmp_path, "stranger")

    def by_certificate(issuer):
        cert_file, key_file = issuer.issue("by_certificate")
        dsn = pair.only(pair.primary).dsn("ledger", sslcert=cert_file, sslkey=key_file)
        return "postgresql://by_certificate@" + dsn.partition("@")[2]

    async with connected(by_certificate(authority), "public") as connection:
        assert await connection.fetchval("SELECT current_user") == "by_certificate"

    # The server's alert may be lost to its hanging up.
    with pytest.raises(ConnectionError, match=r"UNKNOWN_CA|does not trust our certificate"):
        await connect(by_certificate(stranger), "public")

    dsn = pair.addresses.dsn
    wrong = {
        "not trusted: .*certificate": dsn("ledger", sslrootcert=stranger.file),
        "not trusted: Hostname mismatch": dsn("ledger").replace("127.0.0.1", "localhost"),
        "cannot be read": dsn("ledger", sslrootcert=tmp_path / "missing.pem"),
        "cannot be used": dsn("ledger", sslmode="verify"),
        "password authentication failed": dsn("ledger").replace("@", "x@"),
    }
    for message, each in wrong.items():
        with pytest.raises((Refused, asyncpg.InvalidPasswordError), match=message) as fault:
            await within(migrate(each, "ledger"), 20)
        # So that a running service parks no message for it.
        assert is_passing(fault.value)
