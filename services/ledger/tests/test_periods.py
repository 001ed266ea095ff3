import asyncio
from datetime import date, timedelta

import asyncpg
import pytest

from counterfoil.common.database import connected
from counterfoil.common.messages import commands
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books, journal, outcome, transfer
from support.days import Days
from support.in_process import in_process
from support.moving import Importer

CLOSED, OPEN = "2024-01-31", "2024-02-01"
# One cent from the float to mina, as the first entries of both.
RAW = f"""
    WITH j AS (
        INSERT INTO journal
            (id, recorded_at, effective_date, epoch, lines, fingerprint, kind, actor)
        VALUES (gen_random_uuid(), now(), '{CLOSED}', 1, 2, '', 'raw', 'raw') RETURNING number
    )
    INSERT INTO entry
        (journal, line, account, version, debit, amount, balance, currency, held, effective_date)
    SELECT j.number, 1 + debit_normal::int, account, version + 1, debit_normal, 1, balance + 1,
           'EUR', 0, '{CLOSED}'
    FROM j, position WHERE account IN (SELECT id FROM account WHERE code ~ 'float|mina')
"""


async def close(books, through, id=None):
    body = {"id": id or new_id(), "through": str(through)}
    return await books.http.post("/v1/periods/close", json=body)


async def reopen(books, since, reason="An invoice came late"):
    body = {"id": new_id(), "since": since, "reason": reason}
    return await books.http.post("/v1/periods/reopen", json=body)


async def test_a_closed_period_refuses_backdating_through_every_door(books, ledger, tmp_path):
    importer = Importer(books.http, tmp_path)
    history = f"date,debit,credit,amount\n{CLOSED},@float,@mina,50"
    assert await importer.load(history) == (0, 1)
    early = transfer("float", "mina", "50", effective_date=CLOSED)
    ok(await books.http.post("/v1/transfers", json=early))
    hold = ok(await books.hold("mina", "5"))["id"]
    ok(await close(books, CLOSED))
    before = ok(await books.http.get("/v1/reports/trial-balance", params={"on": CLOSED}))
    assert before["closed"]

    def late(day=CLOSED):
        return transfer("mina", "omar", "1", effective_date=day)

    def entries():
        return journal("debit mina 1", "credit omar 1", effective_date="1999-01-01")

    dated = {"effective_date": CLOSED}
    for path, body in {
        "transfers": late(),
        "transfers?dry_run=true": late(),
        "journals": entries(),
        "batches": {"id": new_id(), "journals": [late(OPEN), late()]},
        f"journals/{early['id']}/reversal": {"id": new_id(), **dated},
        f"holds/{hold}/capture": {"id": new_id(), "credit": late()["credit"], **dated},
        "proposals": entries() | {"reason": "Late"},
    }.items():
        assert outcome(await books.http.post(f"/v1/{path}", json=body)) == "period_closed", path
    for name, items in {"transfers": [late(), late(OPEN)], "journals": [entries()]}.items():
        results = ok(await books.http.post(f"/v1/{name}/batch", json={name: items}))["results"]
        assert [r.get("code") for r in results] == ["period_closed", None][: len(items)]
    await ledger.take_outbox("ledger")
    await ledger.send("ledger.commands.cards", commands.POST_TRANSFER, late())
    ((_, answer),) = await ledger.take_outbox("ledger")
    assert answer["code"] == "period_closed"
    assert await importer.problems(
        f"{history}\n{OPEN},@float,@omar,1\n{CLOSED},@float,@omar,2"
    ) == [f"4: {CLOSED} is in a period closed through {CLOSED}"]

    # What was posted in time is still answered, and can be put right in the open period.
    assert (await books.http.post("/v1/transfers", json=early)).status_code == 200
    ok(await books.reverse(early["id"]))
    assert ok(await books.http.get("/v1/reports/trial-balance", params={"on": CLOSED})) == before


async def test_only_finished_days_close_and_each_change_is_recorded(database):
    async with in_process(database, "ledger", sandbox=True) as services:
        days = Days(books := Books(services.ledger))
        await books.open("float")
        await days.product("saver", "deposit", "0.365", "daily")
        await books.open("mina", product="saver")
        await books.fund("mina", "1000")
        first, id = await days.today(), new_id()
        assert refusal(await close(books, first)) == (422, "day_not_finished")
        assert refusal(await reopen(books, CLOSED)) == (422, "not_closed")
        await days.advance(1)
        ok(await books.transfer("float", "mina", "1000", effective_date=str(first)))
        twice = await asyncio.gather(close(books, first, id), close(books, first, id))
        assert sorted(response.status_code for response in twice) == [200, 201]
        assert refusal(await close(books, CLOSED, id)) == (409, "id_conflict")
        assert refusal(await close(books, first)) == (422, "already_closed")
        # The interest that the late deposit is owed for the closed day is booked in the next.
        await days.advance(1)
        assert await books.balances("mina") == ["2004.00"]
        assert (await books.funds("mina", on=str(first)))[0] == "2001.00"

        assert refusal(await reopen(books, OPEN, " ")) == (422, "invalid_request")
        ok(await reopen(books, OPEN))
        assert (await close(books, first, id)).status_code == 200
        for day, expected in ((OPEN, "posted"), (CLOSED, "period_closed")):
            assert (
                outcome(await books.transfer("float", "mina", "1", effective_date=day)) == expected
            )
        ok(await reopen(books, "1900-01-01", "All of it"))
        changes = await every_item(books.http, "/v1/periods", limit=2)
        assert [(c["action"], c["was"], c["closed_through"], c["reason"]) for c in changes] == [
            ("reopened", CLOSED, None, "All of it"),
            ("reopened", str(first), CLOSED, "An invoice came late"),
            ("closed", None, str(first), None),
        ]
        assert {change["actor"] for change in changes} == {"tester"}


async def test_the_database_enforces_it_and_a_closing_waits_for_what_is_in_flight(books, database):
    async def is_waiting():
        return await database.sql("ledger", "SELECT FROM pg_locks WHERE NOT granted")

    dsn = database.dsn("ledger")
    async with connected(dsn, "ledger") as sql, connected(dsn, "ledger") as stale:
        async with sql.transaction():
            await sql.execute(RAW)
            closing = asyncio.create_task(close(books, "2024-01-01"))
            await eventually(is_waiting)
            assert not closing.done()
        ok(await closing)
        await stale.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM books")
        ok(await close(books, CLOSED))
        with pytest.raises(asyncpg.SerializationError):
            await stale.execute(RAW)
        change = (
            "INSERT INTO period_change (id, fingerprint, actor, action, was, closed_through)"
            "VALUES (gen_random_uuid(), '', '', '{}', '{}', '{}')"
        )
        for statement, reason in {
            RAW: "closed through 2024-01-31",
            "UPDATE books SET closed_through = NULL": "only the ledger's triggers",
            "DELETE FROM period_change": "append-only",
            change.format("reopened", CLOSED, "2020-01-01"): "reopened_for_a_reason",
            change.format("closed", CLOSED, "2020-01-01"): "moves_as_it_says",
            change.format("closed", "2019-01-01", "2020-01-01"): "were not closed through",
            change.format("closed", CLOSED, "2999-01-01"): "has not finished",
        }.items():
            with pytest.raises(asyncpg.PostgresError, match=reason):
                await sql.execute(statement)
    assert await books.balances("mina") == ["0.01"]


async def test_nothing_lands_in_a_period_after_its_closing_has_answered(books):
    async def backdate(day):
        posted = 0
        while (await books.transfer("float", "mina", "1", effective_date=day)).is_success:
            posted += 1
        return posted

    for n in range(5):
        day = str(date(2024, 1, 1) + timedelta(n))
        start = await books.funds("mina", on=day)
        writers = asyncio.gather(*(backdate(day) for _ in range(4)))
        while await books.funds("mina", on=day) == start:
            assert not writers.done()
        ok(await close(books, day))
        then = await books.funds("mina", on=day)
        assert sum(await writers)
        assert await books.funds("mina", on=day) == then
