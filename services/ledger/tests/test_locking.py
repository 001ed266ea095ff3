import asyncio

from counterfoil.common.database import connected
from support.basics import eventually, ok
from support.books import code

NAMES = [f"saver{number}" for number in range(30)]


async def test_a_writer_locks_its_accounts_in_ascending_order(books, database):
    """Stopped at an account in the middle, it has every one before that and none after."""
    await books.open(*NAMES)
    rows = await database.sql(
        "ledger", "SELECT id FROM account WHERE code = ANY($1) ORDER BY id", list(map(code, NAMES))
    )
    ids = [row["id"] for row in rows]
    lines = [f"credit {name} 1" for name in reversed(NAMES)]
    lock = "SELECT account FROM position WHERE account = ANY($1) FOR NO KEY UPDATE"
    waiting = "SELECT query FROM pg_stat_activity WHERE $1 = ANY(pg_blocking_pids(pid))"
    async with connected(database.dsn("ledger"), "ledger") as other, other.transaction():
        await other.execute(lock, [ids[15]])
        posting = asyncio.create_task(books.journal(*lines, "debit float 30"))
        [blocked] = await eventually(
            lambda: database.sql("ledger", waiting, other.get_server_pid())
        )
        free = await other.fetch(lock + " SKIP LOCKED", ids)
    ok(await posting)
    assert sorted(row["account"] for row in free) == ids[15:]
    assert "INSERT" not in blocked["query"], "it decided before it had its locks"
