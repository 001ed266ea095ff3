"""A break is corrected once. No test here runs matching between the steps that it is about."""

import asyncio

import pytest

from counterfoil.common.messages import topics
from counterfoil.common.messages.proposals import ANSWER_BREAK_CHECK
from counterfoil.ledger.proposals import desk as proposals
from support.basics import eventually, new_id, ok, refusal
from support.in_process import in_process
from support.reconciling import FLOAT, Line, Reconciling, camt, day

FEE, ENDED = Line(2, "-12.00", "FEE-1"), (422, "break_ended")


@pytest.fixture
async def desk(database):
    """The bank has charged 12.00, and `desk.case` is that break."""
    async with in_process(database, "ledger", "payments", "outbox-relay") as services:
        desk = Reconciling(services)
        await desk.set_up()
        await desk.load(camt(1, 20, "0", [FEE]))
        await desk.run()
        (desk.case,) = await desk.breaks()
        yield desk


async def balance(desk):
    return (await desk.books.account("float"))["posted"]


async def read(desk, proposal):
    return ok(await desk.books.http.get(f"/v1/proposals/{proposal}"))


async def test_of_proposals_for_one_break_that_are_approved_at_once_one_posts(desk):
    spellings = desk.case["reference"], "brk-1", "BRK-01"
    ids = [await desk.propose(desk.case | {"reference": each}) for each in spellings]
    answers = await asyncio.gather(*map(desk.decide, ids * 2))
    assert sorted(answer.status_code for answer in answers) == [200] * 2 + [422] * 4
    assert {refusal(answer) for answer in answers if answer.is_error} == {ENDED}
    assert sorted([(await read(desk, id))["status"] for id in ids]) == ["posted", *["refused"] * 2]
    assert await balance(desk) == "-12.00"
    assert (await desk.proof())["reconciled"]


async def test_spaces_around_a_pasted_reference_do_not_let_a_break_be_corrected_twice(desk):
    pasted = desk.case | {"reference": f" {desk.case['reference']} \t"}
    first, second = await desk.propose(pasted), await desk.propose(pasted)
    ok(await desk.decide(first))
    assert refusal(await desk.decide(second)) == ENDED
    assert await balance(desk) == "-12.00"


@pytest.mark.parametrize("how", ["journal", "hand", "accepted", "reference", "suggestion"])
async def test_a_proposal_is_refused_however_its_break_has_ended(desk, how):
    proposal = await desk.propose(desk.case)
    match how:
        case "journal":
            await desk.book(Line(19, "-12.00", desk.case["reference"]))
        case "hand":
            await desk.book(Line(19, "-12.00"))
            await desk.run()
            by_hand = {"items": [item["number"] for item in await desk.items()], "reason": "late"}
            ok(await desk.post(f"reconciliations/{FLOAT}/matches", id=new_id(), **by_hand))
        case "accepted":
            ok(await desk.resolve(desk.case))
        case _:
            await desk.book(FEE if how == "reference" else Line(2, "-12.00"))
    before = await balance(desk)
    assert refusal(await desk.decide(proposal)) == ENDED
    assert await balance(desk) == before


async def test_a_direct_correction_that_is_reversed_before_any_run_ends_nothing(desk):
    (journal,) = await desk.book(Line(3, "-12.00", desk.case["reference"]))
    await desk.reverse(journal, on=3)
    ok(await desk.decide(await desk.propose(desk.case)))
    assert await balance(desk) == "-12.00"


async def test_a_break_whose_correction_was_reversed_may_be_corrected_again(desk):
    # So near the line's date, the reversed journal could be taken for its other side.
    near = {"effective_date": str(day(3))}
    first, second, third = [await desk.propose(desk.case, **near) for _ in range(3)]
    journal = ok(await desk.decide(first))["journal"]
    ok(await desk.decide(await desk.propose(desk.case, entries=None, reverses=journal)))
    assert await balance(desk) == "0.00"
    again = ok(await desk.decide(second))["journal"]
    assert refusal(await desk.decide(third)) == ENDED
    (resolved,) = await desk.breaks("resolved")
    assert (resolved["id"], resolved["journal"]) == (desk.case["id"], again)
    assert (await balance(desk), (await desk.proof())["reconciled"]) == ("-12.00", True)


@pytest.mark.parametrize("on", [2, 19], ids=["suggested first", "too late to be suggested"])
async def test_reversing_the_journal_that_a_person_resolved_it_with_reopens_the_break(desk, on):
    (journal,) = await desk.book(Line(on, "-12.00"))
    await desk.run()
    ok(await desk.resolve(desk.case, journal=journal))
    await desk.reverse(journal, on=19)
    assert (await desk.run())["breaks_opened"] == 1
    assert await desk.breaks() == [desk.case]


async def test_after_a_partial_correction_only_the_rest_may_be_corrected(desk):
    part, whole, rest = [await desk.propose(desk.case, each) for each in ("-5", "-12", "-7")]
    ok(await desk.decide(part))
    assert refusal(await desk.decide(whole)) == (422, "already_corrected")
    ok(await desk.decide(rest))
    assert (await desk.run())["breaks_open"] == 0
    assert await balance(desk) == "-12.00"


async def test_a_break_that_a_proposal_has_just_corrected_cannot_be_accepted_too(desk):
    frozen = await desk.propose(desk.case)
    ok(await desk.books.control("freeze", "equity.capital.EUR"))
    assert refusal(await desk.decide(frozen)) == (422, "account_frozen")
    released = "SELECT WHERE NOT EXISTS (TABLE correction)"
    await eventually(lambda: desk.bank.database.sql("payments", released))
    ok(await desk.books.control("unfreeze", "equity.capital.EUR"))
    journal = ok(await desk.decide(await desk.propose(desk.case)))["journal"]
    assert refusal(await desk.resolve(desk.case)) == (422, "already_corrected")
    assert ok(await desk.resolve(desk.case, journal=journal))["status"] == "resolved"


@pytest.mark.parametrize("booked", [None, "-10.00"])
async def test_a_correction_is_not_needed_again_when_its_statement_is_loaded_again(desk, booked):
    if booked:
        await desk.book(Line(2, booked, FEE.reference))
        await desk.run()
    (case,) = await desk.breaks()
    first, second = [await desk.propose(case) for _ in range(2)]
    ok(await desk.decide(first))
    await desk.run()
    statement = desk.case["line"]["statement"]
    ok(await desk.post(f"statements/{statement}/withdraw", id=new_id(), reason="a draft"))
    await desk.load(camt(1, 21, "0", [FEE]))
    assert refusal(await desk.decide(second)) == ENDED
    assert (await desk.breaks(), (await desk.proof())["suggestions"]) == ([], 1)


async def test_nothing_posts_until_payments_itself_has_answered(database, monkeypatch):
    monkeypatch.setattr(proposals, "_CHECK_SECONDS", 0)
    async with in_process(database, "ledger", "payments") as services:
        desk = Reconciling(services)
        await desk.books.open("float", "equity.capital.EUR", floor=None)
        id = await desk.propose({"reference": "BRK-000007", "difference": "1.00"})
        assert refusal(await desk.decide(id)) == (503, "unavailable")
        ((question,),) = await database.sql("ledger", "SELECT id::text FROM break_check")
        await services.send(topics.commands("cards"), ANSWER_BREAK_CHECK, {"id": question})
        await eventually(lambda: database.sql("ledger", "TABLE dead_letter"))
        assert (await read(desk, id))["status"] == "approved"
        await services.start("outbox-relay")

        async def refused():
            return (await read(desk, id))["refusal"]

        assert (await eventually(refused))["code"] == "unknown_break"
        assert await balance(desk) == "0.00"
