"""Proposals come back from their events, and a break is still corrected once."""

import pytest

from support.basics import every_item, new_id, ok, refusal
from support.reconciling import FLOAT, Line, Reconciling, camt
from support.restoring import Outlasting

NO_BREAK = {"reference": "INV-1", "difference": "1.00"}


@pytest.fixture
def world(database, tmp_path, monkeypatch):
    return Outlasting(database, tmp_path / "backup", monkeypatch)


async def proposals(desk):
    return await every_item(desk.books.http, "/v1/proposals")


async def balance(desk):
    return (await desk.books.account("float"))["posted"]


async def test_proposals_are_recovered_as_they_last_stood_and_none_posts_twice(world):
    async with world.running() as line:
        desk = Reconciling(line.bank)
        await desk.books.open("float", "equity.capital.EUR", floor=None)
        early = [await desk.propose(NO_BREAK) for _ in range(3)]
        await world.back_up()
        late = [await desk.propose(NO_BREAK) for _ in range(3)]
        waiting = await desk.propose(NO_BREAK)
        for id, verb in zip(early + late, ["approve", "reject", "withdraw"] * 2, strict=True):
            ok(await desk.decide(id, verb))
        unknown = await desk.propose(NO_BREAK | {"reference": "BRK-9"})
        assert refusal(await desk.decide(unknown)) == (422, "unknown_break")
        before = await proposals(desk)
        await world.audit()
    await world.restore()
    async with world.running() as line:
        desk = Reconciling(line.bank)
        assert refusal(await desk.decide(early[1])) == (503, "unavailable")
        report = await world.recover()
        assert (report.released, report.lost) == (True, {})
        assert await proposals(desk) == before
        for id in early[1:] + late[1:]:
            assert refusal(await desk.decide(id)) == (409, "already_decided")
        assert await desk.propose(NO_BREAK, id=late[0]) == late[0]
        for id in (early[0], late[0], waiting):
            assert ok(await desk.decide(id))["status"] == "posted"
        assert await balance(desk) == "3.00"


async def test_a_break_that_had_ended_is_not_corrected_after_a_restore(world):
    march = camt(1, 20, "0", [Line(2, "-1.00"), Line(2, "-2.00")])
    april = camt(21, 40, "-3.00", [Line(22, "-4.00"), Line(22, "-8.00")])
    async with world.running() as line:
        desk = Reconciling(line.bank)
        await desk.books.open("float", "equity.capital.EUR", floor=None)
        await desk.book(Line(15, "-1.00"))
        await world.audit()  # payments has then heard of the float
        await desk.load(march)
        await desk.run()
        by_hand, corrected, _ = await desk.breaks()
        seconds = [await desk.propose(case) for case in (by_hand, corrected)]
        ones = [item["number"] for item in await desk.items() if item["amount"] == "-1.00"]
        ok(await desk.post(f"reconciliations/{FLOAT}/matches", id=new_id(), items=ones, reason="-"))
        await world.back_up()
        ok(await desk.decide(await desk.propose(corrected)))
        await desk.load(april)
        await desk.run()
        lost, also_lost = await desk.breaks()
        ok(await desk.decide(await desk.propose(lost)))
        for_lost = await desk.propose(lost)
        await world.audit()
    await world.restore()
    async with world.running() as line:
        desk = Reconciling(line.bank)
        assert (await world.recover()).released
        await desk.load(april)
        for id in seconds:
            assert refusal(await desk.decide(id)) == (422, "break_ended")
        assert refusal(await desk.decide(for_lost)) == (422, "unknown_break")
        assert await balance(desk) == "-7.00"
        # The recovered correction is offered for its line, and no old reference is used again.
        assert [item["amount"] for item in await desk.items(status="suggested")] == ["-4.00"] * 2
        (case,) = await desk.breaks()
        assert (case["difference"], case["number"] > also_lost["number"]) == ("-8.00", True)
