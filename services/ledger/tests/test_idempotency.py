import asyncio
from collections import Counter

from counterfoil.common.ids import derive_id
from support.basics import new_id, ok, refusal
from support.books import Books, outcome, transfer
from support.in_process import in_process


async def test_a_refused_id_stays_refused_after_funds_arrive(books):
    await books.play("""
        id  debit  credit  amount  expect
        a   float  mina    20.00   posted
        b   mina   omar    35.00   insufficient_funds
        c   float  mina    50.00   posted
        b   mina   omar    35.00   insufficient_funds
        b   mina   omar    1.00    id_conflict
        d   mina   omar    35.00   posted
    """)
    assert await books.balances("mina", "omar") == ["35.00", "35.00"]


async def test_an_unknown_account_or_asset_is_final_too(books):
    attempts = """
        id  debit      credit    amount  expect
        a   float      ana       1.00    unknown_account
        b   float.BTC  mina.BTC  1.50    unknown_account
    """
    await books.play(attempts)
    ok(await books.http.post("/v1/assets", json={"code": "BTC", "decimals": 8}))
    await books.open("ana", "float.BTC", "mina.BTC")
    await books.play(attempts)


async def test_a_malformed_request_does_not_use_up_its_id(books):
    await books.play("""
        id  debit  credit  amount  expect
        a   float  mina    0.001   invalid_amount
        a   float  mina    1.00    posted
    """)


async def test_a_replay_gets_the_first_answer_from_any_process_in_any_spelling(books, database):
    id, metadata = new_id(), {"b": "1", "a": "2"}
    first = await books.transfer("float", "mina", "10", id=id, metadata=metadata)
    await books.fund("mina", "5")
    async with in_process(database, "ledger") as second:
        again = await Books(second.ledger).journal(
            "debit float 10.0", "credit mina 10.00", id=id.upper(), metadata={"a": "2", "b": "1"}
        )
    assert (first.status_code, again.status_code) == (201, 200)
    assert again.json() == first.json()
    assert await books.balances("mina") == ["15.00"]


async def test_any_other_content_is_a_conflict(books):
    request = transfer("float", "mina", "10")
    posted = ok(await books.http.post("/v1/transfers", json=request))
    for change in (
        {"amount": "100"},
        {"credit": transfer("float", "omar", "1")["credit"]},
        {"kind": "fee"},
        {"metadata": {"a": "b"}},
        {"operation_id": new_id()},
        {"effective_date": "2020-01-01"},
    ):
        response = await books.http.post("/v1/transfers", json=request | change)
        assert refusal(response) == (409, "id_conflict"), change
    assert refusal(await books.reverse(posted["id"], id=posted["id"])) == (409, "id_conflict")


async def test_two_processes_racing_for_an_id_on_different_accounts_post_it_once(books, database):
    await books.open("ana", "ben", floor=None)
    ids = [new_id() for _ in range(40)]
    async with in_process(database, "ledger") as second:
        other, outcomes = Books(second.ledger), Counter()
        for id in ids:
            race = (
                books.transfer("float", "mina", "1", id=id),
                other.transfer("ana", "ben", "1", id=id),
            )
            outcomes.update(map(outcome, await asyncio.gather(*race)))
    assert outcomes == {"posted": 40, "id_conflict": 40}
    assert sum(map(float, await books.balances("mina", "ben"))) == 40


async def test_a_key_stands_in_for_an_id_for_one_caller_on_one_route(books, database):
    body = transfer("float", "mina", "1") | {"id": None}

    async def send(subject, path="/v1/transfers", json=body):
        token = database.token(subject=subject)
        headers = {"Idempotency-Key": "order 7", "Authorization": f"Bearer {token}"}
        return await books.http.post(path, json=json, headers=headers)

    assert refusal(await books.http.post("/v1/transfers", json=body)) == (422, "id_required")
    assert [(await send(subject)).status_code for subject in "aab"] == [201, 200, 201]
    for _ in range(2):
        ok(await send("a", "/v1/transfers/batch", {"transfers": [body, body]}))
    assert await books.balances("mina") == ["4.00"]


async def test_no_caller_may_supply_a_derived_id(books):
    derived = derive_id("a payment's step")
    assert refusal(await books.transfer("float", "mina", "1", id=derived)) == (422, "reserved_id")
    assert refusal(await books.http.post(f"/v1/outcomes/{derived}/void")) == (422, "reserved_id")


async def test_voiding_refuses_an_unused_id_and_reports_a_used_one(books):
    unused, posted = new_id(), await books.fund("mina", "1")
    assert refusal(await books.http.get(f"/v1/outcomes/{unused}")) == (404, "not_found")
    assert ok(await books.http.post(f"/v1/outcomes/{unused}/void"))["status"] == "refused"
    assert outcome(await books.transfer("float", "mina", "1", id=unused)) == "voided"
    assert ok(await books.http.get(f"/v1/outcomes/{unused}"))["refusal"]["code"] == "voided"
    assert ok(await books.http.post(f"/v1/outcomes/{posted['id']}/void"))["journal"] == posted
    assert await books.balances("mina") == ["1.00"]
