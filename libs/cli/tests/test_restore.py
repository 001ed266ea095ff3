"""Services that are put back behind each other, and recovered. The bank's record is the judge."""

import asyncio
from decimal import Decimal
from functools import partial

import pytest

from counterfoil.cli.backups import archive, marking
from counterfoil.cli.failure import Failure
from counterfoil.common.errors import Problem
from counterfoil.payments.restores import recovering as lost_payments
from support.bank_rail import MINA, transfer, transfers
from support.basics import eventually, new_id, ok, refusal
from support.books import code, outcome
from support.paying import WAIT, soon
from support.restoring import Outlasting

OMAR = "00000002"
SAVER = {"code": "saver", "kind": "deposit", "annual_rate": "0.365", "cycle": "daily"}


@pytest.fixture
async def world(database, tmp_path, monkeypatch):
    """Mina has EUR 100.00, and Omar an empty account."""
    world = Outlasting(database, tmp_path / "backup", monkeypatch)
    async with world.running() as line:
        await line.fund("100.00")
        await line.books.open(OMAR)
    return world


async def status(line, service):
    return ok(await line.bank.clients[service].get(f"/v1/{service}/status"))["queues"]


async def is_held(line, service):
    return (await status(line, service))["restore_since"]


async def book(line):
    return ok(await line.bank.readmodel.get("/v1/book"))


async def history(line):
    """Every outcome and position, but for when and in which epoch it was written."""
    sql = line.bank.database.sql
    journals = """
        SELECT j.id, kind, j.actor, j.owner, operation_id, reverses, captures, j.metadata,
               j.effective_date, line, code, debit, amount
        FROM journal j JOIN entry ON journal = j.number JOIN account a ON a.id = account
        WHERE kind <> 'interest'
    """
    return [
        sorted(map(tuple, await sql("ledger", query)), key=repr)
        for query in (
            journals,
            "SELECT id, cause, status, floor, hold, amount, expires_at FROM account_change",
            "SELECT id, code, detail FROM refusal",
            "SELECT id, journals FROM atomic_batch",
            "SELECT code, owner, product, metadata, balance, held, p.floor, status, version "
            "FROM account JOIN position p ON account = id",
            "SELECT day FROM books",
        )
    ]


async def test_a_ledger_restored_behind_its_consumers_is_held_and_then_made_whole(world):
    async with world.running() as line:
        books, ledger = line.books, line.bank.ledger
        ok(await ledger.post("/v1/products", json={"id": new_id(), **SAVER}))
        await world.back_up()
        ok(await ledger.post("/v1/assets", json={"code": "GOLD", "decimals": 6}))
        await books.open("ada", product="saver", metadata={"tier": "a"})
        await books.play("""
            id  debit  credit  amount   expect
            a   ada    float   5.00     insufficient_funds
            b   float  ada     1000.00  posted
            c   float  ada     7.00     posted
        """)
        ok(await books.reverse(books.ids["c"]))
        spent = ok(await books.hold("ada", "3.00", expires_at=soon(seconds=2)))
        ok(await books.capture(spent["id"], OMAR, amount="2.00"))
        ok(await books.release(ok(await books.hold("ada", "4.00"))["id"]))
        ok(await books.hold("ada", "6.00", expires_at=soon(seconds=0.5)))
        both = [{"debit": code("ada"), "credit": code(OMAR), "amount": "1.00"}] * 2
        ok(await ledger.post("/v1/batches", json={"id": new_id(), "journals": both}))
        await line.until(await line.pay_out("40.00"), "completed")
        await eventually(
            lambda: line.bank.database.sql("ledger", "SELECT WHERE NOT EXISTS (TABLE open_hold)")
        )
        await world.next_day(line)
        ok(await books.transfer("ada", "float", "996.99"))  # it takes the day's interest too
        ok(await books.control("floor", OMAR, floor="-5.00"))
        ok(await books.control("freeze", OMAR))
        await world.audit()
        before, ids = await history(line), books.ids
    await world.restore("ledger")

    async with world.running() as line:
        line.books.ids = ids
        assert refusal(await line.books.transfer(MINA, "float", "100.00")) == (503, "unavailable")
        assert (await status(line, "payments"))["restore_since"]
        assert not (await book(line))["settled"]
        report = await world.recover()
        assert (report.released, report.lost, report.differences) == (True, {}, [])
        assert await history(line) == before
        await line.books.fund("ada", "50.00")
        await line.books.play("""
            id  debit  credit  amount   expect
            a   ada    float   5.00     insufficient_funds
            b   float  ada     1000.00  posted
            b   float  ada     999.00   id_conflict
        """)
        assert await line.books.balances("ada") == ["50.00"]
        assert (await book(line))["settled"]
        assert not (await status(line, "payments"))["restore_since"]
        assert world.paid() == ["40.00"]
        with pytest.raises(Failure, match="Nothing waits"):
            await world.recover()


@pytest.mark.parametrize("made_again", [True, pytest.param(False, marks=pytest.mark.long)])
async def test_a_lost_product_costs_no_interest_and_a_freeze_shuts_no_journal_out(
    world, made_again
):
    await world.back_up()
    async with world.running() as line:
        ok(await line.bank.ledger.post("/v1/products", json={"id": new_id(), **SAVER}))
        await line.books.open("ada", product="saver")
        await line.books.fund("ada", "1000.00")
        await world.next_day(line)
        ok(await line.books.transfer("ada", OMAR, "1001.00"))
        ok(await line.books.control("freeze", OMAR))
        await world.audit()
    await world.restore("ledger")
    world.drop_events("product_added")  # an earlier release published none

    async with world.running() as line:
        with pytest.raises(Problem, match="there is no product saver"):
            await world.recover()
        if made_again:
            ok(await line.bank.ledger.post("/v1/products", json={"id": new_id(), **SAVER}))
        report = await world.recover(accept_losses=not made_again)
        assert (report.released, report.lost, report.differences) == (True, {}, [])
        assert len(report.to_do) == (0 if made_again else 1)
        assert await line.books.balances("ada", OMAR) == ["0.00", "1001.00"]
        assert (await line.books.account(OMAR))["status"] == "frozen"


async def test_without_kafka_payments_are_posted_again_and_what_funded_them_is_parked(world):
    await world.back_up()
    async with world.running() as line:
        failed = await line.pay(OMAR, MINA, "5.00")
        await line.pay(MINA, OMAR, "10.00")
        await line.corridor("EUR", "EUR")
        quote = ok(await line.quote(MINA, "20.00", destination=code(OMAR)))
        ok(await line.execute(quote))
        line.script("refuse")
        await line.until(await line.pay_out("1.00"), "failed")
        await line.books.fund(MINA, "50.00")  # only the ledger knows of this
        await line.until(await line.pay_out("120.00"), "completed")
        await world.audit()
    await world.restore("ledger")

    async with world.running() as line:
        stopped = await world.recover(kafka=False)
        assert not stopped.released
        assert f"{code(MINA)} is 50.00 short" in stopped.lost.values()
        assert refusal(await line.books.transfer(MINA, OMAR, "1.00")) == (503, "unavailable")

        report = await world.recover(kafka=False, accept_losses=True)
        assert (report.released, report.lost, report.differences) == (True, {}, [])
        assert await line.books.balances(MINA, OMAR) == ["0.00", "30.00"]
        parked = await line.find(status="needs_attention")
        assert {(p["source"], p["destination"], p["amount"]) for p in parked} == {
            ("liability.suspense.EUR", code(MINA), "50.00"),
            (code("float"), "liability.suspense.EUR", "20.00"),
        }
        assert len(report.to_do) == 2
        # Omar could pay it now, and a copy of its command may still be on its way.
        step = ok(await line.bank.ledger.get(f"/v1/outcomes/{failed['steps'][0]['id']}"))
        assert "insufficient_funds" in str(step)
        assert world.paid() == ["120.00"]


@pytest.mark.parametrize(
    "services", [pytest.param(("payments", "customers"), marks=pytest.mark.long), ()], ids=str
)
async def test_what_left_in_the_lost_time_is_not_sent_again_and_no_reference_repeats(
    world, services
):
    async with world.running() as line:
        erased = await customer(line)
        waiting, _ = await line.unanswered("1.00")
        first = await line.pay(MINA, OMAR, "10.00")
        await world.back_up()
        line.script()
        ok(await line.refund(first, "6.00"))
        left = await line.until(await line.pay_out("40.00"), "completed")
        lost = await customer(line)
        account = await account_of(line, lost)
        await line.hear(transfers(transfer("3.00", "<TxId>in-1</TxId>")))
        await line.only("incoming", "completed")
        await world.erase(erased)
        await world.audit()
        payments = {p["id"]: p["reference"] for p in await line.find()}
    await world.restore(*services)

    async with world.running() as line:
        sent = len(line.sent)
        again = ok(
            await line.post("payments", wait=False, source=MINA, destination=OMAR, amount="1")
        )
        assert again["reference"] not in payments.values()
        newcomer = await customer(line)
        assert newcomer["reference"] > lost["reference"]
        assert refusal(await line.cancel(waiting)) == (503, "unavailable")
        assert refusal(await line.refund(first)) == (503, "unavailable")
        report = await world.recover()
        assert (report.released, report.lost, report.differences) == (True, {}, [])
        assert report.to_do == [f"{lost['reference']}: enter their name and email again"]
        assert (await account_of(line, newcomer))["account_number"] > account["account_number"]
        assert ok(await line.bank.customers.get(f"/v1/customers/{erased['id']}"))["erased_at"]
        assert {p["id"]: p["reference"] for p in await line.find()}.items() > payments.items()
        assert refusal(await line.refund(first, "5.00")) == (422, "exceeds_refundable")
        await line.hear(transfers(transfer("3.00", "<TxId>in-1</TxId>")))
        payee = {"rail": "bank", "account": "DE89370400440532013000", "name": "Würth"}
        payee["customer_name"] = "Mina Roy"
        repeat = await line.post(
            "payments", id=left["id"], source=MINA, amount="40.00", payee=payee
        )
        assert (repeat.status_code, repeat.json()["reference"]) == (200, left["reference"])
        # The bank says that it never had it. Only then is it sent, after a pause that is cut short.
        await eventually(lambda: world.hurry(waiting))
        await line.until(waiting, "completed")
        assert b"pacs.028" in line.sent[sent].value
        assert world.paid() == ["40.00", "1.00"]
        assert await line.balance(MINA) == Decimal("57.00")
        await world.audit()


async def test_a_payout_that_the_backup_has_as_unsent_is_asked_about_and_not_sent(world):
    async with world.running(parts=["core"]) as line:
        payout = await line.pay_out("40.00")
        await eventually(lambda: world.database.sql("payments", "TABLE dispatch"))
        await world.back_up()
    async with world.running() as line:
        await line.until(payout, "completed")
    await world.restore()
    async with world.running() as line:
        await asyncio.sleep(0.6)  # twice as long as the rail takes to look for work
        assert line.sent == []
        assert (await world.recover(kafka=False)).released
        await line.until(payout, "completed")
        assert [b"pacs.028" in record.value for record in line.sent] == [True]
        assert await line.balance(MINA) == Decimal("60.00")
        assert world.paid() == ["40.00"]


async def test_events_that_do_not_reach_back_to_the_backup_stop_the_recovery(world):
    await world.back_up()
    async with world.running() as line:
        ok(await line.books.transfer(MINA, OMAR, "4.00"))
        dropped = ok(await line.books.transfer(MINA, OMAR, "1.00"))["id"].encode()
        ok(await line.books.transfer(MINA, OMAR, "2.00"))
        await world.audit()
    await world.restore("ledger")
    every, world.records_a_fetch = world.events, 1
    world.events = [record for record in every if dropped not in record.value]
    async with world.running() as line:
        for _ in range(2):
            report = await world.recover()
            assert (report.released, set(report.lost)) == (False, {code(MINA), code(OMAR)})
            assert await line.books.balances(OMAR) == ["0.00"]
        world.events = every
        assert (await world.recover()).released
        assert await line.books.balances(OMAR) == ["7.00"]


@pytest.mark.long
async def test_payments_that_went_back_without_being_named_asks_its_rails_first(world, monkeypatch):
    async with world.running() as line:
        await line.unanswered("1.00")
        await world.back_up()
        await line.pay(MINA, OMAR, "2.00")
        await world.audit()
    await world.put_back(*world.services)
    await marking.mark(world.target, ["ledger"])
    reinstate = lost_payments.reinstate

    async def and_be_killed(*arguments):
        assert await reinstate(*arguments)
        raise ConnectionError

    async with world.running():
        with monkeypatch.context() as patch, pytest.raises(ConnectionError):
            patch.setattr(lost_payments, "reinstate", and_be_killed)
            await world.recover()
        said = []
        assert (await world.recover(say=said.append)).released
        assert "Payments that their rails will be asked about first: 1" in said


@pytest.mark.long
async def test_a_restore_that_nobody_declared_is_noticed_at_start(world):
    async with world.running() as line:
        await line.pay(MINA, OMAR, "1.00")
        await customer(line)
        await world.back_up()
        await line.pay(MINA, OMAR, "2.00")
        await customer(line)
        await world.audit()
    async with world.running() as line:
        await world.audit()
        assert not any([(await status(line, s))["restore_since"] for s in world.services])
    await world.put_back(*world.services)
    async with world.running() as line:
        for service in ("ledger", "payments", "customers"):
            await eventually(partial(noticed, world, service))
        assert (await world.recover()).released
        assert await line.books.balances(OMAR) == ["3.00"]


async def test_a_running_ledger_notices_that_its_database_has_gone_back(world):
    async with world.running() as line:
        await world.back_up()
        await line.books.open("ada")
        ok(await line.books.transfer(MINA, "ada", "100.00"))
        await world.audit()
        await world.put_back("ledger")
        await eventually(lambda: refused_as_held(line))
        for told in ("payments", "readmodel"):
            await eventually(partial(is_held, line, told))
        assert (await world.recover()).released
        assert outcome(await line.books.transfer(MINA, OMAR, "100.00")) == "insufficient_funds"
        ok(await line.books.transfer("ada", OMAR, "100.00"))
        await world.audit()


async def noticed(world, service):
    return await world.database.sql(service, "SELECT 1 FROM restore WHERE cause = 'noticed'")


async def refused_as_held(line):
    response = await line.books.transfer(MINA, OMAR, "100.00")
    assert response.status_code == 503, response.text
    return "restored" in response.json()["detail"]


async def test_a_restore_never_replaces_books_unasked_and_goes_on_after_a_kill(world, monkeypatch):
    await world.back_up()
    async with world.running() as line:
        await line.books.fund(MINA, "1.00")
        with pytest.raises(Failure, match="is in use"):
            await world.restore()
    with pytest.raises(Failure, match="data here already, in ledger"):
        await world.restore(replace=False)
    dump = archive.dump_of(world.folder, "ledger")
    whole, manifest = dump.read_bytes(), archive.check(world.folder)
    dump.write_bytes(whole[: len(whole) * 9 // 10])
    with pytest.raises(Failure, match="pg_restore failed"):
        await world.restore(manifest=manifest)
    assert len(await world.database.sql("ledger", "TABLE journal")) == 2
    dump.write_bytes(whole)

    async def killed(*_):
        raise asyncio.CancelledError

    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(marking, "mark", killed)
        await world.restore()
    with pytest.raises(Problem, match="cut short"):
        await world.running().__aenter__()
    with pytest.raises(Problem, match="cut short"):
        await world.recover()
    first = await world.restore(replace=False)
    assert len(await world.database.sql("ledger", "TABLE journal")) == 1
    with pytest.raises(Failure, match="data here already"):
        await world.restore(replace=False)
    with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
        patch.setattr(marking, "mark", killed)
        await world.restore("payments")
    # Another restore ends that one, and must not forget that payments went back.
    assert await world.restore("ledger") > first > 1
    assert await world.database.sql("payments", "SELECT FROM restore WHERE cause = 'restored'")


async def test_a_backup_is_private_and_refused_unless_it_is_whole(world):
    manifest = await world.back_up()
    assert manifest.one_moment
    assert {path.stat().st_mode & 0o077 for path in (world.folder, *world.folder.iterdir())} == {0}
    with pytest.raises(Failure, match="not empty"):
        await world.back_up()
    dump = archive.dump_of(world.folder, "payments")
    for damage, said in (
        (lambda: dump.write_bytes(dump.read_bytes()[:-1] + b"?"), "payments.dump is damaged"),
        (dump.unlink, "payments.dump is missing"),
        (lambda: (world.folder / "manifest.json").write_text("{"), "manifest.json is damaged"),
        ((world.folder / "manifest.json").unlink, "cut short"),
    ):
        damage()
        with pytest.raises(Failure, match=said):
            archive.check(world.folder)


async def customer(line):
    return ok(await line.bank.customers.post("/v1/customers", json={"id": new_id(), "name": "Ada"}))


async def account_of(line, holder):
    path, body = f"/v1/customers/{holder['id']}/accounts", {"id": new_id(), "currency": "EUR"}
    return ok(await line.bank.customers.post(path, json=body, headers=WAIT))


async def test_money_that_was_stranded_before_a_restore_does_not_hold_the_rails(world):
    async with world.running() as line:
        await line.books.open("liability.suspense.EUR")
        await line.books.fund("liability.suspense.EUR", "5.00")
        await world.back_up()
    await world.restore()
    async with world.running():
        (to_do,) = (await world.recover_fully()).to_do
        assert to_do.startswith("liability.suspense.EUR holds 5.00")
