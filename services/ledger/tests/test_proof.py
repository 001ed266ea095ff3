"""A superuser's careful changes, which leave every sum right, are still named."""

import msgspec
import pytest

from counterfoil.common.database import open_pool
from counterfoil.common.telemetry.statuses import Head
from counterfoil.ledger.proof.sealing import seal
from support.basics import eventually, new_id, ok
from support.books import code, faults

SPEND = "00000000-0000-0000-0000-000000000003"  # could be taken for an account's number
REFUSED, FREEZE, FORGED = (new_id() for _ in range(3))
ITS_NUMBER = f"(SELECT number FROM outcome WHERE id = '{SPEND}')"


@pytest.fixture
async def head(books, database):
    await books.fund("mina", "10")
    ok(await books.http.post("/v1/seals"))
    await books.transfer("mina", "omar", "99", id=REFUSED)
    await books.transfer("mina", "omar", "99", id=REFUSED)  # a replay leaves a number unused
    ok(await books.control("freeze", "float", id=FREEZE))
    ok(await books.transfer("mina", "omar", "4", id=SPEND))
    head = msgspec.convert(ok(await books.http.post("/v1/seals")), Head)
    assert (head.records, await faults(database, head)) == (7, "")
    return head


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (f"UPDATE journal SET actor = 'x' WHERE id = '{SPEND}'", f"{SPEND} was altered"),
        (
            f"""
            UPDATE entry SET amount = 500, balance = 500 WHERE journal = {ITS_NUMBER};
            UPDATE position SET balance = 500 WHERE balance IN (400, 600)
            """,
            f"{SPEND} was altered",
        ),
        (
            f"""
            DELETE FROM entry WHERE journal = {ITS_NUMBER};
            DELETE FROM journal WHERE id = '{SPEND}';
            DELETE FROM outcome WHERE id = '{SPEND}'
            """,
            f"{SPEND} was removed",
        ),
        (
            f"""
            INSERT INTO refusal
            SELECT number + 1, now(), '{FORGED}', 1, '', 'a', 'b', 'c' FROM refusal;
            INSERT INTO outcome SELECT id, number FROM refusal WHERE id = '{FORGED}'
            """,
            f"{FORGED} was added",
        ),
        ("DELETE FROM refusal", f"{REFUSED} was removed"),
        ("UPDATE account_change SET actor = 'x'", f"{FREEZE} was altered"),
        (
            f"UPDATE account SET code = '{code('thief')}' WHERE code = '{code('omar')}'",
            "thief.EUR was altered",
        ),
        ("UPDATE asset SET decimals = 0 WHERE code = 'EUR'", "mina.EUR was altered"),
        ("UPDATE seal SET digest = sha256('')", "does not follow"),
    ],
    ids=["actor", "amounts", "removed", "added", "refusal", "freeze", "code", "decimals", "seal"],
)
async def test_a_change_to_a_sealed_record_is_named(database, head, damage, said):
    await database.tamper("ledger", damage)
    assert said in await faults(database)


async def test_only_an_exported_head_catches_a_chain_that_was_rewritten_too(database, head):
    await database.tamper("ledger", "UPDATE journal SET actor = 'x'; DELETE FROM seal")
    assert "exported head" in await faults(database, head)
    async with open_pool(database.dsn("ledger"), "ledger") as pool:
        await seal(pool)
    assert await faults(database) == ""
    assert "exported head" in await faults(database, head)


async def test_the_chain_grows_by_itself_and_an_old_head_stays_good(books, database, head):
    ok(await books.transfer("mina", "omar", "1"))

    async def has_grown():
        return ok(await books.http.get("/v1/seals/head"))["records"] == head.records + 1

    await eventually(has_grown)
    assert await faults(database, head) == ""
