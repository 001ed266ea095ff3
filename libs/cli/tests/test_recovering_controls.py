"""`recover` brings back forced journals, freezes and future credits, as they were decided."""

import json

from counterfoil.common.messages import commands
from counterfoil.ledger.journals import rules
from counterfoil.ledger.writing import loading
from support.basics import eventually, every_item, ok
from support.books import code, faults, transfer
from support.restoring import Outlasting

FAR = {"effective_date": "2999-01-01"}
NAMES = ("float", "mina", "omar", "ana", "ravi")


async def state(books):
    journals = await every_item(books.http, "/v1/journals")
    freezes = await every_item(books.http, f"/v1/accounts/{code('mina')}/freezes")
    accounts = [await books.account(name) for name in NAMES]
    return (
        {each["id"]: (each["forced"], each["entries"]) for each in journals},
        [(each["id"], each["scope"], each["reason"], each["actor"]) for each in freezes],
        [(each["status"], each["available"], each["floor"], each["version"]) for each in accounts],
    )


async def all_published(database):
    await eventually(lambda: database.sql("ledger", "SELECT WHERE NOT EXISTS (TABLE outbox)"))


async def as_an_earlier_release(books, database, monkeypatch):
    """Ana spends a future credit, and Omar pays himself."""
    ok(await books.transfer("float", "ana", "3", **FAR))
    understating = "CREATE OR REPLACE FUNCTION may_understate(deferred numeric, actual numeric)"
    ((original,),) = await database.sql(
        "ledger", "SELECT pg_get_functiondef('may_understate'::regproc)"
    )
    await database.sql("ledger", f"{understating} RETURNS boolean LANGUAGE sql RETURN true")
    with monkeypatch.context() as patch:
        patch.setattr(loading, "_read_deferred", lambda _: {})
        patch.setattr(rules, "check_two_accounts", lambda _: None)
        ok(await books.transfer("omar", "omar", "1"))
        ok(await books.transfer("ana", "omar", "3"))
    await database.sql("ledger", original)


async def test_recovery_repeats_what_was_decided(database, tmp_path, monkeypatch):
    world = Outlasting(database, tmp_path / "backup", monkeypatch)
    async with world.running() as line:
        books = line.books
        await books.open(*NAMES, "asset.float.till.EUR")
        await world.back_up()
        await books.fund("mina", "10")
        await as_an_earlier_release(books, database, monkeypatch)
        forced = transfer("mina", "asset.float.till.EUR", "1", force=["asset.float.till.EUR"])
        await line.bank.send("ledger.commands.payments", commands.POST_TRANSFER, forced)
        ok(await books.reverse(ok(await books.transfer("mina", "ravi", "2", **FAR))["id"]))
        ok(await books.transfer("omar", "mina", "1", **FAR))
        await books.fund("ravi", "4")
        ok(await books.control("close", "ravi", pay_to=code("omar")))
        court = ok(await books.control("freeze", "mina", reason="A court order"))
        for reason in ("A dispute", "Another"):
            ok(await books.control("freeze", "mina", scope="debits", reason=reason))
        ok(await books.control("floor", "mina", floor="-1"))
        ok(await books.control("unfreeze", "mina", freeze=court["id"]))
        before = await state(books)
        assert before[0][forced["id"]][0] and len(before[1]) == 2
        await all_published(database)
    await world.restore("ledger")

    async with world.running() as line:
        report = await world.recover()
        assert report.lost == {}
        assert await state(line.books) == before
        assert await faults(database) == ""


async def test_recovery_reads_controls_that_have_no_action(database, tmp_path, monkeypatch):
    """An earlier release published only the state that a control left."""
    world = Outlasting(database, tmp_path / "backup", monkeypatch)
    async with world.running() as line:
        books = line.books
        await books.open(*NAMES)
        await world.back_up()
        ok(await books.control("freeze", "mina", scope="debits"))
        ok(await books.control("unfreeze", "mina"))
        ok(await books.control("freeze", "mina", reason="A court order"))
        ok(await books.control("floor", "mina", floor="-1"))
        ok(await books.control("close", "ravi"))
        before = await state(books)
        await all_published(database)
    for at, record in enumerate(world.events):
        if b"account_changed" in dict(record.headers)["ce_type"]:
            body = json.loads(record.value)
            for field in ("action", "scope", "lifts", "pay_to", "journals"):
                del body[field]
            world.events[at] = record._replace(value=json.dumps(body).encode())
    await world.restore("ledger")

    async with world.running() as line:
        assert (await world.recover()).lost == {}
        assert await state(line.books) == before
