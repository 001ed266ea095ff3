import asyncio

import asyncpg
import pytest

from counterfoil.common.errors import Problem
from counterfoil.ledger.proposals import store
from counterfoil.ledger.writing.writer import Writer
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books, journal
from support.in_process import in_process


class Staff:
    """Everybody may read, propose and approve. Nobody has `ledger:write`."""

    def __init__(self, books, database):
        self.http, self.database = books.http, database

    async def post(self, who, path, body):
        token = self.database.token("ledger:propose", "ledger:approve", subject=who)
        return await self.http.post(path, json=body, headers={"Authorization": f"Bearer {token}"})

    async def propose(self, who, amount="4", **more):
        body = journal(f"debit mina {amount}", f"credit omar {amount}", reason="Misposted") | more
        return await self.post(who, "/v1/proposals", body)

    async def decide(self, who, verb, id, **body):
        return await self.post(who, f"/v1/proposals/{id}/{verb}", body)

    async def read(self, id):
        return ok(await self.http.get(f"/v1/proposals/{id}"))

    async def ids(self, **query):
        return [each["id"] for each in await every_item(self.http, "/v1/proposals", **query)]


@pytest.fixture
async def staff(books, database):
    await books.fund("mina", "10")
    return Staff(books, database)


async def test_a_journal_is_posted_once_and_only_when_another_approves(books, staff):
    id = new_id()
    clicks = [staff.propose("maker", a, id=id, metadata={"case": "7"}) for a in ("4", "4.0", "4")]
    assert sorted(r.status_code for r in await asyncio.gather(*clicks)) == [200, 200, 201]
    assert refusal(await staff.propose("maker", "5", id=id)) == (409, "id_conflict")
    assert refusal(await staff.decide("maker", "approve", id)) == (422, "same_person")
    assert await books.funds("mina") == ("10.00", "0.00", "10.00")

    people = ["first", "second"] * 3
    answers = await asyncio.gather(*(staff.decide(who, "approve", id) for who in people))
    proposal = await staff.read(id)
    winner = proposal["decided_by"]
    for who, answer in zip(people, answers, strict=True):
        assert ok(answer) == proposal if who == winner else refusal(answer)[1] == "already_decided"
    assert await books.balances("mina", "omar") == ["6.00", "4.00"]
    posted = ok(await books.http.get(f"/v1/journals/{proposal['journal']}"))
    assert (posted["kind"], posted["actor"], posted["owner"]) == (
        "manual",
        winner,
        "ledger:proposals",
    )
    assert posted["metadata"] == {
        "case": "7",
        "proposal": id,
        "reason": "Misposted",
        "proposed_by": "maker",
        "approved_by": winner,
    }

    # Undoing it takes two people as well.
    assert refusal(await books.reverse(posted["id"])) == (422, "not_owner")
    undo = ok(await staff.propose("first", entries=None, reverses=posted["id"]))
    assert [(e["direction"], e["amount"]) for e in undo["entries"]] == [
        ("credit", "4.00"),
        ("debit", "4.00"),
    ]
    assert ok(await staff.decide("maker", "approve", undo["id"]))["status"] == "posted"
    assert await books.balances("mina", "omar") == ["10.00", "0.00"]


async def test_the_queue_shows_what_was_rejected_withdrawn_and_refused(books, staff, database):
    for more, expected in [
        ({"amount": "11"}, "insufficient_funds"),
        ({"amount": "1.001"}, "invalid_amount"),
        ({"entries": journal("debit mina 1", "credit omar 2")["entries"]}, "unbalanced"),
        ({"entries": None}, "invalid_request"),
        ({"reverses": new_id()}, "invalid_request"),
        ({"reason": ""}, "invalid_request"),
        ({"metadata": {"approved_by": "second"}}, "invalid_request"),
    ]:
        assert refusal(await staff.propose("maker", **more)) == (422, expected)
    a, b, c, d = [ok(await staff.propose(who, "8"))["id"] for who in ["maker"] * 3 + ["checker"]]
    assert await staff.ids(status="pending", not_proposed_by="checker", limit=2) == [a, b, c]
    assert await staff.ids(proposed_by="checker") == [d]

    assert ok(await staff.decide("checker", "reject", a, note="Why?"))["note"] == "Why?"
    assert refusal(await staff.decide("checker", "withdraw", b)) == (422, "not_proposer")
    for _ in range(2):
        assert ok(await staff.decide("maker", "withdraw", b))["status"] == "withdrawn"
    assert await staff.ids(decided=True, newest_first=True, limit=1) == [b, a]
    assert await staff.ids(decided=False) == [c, d]
    for id in (a, b):
        assert refusal(await staff.decide("checker", "approve", id)) == (409, "already_decided")
    assert refusal(await staff.decide("checker", "approve", new_id())) == (404, "not_found")

    ok(await books.transfer("mina", "omar", "5"))
    for _ in range(2):
        assert refusal(await staff.decide("checker", "approve", c)) == (422, "insufficient_funds")
        await books.fund("mina", "10")
    assert await staff.ids(status="refused") == [c]
    refused = await staff.read(c)
    assert (refused["journal"], refused["refusal"]["code"]) == (None, "insufficient_funds")
    assert await books.balances("omar") == ["5.00"]

    approve = "UPDATE proposal SET status = 'approved', decided_at = now(), decided_by = "
    for statement, reason in {
        f"{approve} proposed_by WHERE id = '{d}'": "decided_by_another",
        f"{approve} 'other', entries = '[]' WHERE id = '{d}'": "never edited",
        f"{approve} 'other' WHERE id = '{a}'": "decided once",
        "DELETE FROM proposal": "append-only",
    }.items():
        with pytest.raises(asyncpg.PostgresError, match=reason):
            await database.sql("ledger", statement)


async def test_an_approval_that_was_cut_short_is_posted_once_after_a_restart(database, monkeypatch):
    async def cut_short(*_):
        raise Problem("unavailable", "the process ended here")

    async with in_process(database, "ledger") as services:
        staff = Staff(books := Books(services.ledger), database)
        await books.open("float", "mina", "omar")
        await books.fund("mina", "10")
        ids = [ok(await staff.propose("maker", amount))["id"] for amount in ("1", "2")]
        # The first ends after its journal has committed, and the second before.
        for id, step in zip(ids, [(store, "finish"), (Writer, "post")], strict=True):
            monkeypatch.setattr(*step, cut_short)
            assert refusal(await staff.decide("checker", "approve", id)) == (503, "unavailable")
        assert await staff.ids(status="approved") == ids
        assert refusal(await staff.decide("maker", "withdraw", ids[1])) == (409, "already_decided")
        assert await books.balances("omar") == ["1.00"]
    monkeypatch.undo()
    async with in_process(database, "ledger") as services:
        staff = Staff(books := Books(services.ledger), database)

        async def both_posted():
            return await staff.ids(status="posted") == ids

        await eventually(both_posted)
        assert await books.balances("omar") == ["3.00"]


async def test_none_is_decided_while_a_restore_may_yet_show_it_decided(staff, database):
    id = ok(await staff.propose("maker"))["id"]
    await database.sql("ledger", f"INSERT INTO restore (id, cause) VALUES ('{id}', 'restored')")
    for who, verb in (("checker", "reject"), ("maker", "withdraw"), ("checker", "approve")):
        assert refusal(await staff.decide(who, verb, id)) == (503, "unavailable")
    assert (await staff.read(id))["status"] == "pending"


async def test_each_state_is_published_and_so_are_proposals_from_before_the_upgrade(database):
    async def published():
        events = await services.take_outbox("ledger")
        return [body["proposal"] for type, body in events if type == "proposal_changed"]

    async with in_process(database, "ledger") as services:
        staff = Staff(books := Books(services.ledger), database)
        await books.open("float", "mina", "omar")
        await books.fund("mina", "10")
        id = ok(await staff.propose("maker"))["id"]
        posted = ok(await staff.decide("checker", "approve", id))
        assert [each["status"] for each in await published()] == ["pending", "approved", "posted"]
    await database.sql("ledger", "INSERT INTO unpublished_proposal VALUES ($1)", id)
    async with in_process(database, "ledger") as services:
        assert await eventually(published) == [posted]
    assert await database.sql("ledger", "TABLE unpublished_proposal") == []


async def test_one_whose_approval_a_restore_lost_cannot_be_turned_down(books, staff, database):
    id = ok(await staff.propose("maker"))["id"]
    ok(await staff.decide("checker", "approve", id))
    await database.tamper(
        "ledger", "UPDATE proposal SET status = 'pending', decided_at = NULL, decided_by = NULL"
    )
    for who, verb in (("checker", "reject"), ("maker", "withdraw")):
        assert refusal(await staff.decide(who, verb, id)) == (409, "already_decided")
    assert ok(await staff.decide("checker", "approve", id))["status"] == "posted"
    assert await books.balances("mina", "omar") == ["6.00", "4.00"]
