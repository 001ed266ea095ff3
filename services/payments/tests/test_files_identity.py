"""A file is identified by its debtors' accounts and its message id, whoever sends it."""

import asyncio

import pytest

from counterfoil.cli.sandbox.sftp import sftp_server
from counterfoil.common.database import open_pool
from counterfoil.common.directory import Directory
from counterfoil.payments.rails.files import legacy, reading, store
from support.basics import eventually, ok, refusal
from support.books import code
from support.files import (
    OTHERS,
    group,
    listing,
    pain,
    payroll,
    report_of,
    stop_paying_after,
    transfer,
    until_counted,
    upload,
    with_funds,
)
from support.in_process import in_process
from support.legacy_files import store_legacy_file
from support.sftp import Customer, collector, words_of

WITH_ID = "source,destination,amount,message id"


@pytest.fixture
async def bank(database):
    """Mina and Pia have 100.00 each. No process pays files until a test starts one."""
    async with in_process(database, *OTHERS, "payments", parts=["core"]) as services:
        await with_funds(services)
        await services.books.fund("pia", "100")
        yield services


@pytest.fixture
async def paying(bank):
    async with in_process(bank.database, "payments", parts=["files"]) as services:
        yield services


@pytest.fixture
async def customer(tmp_path):
    """It may debit only Mina's account."""
    async with sftp_server(tmp_path / "acme", 0) as server:
        yield Customer(tmp_path / "acme", server)


async def statuses(services, *sent):
    return [(await upload(services, content, subject=by)).status_code for content, by in sent]


async def test_one_payroll_from_two_uploaders_and_by_sftp_is_paid_once(bank, customer):
    content = payroll("10", "20")
    async with collector(bank, {"acme": customer.settings}) as replica:
        first = await upload(replica, content, subject="ada")
        second = await upload(replica, content, subject="ben")
        assert (first.status_code, second.status_code) == (201, 200)
        assert second.json() == first.json()
        customer.send("may.xml", content)
        assert await customer.report("may.xml") == ["ACSC"] * 3
    assert await bank.books.balances("omar") == ["30.00"]


async def test_a_debtor_is_the_same_as_an_iban_a_number_or_a_code(bank, paying):
    await bank.books.open("10000001")
    await bank.books.fund("10000001", "100")
    iban = Directory(bank.database.settings("payments")).iban(code("10000001"))
    spellings = [iban, "10000001", "99-00-01 10000001", code("10000001")]
    for amount, expected in [("1", [201, 200, 200, 200]), ("2", [409] * 4)]:
        rows = (f"{each},{code('omar')},{amount},M1,EUR" for each in spellings)
        sent = [(f"{WITH_ID},currency\n{row}\n".encode(), row[:4]) for row in rows]
        assert await statuses(paying, *sent) == expected
    assert await bank.books.balances("omar") == ["1.00"]


async def test_two_debtors_may_both_use_the_message_id_1(bank, paying):
    minas, pias = (pain(group(who, transfer("omar", "5")), id="1") for who in ("mina", "pia"))
    assert await statuses(paying, (minas, "bureau"), (pias, "bureau")) == [201, 201]
    assert await bank.books.balances("mina", "pia", "omar") == ["95.00", "95.00", "10.00"]


async def test_a_file_that_shares_one_debtor_is_refused_and_its_advice_pays_the_rest(bank, paying):
    await bank.books.open("ada")
    await bank.books.fund("ada", "100")
    first = ok(await upload(paying, listing("mina omar 1 M1", "pia omar 2 M1", header=WITH_ID)))
    second = listing("ada omar 4 M1", "pia omar 2 M1", "pia omar 8 M1", header=WITH_ID)
    response = await upload(paying, second, subject="ben")
    assert refusal(response) == (409, "id_conflict")
    said = f"{code('pia')} by file {first['id']}, whose payments stand; it already had row 3;"
    assert said in response.json()["detail"]
    ok(await upload(paying, listing("ada omar 4 M2", "pia omar 8 M2", header=WITH_ID)))
    assert await bank.books.balances("omar") == ["15.00"]


async def test_senders_at_one_instant_pay_each_debtors_message_id_once(bank, paying):
    rows = ["mina omar 1 May", "pia omar 1 May"]
    overlapping = rows, rows[::-1], rows[:1], rows[1:]
    for header, received in ((WITH_ID, "2.00"), ("source,destination,amount,memo", "4.00")):
        sent = [listing(*some, header=header) for some in overlapping]
        await asyncio.gather(
            *(
                upload(door, content, subject=f"sender{at}")
                for at, content in enumerate(sent)
                for door in (bank, paying)
            )
        )
        assert await bank.books.balances("omar") == [received]


async def test_lists_with_no_message_id_are_one_file_whoever_sends_them(bank, paying):
    first, longer = listing("mina omar 1"), listing("mina omar 1", "mina pia 3")
    assert await statuses(paying, (first, "ada"), (first, "ben")) == [201, 200]
    response = await upload(paying, longer, subject="ben")
    assert refusal(response) == (409, "id_conflict")
    assert "already had row 2; remove each payment that it had" in response.json()["detail"]
    assert await statuses(paying, (listing("mina pia 3"), "ben")) == [201]
    assert await bank.books.balances("omar") == ["1.00"]


async def test_a_csv_and_a_pain_001_of_the_same_payments_pay_once(bank, paying):
    def xml(amount, id):
        return pain(group("mina", transfer("omar", amount, name="Omar")), id=id)

    exact = listing("mina omar 1 M1 Omar 2020-01-31", header=f"{WITH_ID},name,date")
    sent = [
        (xml("1", "M1"), 201),
        (exact, 200),
        (listing("mina omar 1 M1", header=WITH_ID), 409),
        (listing("mina omar 1"), 409),
        (listing("mina omar 2"), 201),
        (xml("2", "NOTPROVIDED"), 409),
        (xml("4", "NOTPROVIDED"), 201),
        (listing("mina omar 4"), 409),
        (listing("mina omar 4 2020-02-29", header="source,destination,amount,date"), 201),
    ]
    answers = await statuses(paying, *((each, f"sender{at}") for at, (each, _) in enumerate(sent)))
    assert answers == [status for _, status in sent]
    assert await bank.books.balances("omar") == ["11.00"]


async def test_a_sender_neither_blocks_nor_learns_of_a_file_of_other_accounts(bank, customer):
    pias = pain(group("pia", transfer("omar", "1")))
    shared = [group("mina", transfer("omar", "2")), group("pia", transfer("omar", "4"))]

    async def told(name, content):
        customer.send(name, content)
        codes = await customer.report(name, "refused")
        return codes, words_of(next(customer.home.glob(f"reports/*-{name}.pain002.xml")))

    async with collector(bank, {"acme": customer.settings}) as replica:
        before = await told("before.xml", pias)
        assert (await upload(replica, pias)).status_code == 201
        assert before == await told("after.xml", pias)
        assert before[0] == ["RJCT AG01"]
        file = ok(await upload(replica, pain(*shared, id="M2")))
        codes, words = await told("part.xml", pain(shared[0], id="M2"))
    assert codes == ["RJCT DU01"]
    assert "an earlier file" in words
    assert file["id"] not in words
    assert code("pia") not in words
    assert await bank.books.balances("omar") == ["7.00"]


async def paid_before_the_upgrade(bank, monkeypatch, *sent):
    """Every copy is paid, as the release paid it, and the names are then erased."""
    ids = [await store_legacy_file(bank.database, *each) for each in sent]
    with monkeypatch.context() as patch:
        patch.setattr(legacy, "index_unfinished", lambda _: asyncio.sleep(0))
        async with in_process(bank.database, "payments", parts=["files"]):
            for id in ids:
                await until_counted(bank, {"id": id}, pending=0)
    async with open_pool(bank.database.dsn("payments"), "payments") as pool:
        await store.erase(pool, 0)
    return ids


async def test_files_paid_before_the_upgrade_stay_recognised(bank, monkeypatch):
    content, unnamed = payroll("1", "2"), listing("mina omar 10", "mina omar 20")
    copies = (content, "ada"), (content, "ben"), (payroll("4"), "cy"), (unnamed, "ada")
    adas, bens, cys, _ = await paid_before_the_upgrade(bank, monkeypatch, *copies)
    # The release gave this file this id and digest.
    (stored,) = await bank.database.sql("payments", "SELECT digest FROM file WHERE id = $1", adas)
    assert adas == "d14c8bb7-ea34-8724-b528-38cfdfb07173"
    assert stored[0] == "c06196455e50c142cf53d7ce8bb326c0"
    async with in_process(bank.database, "payments", parts=["files"]) as now:
        repeats = (content, "ben"), (content, "dee"), (payroll("4"), "ada")
        answers = [await upload(now, each, subject=by) for each, by in repeats]
        assert [(a.status_code, a.json()["id"]) for a in answers] == [
            (200, id) for id in (bens, adas, cys)
        ]
        others = payroll("1", "2", "8"), unnamed, listing("mina omar 10", "mina omar 21")
        assert await statuses(now, *((each, "dee") for each in others)) == [409, 200, 409]
        assert await statuses(now, (pain(group("pia", transfer("mina", "1"))), "ada")) == [201]
    assert await bank.books.balances("omar") == ["40.00"]


async def test_a_file_half_paid_at_the_upgrade_finishes_once(bank, monkeypatch):
    """Two other senders' copies were queued behind it, and one of them had a debtor more."""
    monkeypatch.setattr(reading, "CHUNK_LINES", 2)
    minas = group("mina", *(transfer("omar", amount) for amount in "1234"))
    wider = pain(minas, group("pia", transfer("omar", "20")))
    unnamed = listing("mina omar 40")
    sent = (pain(minas), "ada"), (pain(minas), "ben"), (wider, "cy"), (unnamed, "a"), (unnamed, "b")
    first, copy, widened, _, last = [await store_legacy_file(bank.database, *each) for each in sent]
    with monkeypatch.context() as patch:
        patch.setattr(legacy, "index_unfinished", lambda _: asyncio.sleep(0))
        stop_paying_after(patch, 1)
        async with in_process(bank.database, "payments", parts=["files"]):

            async def half_paid():
                return await bank.books.balances("omar") == ["3.00"]

            await eventually(half_paid)
    async with in_process(bank.database, "payments", parts=["files"]) as now:
        assert ok(await upload(now, pain(minas), subject="dee"))["id"] == first
        await until_counted(bank, {"id": widened}, completed=1, failed=4)
        await until_counted(bank, {"id": last}, failed=1)
        assert await report_of(bank, {"id": copy}) == ["RJCT", *["RJCT AM05"] * 4]
    assert await bank.books.balances("omar") == ["70.00"]
