import asyncio

import asyncpg
import pytest

from counterfoil.common.database import connected, open_pool
from counterfoil.common.errors import Problem
from counterfoil.common.migrating import apply_migrations, migrate
from counterfoil.common.references import Allocator


async def apply(database, folder):
    async with connected(database.dsn("ledger"), "ledger") as tx, tx.transaction():
        await apply_migrations(tx, {"test": folder})


async def test_processes_that_start_at_once_apply_each_migration_once_in_order(database, tmp_path):
    (tmp_path / "0002_b.sql").write_text("INSERT INTO thing VALUES (1)")
    (tmp_path / "0001_a.sql").write_text("CREATE TABLE thing (n int)")
    await asyncio.gather(*(apply(database, tmp_path) for _ in range(6)))
    assert len(await database.sql("ledger", "SELECT * FROM thing")) == 1


async def test_a_failed_migration_leaves_nothing_behind(database, tmp_path):
    (tmp_path / "0001_a.sql").write_text("CREATE TABLE thing (n int); SELECT 1 / 0")
    with pytest.raises(asyncpg.DivisionByZeroError):
        await apply(database, tmp_path)
    assert (await database.sql("ledger", "SELECT to_regclass('thing')"))[0][0] is None


async def test_a_later_migration_is_tolerated_and_a_changed_one_is_not(database, tmp_path):
    (tmp_path / "0001_a.sql").write_text("CREATE TABLE a ()")
    (tmp_path / "0002_b.sql").write_text("CREATE TABLE b ()")
    await apply(database, tmp_path)
    (tmp_path / "0002_b.sql").unlink()
    await apply(database, tmp_path)
    (tmp_path / "0001_a.sql").write_text("CREATE TABLE c ()")
    with pytest.raises(Problem, match=r"another test/0001_a\.sql"):
        await apply(database, tmp_path)


async def test_allocators_in_several_processes_never_repeat_a_number(database):
    await migrate(database.dsn("payments"), "payments", "outbox", "assets", "references")
    async with open_pool(database.dsn("payments"), "payments") as pool:
        allocators = [Allocator(pool, "thing") for _ in range(3)]
        assert await allocators[0].take(2) == [1, 2]
        counts = [0, 1, 7, 99, 100, 101, 2500] * 3
        taken = await asyncio.gather(*(a.take(count) for count in counts for a in allocators))
    numbers = [number for some in taken for number in some]
    assert len({1, 2, *numbers}) == 2 + 3 * sum(counts) == 2 + len(numbers)
