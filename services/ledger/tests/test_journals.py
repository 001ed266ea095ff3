import asyncio
from collections import Counter

import pytest

from counterfoil.common.messages.commands import POST_TRANSFER
from counterfoil.ledger.journals import rules
from support.basics import new_id, ok, refusal
from support.books import Books, code, outcome, transfer
from support.in_process import in_process


@pytest.mark.parametrize(
    ("spend", "count", "winners", "left"), [("80", 2, 1, "20.00"), ("30", 8, 3, "10.00")]
)
async def test_spends_that_race_cannot_overdraw(books, database, spend, count, winners, left):
    await books.fund("mina", "100")
    async with in_process(database, "ledger") as second:
        doors = [books, Books(second.ledger)]
        spends = (doors[n % 2].transfer("mina", "omar", spend) for n in range(count))
        outcomes = Counter(map(outcome, await asyncio.gather(*spends)))
    assert outcomes == {"posted": winners, "insufficient_funds": count - winners}
    assert await books.balances("mina") == [left]


async def test_each_currency_balances_on_its_own(books):
    await books.open("mina.USD", "float.USD")
    response = await books.journal("debit float 10", "credit mina.USD 10")
    assert refusal(response) == (422, "unbalanced")
    assert refusal(await books.transfer("float", "mina.USD", "10")) == (422, "unbalanced")
    ok(
        await books.journal(
            "debit float 10", "credit mina 10", "debit float.USD 11", "credit mina.USD 11"
        )
    )
    assert await books.balances("mina", "mina.USD") == ["10.00", "11.00"]


async def test_an_account_named_twice_moves_by_both(books):
    await books.fund("mina", "2.00")
    too_much = await books.journal("debit mina 1.50", "debit mina 0.51", "credit omar 2.01")
    assert outcome(too_much) == "insufficient_funds"
    ok(await books.journal("debit mina 1.50", "debit mina 0.50", "credit omar 2.00"))
    assert await books.balances("mina", "omar") == ["0.00", "2.00"]


async def test_a_floor_binds_the_net_effect_of_a_journal(books):
    ok(await books.journal("debit mina 5", "credit omar 5", "debit float 5", "credit mina 5"))
    assert await books.balances("mina", "omar") == ["0.00", "5.00"]


@pytest.mark.parametrize(
    ("amount", "currency"),
    [("0.015", "EUR"), ("1.5", "JPY")]
    + [
        (bad, "EUR")
        for bad in (1.5, 1, "NaN", "-1", "0", "1e2", " 1", "1,00", "\u0661", "9" * 77, None)
    ],
)
async def test_an_amount_is_never_rounded_or_guessed(books, amount, currency):
    await books.open("float.JPY", "mina.JPY")
    response = await books.transfer(f"float.{currency}", f"mina.{currency}", amount)
    assert refusal(response) in [(422, "invalid_amount"), (422, "invalid_request")]
    assert (await books.account(f"mina.{currency}"))["version"] == 0


@pytest.mark.parametrize(("amount", "currency"), [("100", "JPY"), ("1.234", "KWD")])
async def test_a_currency_keeps_its_decimals_everywhere(bank, amount, currency):
    mina, omar = f"mina.{currency}", f"omar.{currency}"
    await bank.books.open(f"float.{currency}", mina, omar)
    assert (await bank.books.fund(mina, amount))["entries"][1]["balance"] == amount
    body = {"id": new_id(), "source": code(mina), "destination": code(omar), "amount": amount}
    payment = ok(await bank.payments.post("/v1/payments", json=body, headers={"Prefer": "wait=30"}))
    assert (payment["status"], payment["amount"]) == ("completed", amount)
    assert await bank.books.balances(omar) == [amount]
    shown = ok(await bank.readmodel.get(f"/v1/balances/{code(omar)}?min_version=1"))
    assert shown["posted"] == amount


async def test_the_event_is_the_answer_and_commits_with_the_journal(books, ledger):
    await books.open("float.KWD", "mina.KWD")
    await ledger.take_outbox("ledger")
    posted = await books.fund("mina.KWD", "1.234")
    assert await ledger.take_outbox("ledger") == [("journal_posted", posted)]
    assert [entry["amount"] for entry in posted["entries"]] == ["1.234", "1.234"]
    assert (posted["actor"], posted["region"], posted["epoch"]) == ("tester", "main", 1)

    await ledger.database.sql("ledger", "ALTER TABLE outbox ADD CHECK (false)")
    assert not (await books.transfer("float.KWD", "mina.KWD", "1")).is_success
    assert await books.balances("mina.KWD") == ["1.234"]


async def test_a_journal_is_reversed_once_and_a_reversal_can_be_reversed(books):
    original = await books.fund("mina", "10")
    first, second = await asyncio.gather(*(books.reverse(original["id"]) for _ in range(2)))
    assert (outcome(first), outcome(second)) == ("posted", "already_reversed")
    assert outcome(await books.reverse(original["id"])) == "already_reversed"
    assert first.json()["reverses"] == original["id"]
    assert await books.balances("mina") == ["0.00"]
    ok(await books.reverse(first.json()["id"]))
    assert await books.balances("mina", "float") == ["10.00", "10.00"]


async def test_a_reversal_keeps_to_floors_and_needs_a_journal(books):
    deposit = await books.fund("mina", "10")
    spend = ok(await books.transfer("mina", "omar", "1"))
    assert outcome(await books.reverse(deposit["id"])) == "insufficient_funds"
    assert refusal(await books.reverse(new_id())) == (404, "unknown_journal")
    ok(await books.reverse(spend["id"]))
    ok(await books.reverse(deposit["id"]))


async def test_floors_of_every_kind(books):
    await books.open("overdraft", floor="-50")
    await books.open("unlimited", floor=None)
    await books.open("minimum", floor="100")
    await books.play("""
        id  debit      credit   amount   expect
        a   overdraft  omar     50.01    insufficient_funds
        b   overdraft  omar     50.00    posted
        c   unlimited  omar     9999.00  posted
        d   omar       minimum  40.00    posted
        e   minimum    omar     0.01     insufficient_funds
        f   omar       minimum  61.00    posted
        g   minimum    omar     1.00     posted
        h   omar       float    0.01     insufficient_funds
    """)
    assert await books.balances("overdraft", "unlimited", "minimum") == [
        "-50.00",
        "-9999.00",
        "100.00",
    ]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([], "too_few_entries"),
        (["debit nobody 0"], "too_few_entries"),
        (["debit nobody 0", "credit mina 1"], "invalid_amount"),
        (["debit nobody 2", "credit mina 1"], "unbalanced"),
        (["debit mina 1", "credit nobody 1"], "unknown_account"),
        (["debit mina.XYZ 1", "credit omar.XYZ 1"], "unknown_account"),
        (["debit mina 1", "credit omar 1"], "insufficient_funds"),
        (["debit float 1", "credit omar 1"] * 501, "invalid_request"),
        (["debit float 1", "credit omar 1"] * 500, "posted"),
    ],
)
async def test_checks_run_in_a_fixed_order(books, lines, expected):
    assert outcome(await books.journal(*lines)) == expected


async def test_a_journal_reads_back_as_it_was_answered(books):
    fields = {
        "kind": "deposit",
        "operation_id": new_id(),
        "effective_date": "2020-02-29",
        "metadata": {"note": 'Würth \'); -- \\ "{a,b}"\n😀', "NULL": ""},
    }
    posted = ok(await books.journal("debit float 3", "credit mina 1", "credit omar 2", **fields))
    assert {name: posted[name] for name in fields} == fields
    assert ok(await books.http.get(f"/v1/journals/{posted['id'].upper()}")) == posted
    assert refusal(await books.http.get(f"/v1/journals/{new_id()}")) == (404, "not_found")


async def test_a_batch_is_decided_in_order_and_a_bad_item_fails_alone(books):
    first = transfer("float", "mina", "10")
    batch = [
        (transfer("mina", "omar", "10"), "insufficient_funds"),
        (first, "posted"),
        (transfer("mina", "omar", "4"), "posted"),
        (first, "posted"),
        (first | {"amount": "11"}, "id_conflict"),
        (transfer("mina", "omar", 1.5), "invalid_request"),
        (transfer("mina", "omar", "0.015"), "invalid_amount"),
        (transfer("mina", "omar", "1", metadata={"a": "\0"}), "invalid_request"),
        (transfer("mina", "omar", "1", metadata={"a": {"b": "c"}}), "invalid_request"),
        (transfer("mina", "nobody", "1"), "unknown_account"),
        (transfer("mina", "omar", "1") | {"id": None}, "id_required"),
        (transfer("mina", "omar", "6", effective_date="2024-01-31"), "posted"),
    ]
    items = [item for item, _ in batch]
    response = await books.http.post("/v1/transfers/batch", json={"transfers": [*items, 7]})
    *results, last = ok(response)["results"]
    assert [(r["id"], r.get("code", r["status"])) for r in results] == [
        (i["id"], e) for i, e in batch
    ]
    assert (last["id"], last["status"]) == (None, "refused")
    assert await books.balances("mina", "omar") == ["0.00", "10.00"]


async def test_a_batch_holds_up_to_ten_thousand(books):
    async def send(count):
        transfers = [transfer("float", "mina", "0.01") for _ in range(count)]
        return await books.http.post("/v1/transfers/batch", json={"transfers": transfers})

    assert ok(await send(0)) == {"results": []}
    assert refusal(await send(10_001)) == (422, "invalid_request")
    assert {result["status"] for result in ok(await send(10_000))["results"]} == {"posted"}
    assert await books.balances("mina") == ["100.00"]


async def test_a_transfer_to_the_same_account_is_refused_on_every_path(books, ledger):
    await books.fund("mina", "10")
    http, hold = books.http, ok(await books.hold("mina", "1"))["id"]
    for response in (
        await books.transfer("mina", "mina", "1"),
        await books.journal("credit mina 1", "debit mina 1"),
        await books.capture(hold, "mina"),
        await http.post("/v1/transfers?dry_run=true", json=transfer("mina", "mina", "1")),
        await http.post(
            "/v1/batches", json={"id": new_id(), "journals": [transfer("mina", "mina", "1")]}
        ),
    ):
        assert refusal(response) == (422, "same_account")
    batch = {"transfers": [transfer("mina", "mina", "1")]}
    (result,) = ok(await http.post("/v1/transfers/batch", json=batch))["results"]
    await ledger.send("ledger.commands.cards", POST_TRANSFER, transfer("mina", "mina", "1"))
    _, answer = (await ledger.take_outbox("ledger"))[-1]
    assert (result["code"], answer["code"]) == ("same_account", "same_account")
    assert (await books.account("mina"))["version"] == 2


async def test_a_stored_transfer_to_the_same_account_replays_and_reverses(books, monkeypatch):
    await books.fund("mina", "10")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(rules, "check_two_accounts", lambda _: None)
        posted = ok(await books.transfer("mina", "mina", "1"))
    assert ok(await books.transfer("mina", "mina", "1", id=posted["id"])) == posted
    ok(await books.reverse(posted["id"]))
