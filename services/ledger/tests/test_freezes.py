"""Each freeze is its own record, the strongest applies, and each is lifted separately."""

import asyncpg
import pytest

from counterfoil.common.messages import commands
from support.basics import every_item, new_id, ok, refusal
from support.books import code, faults, outcome

# A control as it was stored before controls had an action.
EARLIER = """
    INSERT INTO account_change (
        recorded_at, version, account, epoch, id, fingerprint, cause, actor, balance, held, floor,
        status, reason, action
    )
    SELECT now(), version + 1, id, 1, gen_random_uuid(), '', 'control', 'ada', balance, held, $2,
           $3, $4, $5
    FROM account JOIN position ON account = id WHERE code = $1
"""


async def in_force(books):
    found = await every_item(books.http, f"/v1/accounts/{code('mina')}/freezes", limit=1)
    return [(each["scope"], each["reason"], each["actor"]) for each in found]


async def test_the_strongest_freeze_applies_and_each_is_lifted_separately(books, ledger):
    court = ok(await books.control("freeze", "mina", reason="A court order"))
    dispute = {"id": new_id(), "account": code("mina"), "scope": "debits", "reason": "A dispute"}
    await ledger.send("ledger.commands.cards", commands.FREEZE_ACCOUNT, dispute)
    assert await in_force(books) == [
        ("all", "A court order", "tester"),
        ("debits", "A dispute", "kafka:cards"),
    ]
    assert outcome(await books.transfer("float", "mina", "1")) == "account_frozen"
    assert refusal(await books.control("unfreeze", "mina")) == (422, "ambiguous_freeze")
    assert outcome(await books.control("unfreeze", "omar", freeze=court["id"])) == "unknown_freeze"
    ok(await books.control("floor", "mina", floor="-1"))
    lifted = ok(await books.control("unfreeze", "mina", freeze=court["id"]))
    assert (lifted["status"], lifted["lifts"]) == ("frozen_debits", court["id"])
    assert outcome(await books.control("unfreeze", "mina", freeze=court["id"])) == "unknown_freeze"
    ok(await books.transfer("float", "mina", "1"))
    assert outcome(await books.transfer("mina", "omar", "1")) == "account_frozen"
    for lifts in (dispute["id"], None):
        last = ok(await books.control("unfreeze", "mina"))
        assert (last["status"], last["lifts"]) == ("open", lifts)
    assert await in_force(books) == []
    ok(await books.http.post("/v1/seals"))
    assert await faults(ledger.database) == ""


async def test_an_account_frozen_by_an_earlier_release_has_one_freeze(books, database):
    for floor, status, reason in (
        (0, "frozen", "Replaced"),
        (0, "frozen_debits", "In force"),
        (-5, "frozen_debits", "A new floor"),
    ):
        await database.sql("ledger", EARLIER, code("mina"), floor, status, reason, None)
    assert await in_force(books) == [("debits", "In force", "ada")]
    full = ok(await books.control("freeze", "mina"))
    assert (
        ok(await books.control("unfreeze", "mina", freeze=full["id"]))["status"] == "frozen_debits"
    )
    assert ok(await books.control("unfreeze", "mina"))["status"] == "open"
    assert await faults(database) == ""


async def test_postgresql_and_verify_refuse_a_status_that_ignores_a_freeze(books, database):
    ok(await books.control("freeze", "mina"))
    unfreeze = EARLIER, code("mina"), 0, "open", None, "unfreeze"
    with pytest.raises(asyncpg.RaiseError, match="another status than its freezes give"):
        await database.sql("ledger", *unfreeze)
    await database.sql("ledger", "ALTER TABLE position DISABLE TRIGGER by_trigger_only")
    await database.sql("ledger", "UPDATE position SET status = 'open'")
    assert "is open, but its freezes make it frozen" in await faults(database)
