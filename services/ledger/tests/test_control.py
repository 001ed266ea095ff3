import asyncio

from counterfoil.common.messages import commands
from support.basics import new_id, ok, refusal
from support.books import code, journal, outcome, transfer


async def test_of_two_writes_that_expect_one_version_one_wins(books):
    version = (await books.fund("mina", "10"))["entries"][1]["version"]
    race = (books.transfer("mina", "omar", "1", debit_version=version) for _ in range(2))
    won, lost = await asyncio.gather(*race)
    assert (outcome(won), refusal(lost)) == ("posted", (409, "version_conflict"))
    request = journal("debit mina 1", "credit omar 1")
    request["entries"][1]["expected_version"] = 0
    assert outcome(await books.http.post("/v1/journals", json=request)) == "version_conflict"
    assert outcome(await books.hold("mina", "1", expected_version=1)) == "version_conflict"
    assert outcome(await books.control("freeze", "mina", expected_version=1)) == "version_conflict"
    assert ok(await books.hold("mina", "1", expected_version=2))["version"] == 3


async def test_a_freeze_stops_debits_or_everything_until_it_is_lifted(books):
    await books.fund("mina", "10")
    hold = ok(await books.hold("mina", "1"))["id"]

    async def tries():
        attempts = (
            books.transfer("mina", "omar", "1"),
            books.transfer("float", "mina", "1"),
            books.hold("mina", "1"),
        )
        return list(map(outcome, await asyncio.gather(*attempts)))

    frozen = ok(await books.control("freeze", "mina", scope="debits", reason="A dispute"))
    assert (frozen["status"], frozen["version"], frozen["reason"]) == (
        "frozen_debits",
        3,
        "A dispute",
    )
    assert await tries() == ["account_frozen", "posted", "account_frozen"]
    full = ok(await books.control("freeze", "mina"))
    assert await tries() == ["account_frozen"] * 3
    assert outcome(await books.capture(hold, "omar")) == "account_frozen"
    ok(await books.release(hold))
    ok(await books.control("unfreeze", "mina", freeze=full["id"]))
    ok(await books.control("unfreeze", "mina"))
    assert await tries() == ["posted"] * 3
    # A late copy of the first request must not freeze it again.
    late = await books.control(
        "freeze", "mina", id=frozen["id"], scope="debits", reason="A dispute"
    )
    assert (late.json(), (await books.account("mina"))["status"]) == (frozen, "open")


async def test_only_an_empty_account_closes_and_it_stays_closed(books):
    await books.fund("mina", "1")
    assert outcome(await books.control("close", "mina")) == "account_not_empty"
    await books.open("ana", floor=None)
    ok(await books.hold("ana", "1"))
    assert outcome(await books.control("close", "ana")) == "account_not_empty"
    assert ok(await books.control("close", "omar"))["status"] == "closed"
    assert outcome(await books.transfer("mina", "omar", "1")) == "account_closed"
    assert outcome(await books.control("unfreeze", "omar")) == "account_closed"
    assert outcome(await books.control("freeze", "nobody")) == "unknown_account"


async def test_a_floor_can_be_lowered_raised_and_removed(books):
    assert ok(await books.control("floor", "mina", floor="-5"))["floor"] == "-5.00"
    ok(await books.transfer("mina", "omar", "5"))
    ok(await books.control("floor", "mina", floor="0"))
    assert outcome(await books.transfer("mina", "omar", "0.01")) == "insufficient_funds"
    ok(await books.transfer("omar", "mina", "1"))
    assert outcome(await books.control("floor", "mina")) == "invalid_request"
    ok(await books.control("floor", "mina", floor=None))
    ok(await books.transfer("mina", "omar", "1000"))


async def test_an_atomic_batch_posts_all_or_nothing_under_its_own_id(books):
    deposit, spend = transfer("float", "mina", "10"), journal("debit mina 11", "credit omar 11")

    async def send(id, *journals):
        return await books.http.post("/v1/batches", json={"id": id, "journals": journals})

    first = new_id()
    refused = await send(first, deposit, spend)
    assert refusal(refused) == (422, "insufficient_funds")
    assert refused.json()["detail"].startswith("journals.1: ")
    assert (await books.account("mina"))["version"] == 0
    await books.fund("mina", "1")
    assert (await send(first, deposit, spend)).json() == refused.json()

    second = new_id()
    posted, again = [await send(second, deposit, spend | {"id": None}) for _ in range(2)]
    assert (posted.status_code, again.status_code, again.json()) == (201, 200, posted.json())
    ids = [each["id"] for each in posted.json()["journals"]]
    assert ok(await books.http.get(f"/v1/outcomes/{second}"))["batch"]["journals"] == ids
    assert ids[0] == deposit["id"]
    assert outcome(await send(second, deposit)) == "id_conflict"
    assert outcome(await send(new_id(), deposit)) == "member_id_used"
    assert outcome(await send(new_id(), spend, spend)) == "invalid_request"
    assert await books.balances("mina", "omar") == ["0.00", "11.00"]


async def test_a_dry_run_tells_the_outcome_and_records_nothing(books, ledger):
    await ledger.take_outbox("ledger")
    deposit, spend = transfer("float", "mina", "10"), transfer("mina", "omar", "4")

    async def dry(path, body):
        return await books.http.post(path, json=body, params={"dry_run": "true"})

    would = await dry("/v1/transfers", deposit)
    assert (would.status_code, would.json()["entries"][1]["balance"]) == (200, "10.00")
    assert outcome(await dry("/v1/transfers", spend)) == "insufficient_funds"
    results = ok(await dry("/v1/transfers/batch", {"transfers": [deposit, spend]}))["results"]
    assert [result["status"] for result in results] == ["posted", "posted"]
    ok(await dry("/v1/batches", {"id": new_id(), "journals": [deposit, spend]}))
    ok(await dry(f"/v1/accounts/{code('mina')}/close", {"id": new_id()}))
    # A route without dry runs, or a misspelt one, must not act for real.
    assert outcome(await dry("/v1/accounts", {"code": code("ana")})) == "invalid_request"
    assert (
        outcome(await books.http.post("/v1/transfers?dry_run=1", json=deposit)) == "invalid_request"
    )
    assert await ledger.take_outbox("ledger") == []
    for request in (deposit, spend):
        assert (await books.http.post("/v1/transfers", json=request)).status_code == 201


async def test_controls_and_atomic_batches_are_commands_too(books, ledger):
    await ledger.take_outbox("ledger")
    mina = {"account": code("mina")}
    there_and_back = [transfer("mina", "omar", "5"), transfer("omar", "mina", "5")]
    for type, command in [
        (commands.FREEZE_ACCOUNT, mina),
        (commands.UNFREEZE_ACCOUNT, mina),
        (commands.SET_FLOOR, mina | {"floor": "-5"}),
        (commands.POST_BATCH, {"journals": there_and_back}),
        (commands.CLOSE_ACCOUNT, mina),
    ]:
        await ledger.send("ledger.commands.cards", type, command | {"id": new_id()})
    assert [body.get("status", type) for type, body in await ledger.take_outbox("ledger")] == [
        *(
            "frozen",
            "open",
            "open",
            "batch_started",
            "journal_posted",
            "journal_posted",
            "batch_posted",
            "closed",
        )
    ]
