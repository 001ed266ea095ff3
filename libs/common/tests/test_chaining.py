import asyncio

import asyncpg
import pytest

from counterfoil.common.database import FAULTS, open_pool
from counterfoil.common.postgres import chaining
from counterfoil.common.postgres.chaining import Chain
from support.basics import eventually


@pytest.fixture
async def pool(database):
    async with open_pool(database.dsn("ledger"), "ledger") as pool:
        await pool.execute("CREATE TABLE note (n integer PRIMARY KEY)")
        yield pool


async def write(chain, *numbers):
    """Gives the backend that wrote them."""
    async with chain.transaction() as tx:
        for number in numbers:
            await tx.execute("INSERT INTO note VALUES ($1)", number)
        return await tx.fetchval("SELECT pg_backend_pid()")


async def written(pool):
    return await pool.fetchval("SELECT array(SELECT n FROM note ORDER BY n)")


async def test_each_commits_or_rolls_back_alone_and_the_last_holds_nothing(pool, monkeypatch):
    monkeypatch.setattr(chaining, "_KEPT_SECONDS", 60)
    monkeypatch.setattr(chaining, "_LONGEST_CHAIN_SECONDS", 60)
    chain = Chain(pool)
    await write(chain, 1)
    with pytest.raises(asyncpg.UniqueViolationError):
        await write(chain, 2, 1)
    backend = await write(chain, 3)
    assert await write(chain, 4) == backend
    assert await written(pool) == [1, 3, 4]
    waiting = """
        SELECT state, backend_xid, backend_xmin,
               (SELECT count(*) FROM pg_locks WHERE pid = $1 AND locktype <> 'virtualxid')
        FROM pg_stat_activity WHERE pid = $1
    """
    assert tuple(await pool.fetchrow(waiting, backend)) == ("idle in transaction", None, None, 0)


async def test_every_connection_goes_back_to_the_pool(pool):
    chain = Chain(pool)
    await asyncio.gather(*(write(chain, number) for number in range(25)))
    await eventually(lambda: pool.get_idle_size() == pool.get_size())
    assert await written(pool) == list(range(25))


async def test_a_connection_that_is_lost_while_it_waits_fails_one_write_at_most(pool, monkeypatch):
    monkeypatch.setattr(chaining, "_KEPT_SECONDS", 60)
    monkeypatch.setattr(chaining, "_LONGEST_CHAIN_SECONDS", 60)
    chain = Chain(pool)
    await pool.execute("SELECT pg_terminate_backend($1, 10000)", await write(chain, 1))
    with pytest.raises(FAULTS):
        await write(chain, 2)
    await write(chain, 3)
    assert await written(pool) == [1, 3]


async def test_a_statement_that_runs_out_of_time_undoes_its_transaction(pool):
    chain = Chain(pool)
    with pytest.raises(TimeoutError):
        async with chain.transaction() as tx:
            await tx.execute("INSERT INTO note VALUES (1)")
            await tx.execute("SELECT pg_sleep(600)", timeout=0.01)
    # This waits for the first, which holds the key.
    await write(chain, 1, 2)
    assert await written(pool) == [1, 2]
    await eventually(lambda: pool.get_idle_size() == pool.get_size())


async def test_autovacuum_hears_of_writes_that_never_pause(pool, monkeypatch):
    monkeypatch.setattr(chaining, "_KEPT_SECONDS", 600)
    chain, numbers = Chain(pool), iter(range(10**6))

    async def reported():
        await write(chain, next(numbers))
        return await pool.fetchval("SELECT pg_stat_get_tuples_inserted('note'::regclass)")

    await eventually(reported)
