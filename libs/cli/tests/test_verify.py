"""`verify` passes sound books, and names each kind of damage."""

import asyncio
import json

import pytest

from counterfoil.cli import rebuilding
from counterfoil.cli.verify.audit import verify
from support.basics import new_id, ok, refusal
from support.books import code

MINA = f"(SELECT id FROM account WHERE code = '{code('mina')}')"
NO_JOURNAL = "00000000-0000-4000-8000-000000000000"


def rewritten(**fields):
    status = f"status = '{fields['status']}', " if "status" in fields else ""
    body = f"convert_from(body, 'utf8')::jsonb || '{json.dumps(fields)}'"
    return f"UPDATE payment SET {status}body = convert_to(({body})::text, 'utf8')"


async def pay(bank, amount, wait=30):
    body = {"id": new_id(), "source": code("mina"), "destination": code("omar"), "amount": amount}
    ok(await bank.payments.post("/v1/payments", json=body, headers={"Prefer": f"wait={wait}"}))


@pytest.fixture
async def sound(bank):
    await bank.books.fund("mina", "100")
    await pay(bank, "10")
    await pay(bank, "1000")
    customer = ok(await bank.customers.post("/v1/customers", json={"id": new_id(), "name": "A"}))
    account = {"id": new_id(), "currency": "EUR"}
    ok(await bank.customers.post(f"/v1/customers/{customer['id']}/accounts", json=account))
    report = await verify(bank.database.target(), 30)
    assert (report.first_faults, report.journals) == ([], 2)
    return bank


@pytest.mark.parametrize(
    ("service", "damage", "said"),
    [
        (
            "ledger",
            f"UPDATE position SET balance = 1 WHERE account = {MINA}",
            "mina.EUR has a position of 1 ",
        ),
        ("ledger", f"DELETE FROM position WHERE account = {MINA}", "mina.EUR has no position"),
        (
            "ledger",
            "UPDATE entry SET amount = 9 WHERE journal = 4 AND line = 1",
            "is unbalanced in EUR",
        ),
        (
            "ledger",
            "UPDATE entry SET amount = 9 WHERE journal = 4",
            "mina.EUR has a broken history",
        ),
        ("ledger", "DELETE FROM entry WHERE journal = 4", "has 0 of its 2 entries"),
        ("ledger", "DELETE FROM journal WHERE number = 4", "which is missing"),
        ("ledger", "DELETE FROM outcome", "exactly one outcome"),
        ("ledger", f"UPDATE account SET floor = 9500 WHERE id = {MINA}", "under its floor"),
        ("payments", "UPDATE payment SET status = 'failed'", "PAY-000001 is filed as failed"),
        ("payments", rewritten(status="failed"), "PAY-000001 is failed, and differs"),
        ("payments", rewritten(status="completed"), "PAY-000002 is completed, and differs"),
        ("payments", rewritten(amount="0.01"), "PAY-000001 is completed, and differs"),
        ("payments", rewritten(journals=[]), "does not list its journal"),
        ("payments", rewritten(journals=[NO_JOURNAL]), "which the ledger lacks"),
        ("payments", "DELETE FROM payment", "has no payment for it"),
        ("payments", rewritten(status="pending") + ", due_at = '2999-01-01'", "still pending"),
        ("customers", "DELETE FROM account", "belongs to none"),
        ("readmodel", "UPDATE balance SET posted = posted + 1", "mina.EUR is 9001 minor units"),
        (
            "readmodel",
            "UPDATE balance SET version = 1, posted = 10000 WHERE version = 2",
            "mina.EUR is 10000",
        ),
        ("readmodel", "DELETE FROM balance", "lacks account"),
        ("readmodel", "UPDATE total SET amount = amount + 3", "EUR asset total is out by 3"),
        ("readmodel", "UPDATE tally SET count = 9 WHERE name = 'journals'", "counts 9 journals"),
        ("readmodel", "UPDATE payment SET status = 'failed'", "PAY-000001 as failed"),
    ],
)
async def test_damage_is_named(sound, service, damage, said):
    await sound.database.tamper(service, damage)
    report = await verify(sound.database.target(), 0)
    assert any(said in fault for fault in report.first_faults), report.first_faults


async def test_rebuilding_positions_mends_them(sound):
    await sound.database.tamper(
        "ledger",
        f"UPDATE position SET balance = 1 WHERE version = 1; "
        f"DELETE FROM position WHERE account = {MINA}",
    )
    assert refusal(await sound.books.transfer("mina", "omar", "1")) == (503, "unavailable")
    assert await rebuilding.positions(sound.database.target()) == 3
    assert await sound.books.balances("float", "mina", "omar") == ["100.00", "90.00", "10.00"]
    assert (await verify(sound.database.target(), 30)).faults == 0


async def test_a_busy_system_passes(sound):
    async def keep_paying():
        while True:
            await pay(sound, "0.01", wait=0)

    paying = asyncio.create_task(keep_paying())
    reports = [await verify(sound.database.target(), 60) for _ in range(3)]
    assert not paying.done()
    paying.cancel()
    assert [report.first_faults for report in reports] == [[], [], []]
    assert reports[-1].journals > reports[0].journals


async def test_stranded_money_and_an_abandoned_payment_fail_the_audit(sound):
    await sound.books.open("liability.suspense.EUR")
    ok(await sound.books.transfer("mina", "liability.suspense.EUR", "5"))
    report = await verify(sound.database.target(), 30)
    assert (report.faults, report.differences) == (1, [])
    assert report.first_faults[0].startswith("liability.suspense.EUR holds 5.00 with no open")
    await sound.database.tamper("payments", rewritten(status="pending"))
    report = await verify(sound.database.target(), 0)
    assert "PAY-000001 is pending, and nothing is due" in report.first_unattended[1]
