"""Matches by amount and date wait for a person, and any match can be undone."""

from importlib.resources import files

import pytest

from counterfoil.common.database import connected
from support.basics import every_item, new_id, ok, refusal
from support.in_process import in_process
from support.reconciling import FLOAT, Line, Reconciling, camt, day

PAYOUT, STRANGER = Line(3, "-50.00", "PAY-1"), Line(4, "-50.00", "GYM-77")


@pytest.fixture
async def desk(database):
    async with in_process(database, "ledger", "payments", "outbox-relay") as services:
        desk = Reconciling(services)
        await desk.set_up()
        yield desk


async def suggest(desk):
    """Our payout and a stranger's direct debit, which have only an amount in common."""
    await desk.book(PAYOUT)
    await desk.load(camt(1, 9, "0", [STRANGER]))
    assert (await desk.run())["suggestions"] == 1
    (suggestion,) = await desk.matches(status="suggested")
    return suggestion["match"]


async def standing(desk):
    proof = await desk.proof()
    return proof["suggestions"], proof["reconciled"]


async def audited(desk, action):
    trail = await every_item(desk.http, "/v1/payments/audit", kind="reconciliation")
    return [each["detail"] for each in trail if each["action"] == action]


async def test_an_account_is_not_reconciled_until_its_suggestion_is_confirmed(desk):
    match = await suggest(desk)
    assert await standing(desk) == (1, False)
    assert [item["status"] for item in await desk.items(status="suggested")] == ["suggested"] * 2
    assert await desk.items(status="matched") == await desk.items(status="open") == []
    assert ok(await desk.confirm(matches=[])) == {"confirmed": 0}
    assert refusal(await desk.confirm(matches=[match, 999])) == (422, "unknown_match")
    assert await standing(desk) == (1, False)

    assert ok(await desk.confirm(matches=[match])) == {"confirmed": 1}
    assert await standing(desk) == (0, True)
    assert [each["match"] for each in await desk.matches(status="matched", date=day(4))] == [match]
    assert await audited(desk, "matches_confirmed") == [f"Matches: {match}"]


async def test_an_account_that_opts_in_needs_no_confirmation(desk):
    await suggest(desk)
    assert (await desk.save(auto_confirm=True))["auto_confirm"]
    await desk.book(Line(10, "7.00"))
    await desk.load(camt(10, 10, "-50.00", [Line(10, "7.00")]))
    await desk.run()
    assert await standing(desk) == (0, True)
    assert (await desk.save(grace_days=3))["auto_confirm"]


async def test_a_bulk_confirmation_leaves_what_has_been_suggested_since(desk):
    # This entry is the oldest item, but its suggestion is the newest.
    await desk.book(Line(9, "7.00"), Line(9, "8.00"))
    await suggest(desk)
    seen, id = (await desk.proof())["last_suggestion"], new_id()
    await desk.load(camt(10, 10, "-50.00", [Line(10, "7.00")]))
    await desk.run()
    assert ok(await desk.confirm(through=seen)) == {"confirmed": 1}
    assert [item["amount"] for item in await desk.items(status="suggested")] == ["7.00"] * 2

    assert ok(await desk.confirm(id)) == {"confirmed": 1}
    await desk.load(camt(11, 11, "-43.00", [Line(11, "8.00")]))
    await desk.run()
    repeat = await desk.confirm(id)
    assert (repeat.status_code, repeat.json()) == (200, {"confirmed": 1})
    assert await standing(desk) == (1, False)


@pytest.mark.parametrize(
    ("amount", "breaks", "rules"),
    [
        ("-50.00", [("missing_here", "-50.00")], ["reference"] * 2),
        ("-49.00", [("amount", "1.00"), ("missing_here", "-50.00")], []),
    ],
)
async def test_a_suggestion_gives_way_to_a_later_reference(desk, amount, breaks, rules):
    match = await suggest(desk)
    await desk.load(camt(10, 20, "-50.00", [Line(10, amount, "PAY-1")]))
    assert (await desk.run())["suggestions"] == 0
    assert sorted((case["kind"], case["difference"]) for case in await desk.breaks()) == breaks
    assert [item["rule"] for item in await desk.items(status="matched")] == rules
    assert refusal(await desk.confirm(matches=[match])) == (422, "unknown_match")


async def test_an_undone_suggestion_reopens_its_break_and_is_not_made_again(desk):
    await desk.load(camt(1, 9, "0", [STRANGER]))
    await desk.run()
    (case,) = await desk.breaks()
    await desk.book(PAYOUT)
    assert (await desk.run())["breaks_open"] == 0
    match, id = (await desk.proof())["last_suggestion"], new_id()
    for status in (201, 200):
        undone = await desk.undo(match, id, "a stranger's direct debit")
        assert undone.status_code == status
        assert [item["status"] for item in undone.json()["items"]] == ["open", "open"]
    assert refusal(await desk.undo(match)) == (404, "not_found")
    assert await desk.breaks() == [case]
    assert await audited(desk, "match_undone") == ["a stranger's direct debit"]

    assert (await desk.run())["suggestions"] == 0
    assert [each["kind"] for each in await desk.breaks()] == ["missing_here", "missing_there"]
    await desk.load(camt(10, 20, "-50.00", [Line(10, "-50.00", "PAY-1")]))
    await desk.run()
    assert await desk.breaks() == [case]


async def test_a_match_of_any_rule_can_be_undone_and_stays_undone(desk):
    ours = [Line(2, "1.00", "ONE-1"), Line(2, "2.00", "RUN-2"), Line(2, "3.00", "RUN-2")]
    *_, mistake = await desk.book(*ours, Line(2, "6.00"), Line(2, "9.00"))
    await desk.reverse(mistake, on=2)
    theirs = [Line(2, "1.00", "ONE-1"), Line(2, "5.00", "RUN-2"), Line(12, "6.00")]
    await desk.load(camt(1, 20, "0", [*theirs, Line(13, "-7.00"), Line(14, "-8.00")]))
    await desk.run()
    cases = {case["difference"]: case for case in await desk.breaks()}
    sixes = [item["number"] for item in await desk.items() if item["amount"] == "6.00"]
    by_hand = {"items": sixes, "reason": "paid late"}
    ok(await desk.post(f"reconciliations/{FLOAT}/matches", id=new_id(), **by_hand))
    ok(await desk.resolve(cases["-7.00"]))
    await desk.book(Line(15, "-8.00", cases["-8.00"]["reference"]))
    await desk.run()
    made = {each["items"][0]["rule"]: each["match"] for each in await desk.matches()}
    assert made.keys() == {"reference", "batch", "reversal", "hand", "accepted", "journal"}
    assert (await desk.proof())["reconciled"]

    ok(await desk.undo(made.pop("reference")))
    assert not (await desk.proof())["reconciled"]
    for match in made.values():
        ok(await desk.undo(match))
    await desk.run()
    assert await desk.matches() == []
    assert {c["id"] for c in cases.values()} < {c["id"] for c in await desk.breaks()}
    proof = await desk.proof()
    assert (proof["accepted"], proof["unexplained"]) == ("0.00", "0.00")
    again = ok(await desk.post(f"reconciliations/{FLOAT}/matches", id=new_id(), **by_hand))
    assert again["match"] > max(made.values())


async def test_matches_by_amount_from_before_the_upgrade_become_suggestions(desk, database):
    await desk.load(camt(1, 9, "0", [STRANGER, Line(5, "1.00", "ONE-1"), Line(6, "-6.00")]))
    await desk.run()
    *_, fee = await desk.breaks()
    *_, journal = await desk.book(PAYOUT, Line(5, "1.00", "ONE-1"), Line(6, "-6.00"))
    await desk.run()
    ok(await desk.resolve(fee, journal=journal))
    migration = files("counterfoil.payments") / "migrations" / "0014_suggestions.sql"
    async with connected(database.dsn("payments"), "payments") as connection:
        await connection.execute(
            f"""
        UPDATE item SET rule = 'amount_and_date' WHERE rule = 'journal';
        ALTER TABLE reconciled DROP auto_confirm; ALTER TABLE item DROP suggested;
        ALTER TABLE decision DROP confirmed; DROP SEQUENCE match_number; DROP INDEX item_correction;
        DROP TABLE undone_item, stale_entry, correction;
        {migration.read_text()}
        """,
        )
    waiting = await database.sql("payments", "SELECT reference FROM item WHERE suggested")
    assert sorted(row[0] for row in waiting) == ["GYM-77", "PAY-1"]
