"""What the ledger did atomically comes back whole or not at all, and interest is paid once."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from counterfoil.cli.backups import marking
from counterfoil.common.ids import derive_id
from counterfoil.common.messages.envelope import Record
from counterfoil.ledger.days.runner import Runner
from support.bank_rail import MINA
from support.basics import new_id, ok
from support.books import code, outcome
from support.restoring import Outlasting, type_of

OMAR, INTEREST = "00000002", "expense.interest.deposit.EUR"
SAVER = {"code": "saver", "kind": "deposit", "annual_rate": "0.365", "cycle": "annual"}


@pytest.fixture
def world(database, tmp_path, monkeypatch):
    world = Outlasting(database, tmp_path / "backup", monkeypatch)
    world.records_a_fetch = 7
    return world


async def begin(line):
    """Mina has EUR 100.00, and Omar an empty account."""
    await line.fund("100.00")
    await line.books.open(OMAR)


def batch_of(count, own_ids=False):
    """Each journal pays Omar 1.00 of Mina's."""
    journal = {"debit": code(MINA), "credit": code(OMAR), "amount": "1.00"}
    ids = [{"id": new_id()} if own_ids else {} for _ in range(count)]
    return {"id": new_id(), "journals": [journal | id for id in ids]}


async def post(line, batch):
    return await line.bank.ledger.post("/v1/batches", json=batch)


def ledger_events(world):
    return [record for record in world.events if record.topic == "ledger.events"]


def lose(world, records):
    world.events = [record for record in world.events if not any(record is r for r in records)]


async def earn_a_day(world, line, *savers):
    """Each has 1,000.00, and 1.00 of interest that is not yet posted. Gives the business day."""

    async def today():
        return ok(await line.bank.ledger.get("/v1/day"))["date"]

    if (await today()).endswith("12-31"):
        await world.next_day(line)
    ok(await line.bank.ledger.post("/v1/products", json={"id": new_id(), **SAVER}))
    for saver in savers:
        await line.books.open(saver, product="saver")
        await line.books.fund(saver, "1000.00")
    await world.next_day(line)
    return await today()


@pytest.mark.parametrize("released", [False, pytest.param(True, marks=pytest.mark.long)])
async def test_a_batch_of_which_kafka_has_only_the_start_is_listed_and_not_posted(world, released):
    """With `released`, the events are those of a release that published no `batch_started`."""
    whole, cut = batch_of(10, own_ids=True), batch_of(20, own_ids=not released)
    async with world.running() as line:
        await begin(line)
        await world.back_up()
        ok(await post(line, whole))
        ok(await post(line, cut))
        await world.audit()
    lose(world, ledger_events(world)[-8:])
    if released:
        world.drop_events("batch_started")
    listed = derive_id("member", cut["id"], 0) if released else cut["id"]
    await world.restore("ledger")

    async with world.running() as line:
        for accept_losses in (False, True):
            report = await world.recover(accept_losses=accept_losses)
            assert (report.released, list(report.lost)) == (accept_losses, [listed])
            assert ("12 more" if released else "13 of this batch's 20") in report.lost[listed]
            assert await line.books.balances(MINA, OMAR) == ["90.00", "10.00"]
        assert [(await post(line, each)).status_code for each in (whole, cut)] == [200, 201]
        # Kafka keeps the part for ever, and a later recovery reads it again.
        await marking.mark(world.target, ["ledger"])
        await world.recover_fully(since=datetime.min.replace(tzinfo=UTC))
        assert await line.books.balances(MINA, OMAR) == ["70.00", "30.00"]


@pytest.mark.long
async def test_130_journals_of_a_batch_of_1000_do_not_come_back_alone(world):
    world.records_a_fetch, batch = 100, batch_of(1000)
    async with world.running() as line:
        await begin(line)
        await line.books.fund(MINA, "900.00")
        await world.back_up()
        ok(await post(line, batch))
        await world.audit()
    lose(world, ledger_events(world)[-871:])
    await world.restore()

    async with world.running() as line:
        report = await world.recover(accept_losses=True)
        assert "130 of this batch's 1,000" in report.lost[batch["id"]]
        assert await line.books.balances(MINA, OMAR) == ["1000.00", "0.00"]
        assert (await post(line, batch)).status_code == 201
        assert await line.books.balances(MINA, OMAR) == ["0.00", "1000.00"]


@pytest.mark.long
async def test_a_gap_that_was_accepted_is_not_reported_again(world):
    batch = batch_of(20)
    async with world.running() as line:
        await begin(line)
        await world.back_up()
        ok(await post(line, batch))
        ok(await line.books.transfer(MINA, OMAR, "0.50"))
        await world.audit()
    lose(world, ledger_events(world)[-9:-2])
    await world.restore("ledger")

    async with world.running() as line:
        for accept_losses in (False, True):
            report = await world.recover(accept_losses=accept_losses)
            assert set(report.lost) == {batch["id"], code(MINA), code(OMAR)}
        assert await line.books.balances(OMAR) == ["0.50"]
        assert (await post(line, batch)).status_code == 201
        await marking.mark(world.target, ["ledger"])
        await world.recover_fully(since=datetime.min.replace(tzinfo=UTC))
        assert await line.books.balances(OMAR) == ["20.50"]


@pytest.mark.long
async def test_a_batch_whose_funding_is_lost_waits_whole_and_is_covered_whole(world):
    batch = batch_of(110)
    async with world.running() as line:
        await begin(line)
        await world.back_up()
        await line.books.fund(MINA, "10.00")
        ok(await post(line, batch))
        await world.audit()
    funding = next(r for r in reversed(ledger_events(world)) if b"asset.float" in r.value)
    lose(world, [funding])
    await world.restore("ledger")

    async with world.running() as line:
        report = await world.recover(accept_losses=True)
        assert (report.released, list(report.lost)) == (True, [code(MINA)])
        assert await line.books.balances(MINA, OMAR) == ["0.00", "110.00"]
        covers = [p["amount"] for p in await line.find() if p["destination"] == code(MINA)]
        assert covers == ["10.00"]


async def test_a_closing_comes_back_with_its_interest_or_is_listed_and_can_be_sent_again(world):
    whole, cut = new_id(), new_id()
    async with world.running() as line:
        books = line.books
        await begin(line)
        await world.back_up()
        await earn_a_day(world, line, "ada", "bob")
        assert outcome(await books.control("close", "ada")) == "account_not_empty"
        first = ok(await books.control("close", "ada", whole, pay_to=code(OMAR)))
        ok(await books.transfer(OMAR, MINA, "1001.00"))
        await world.audit()
        before = await world.balances()
        ok(await books.control("close", "bob", cut, pay_to=code(OMAR)))
        await world.audit()
    *_, last = ledger_events(world)
    assert type_of(last) == "account_changed"
    lose(world, [last])
    await world.restore()

    async with world.running() as line:
        books = line.books
        report = await world.recover(accept_losses=True)
        assert (list(report.lost), report.to_do, report.differences) == ([cut], [], [])
        assert await world.balances() == before
        again = await books.control("close", "ada", whole, pay_to=code(OMAR))
        assert (again.status_code, again.json()["journals"]) == (200, first["journals"])
        assert (await books.control("close", "bob", cut, pay_to=code(OMAR))).status_code == 201
        await world.next_day(line)
        assert await books.balances(OMAR, INTEREST) == ["1001.00", "2.00"]


@pytest.mark.long
async def test_a_day_that_the_backup_has_half_run_is_finished_before_its_interest_is_spent(
    world, monkeypatch
):
    finish, turned, backed_up = Runner._finish, asyncio.Event(), asyncio.Event()

    async def finish_after_the_backup(*arguments):
        turned.set()
        await backed_up.wait()
        await finish(*arguments)

    async with world.running() as line:
        await begin(line)
        daily = {"id": new_id(), **SAVER, "cycle": "daily"}
        ok(await line.bank.ledger.post("/v1/products", json=daily))
        await line.books.open("ada", product="saver")
        await line.books.fund("ada", "1000.00")
        monkeypatch.setattr(Runner, "_finish", finish_after_the_backup)
        day = asyncio.create_task(world.next_day(line))
        await turned.wait()
        await world.back_up()
        backed_up.set()
        await day
        ok(await line.books.transfer("ada", OMAR, "1001.00"))
        await world.audit()
    await world.restore()

    async with world.running() as line:
        await world.recover_fully()
        assert await line.books.balances("ada", OMAR, INTEREST) == ["0.00", "1001.00", "1.00"]


class EarlierRelease:
    """Adds events to Kafka as release 6574ecc wrote them. Recovery does not read their balances."""

    def __init__(self, world, day, versions):
        self.world, self.day, self.versions = world, day, versions

    def journal(self, debit, credit, amount, **more):
        entries = [
            {"direction": side, "amount": amount, "balance": "0", **self._change(name)}
            for side, name in (("debit", debit), ("credit", credit))
        ]
        links = dict.fromkeys(("operation_id", "reverses", "captures"))
        body = {"kind": "transfer", "effective_date": self.day, "entries": entries, "metadata": {}}
        self._publish("journal_posted", body | links | more)

    def attempt_to_close(self, name, interest):
        """It posted the interest first, and then found that the account was not empty."""
        id = derive_id("interest", code(name), 1)
        self.journal(INTEREST, name, interest, id=id, kind="interest", owner="ledger:interest")
        why = {"code": "account_not_empty", "detail": "", "final": True, "operation_id": None}
        self._publish("command_refused", why)

    def close(self, name):
        state = {"posted": "0.00", "status": "closed", "floor": "0.00", "reason": None}
        self._publish("account_changed", state | self._change(name))

    def _change(self, name):
        version = self.versions[name] = self.versions.get(name, 0) + 1
        return {"account": code(name), "held": "0", "available": "0", "version": version}

    def _publish(self, type, body):
        by = {"id": new_id(), "owner": None, "actor": "ada", "region": "main", "epoch": 1}
        value = json.dumps(by | {"recorded_at": datetime.now(UTC).isoformat()} | body).encode()
        headers = [("ce_type", f"counterfoil.ledger.{type}.v1".encode())]
        self.world.events.append(Record("ledger.events", b"main", value, headers))


async def test_interest_that_an_earlier_release_paid_at_a_closing_is_paid_once(world):
    async with world.running() as line:
        await begin(line)
        day = await earn_a_day(world, line, "ada", "bob")
        await world.back_up()
        await world.audit()
    earlier = EarlierRelease(world, day, {"ada": 1, "bob": 1})
    earlier.attempt_to_close("ada", "1.00")
    earlier.journal("ada", OMAR, "1001.00")
    earlier.close("ada")
    earlier.attempt_to_close("bob", "1.00")
    await world.restore("ledger")

    async with world.running() as line:
        books = line.books
        await world.recover_fully()
        assert await books.balances("ada", "bob", OMAR) == ["0.00", "1001.00", "1001.00"]
        assert (await books.account("ada"))["status"] == "closed"
        ok(await books.control("close", "bob", pay_to=code(OMAR)))
        assert await books.balances(OMAR, INTEREST) == ["2002.00", "2.00"]
