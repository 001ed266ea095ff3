"""One request posts an account's interest, sweeps it and closes it, or changes nothing."""

from datetime import date, timedelta

import asyncpg
import pytest

from counterfoil.common.database import connected
from counterfoil.common.messages import commands
from counterfoil.ledger.interest import accruing
from support.basics import new_id, ok, refusal
from support.books import Books, code, outcome, transfer
from support.days import Days, faults
from support.in_process import in_process

LOAN, RESERVE = "asset.loan.omar.EUR", "asset.reserve.central.EUR"
EXPENSE = "expense.interest.deposit.EUR"
JANUARY = date(date.today().year + 1, 1, 1)  # noqa: DTZ011
OMAR, CARDS = code("omar"), "ledger.commands.cards"


@pytest.fixture
async def days(database):
    """Mina has 1,000,000.00, which earns 100.00 a day and is paid monthly."""
    async with in_process(database, "ledger", sandbox=True) as services:
        days = Days(Books(services.ledger))
        days.services = services
        await days.books.open("float", floor=None)
        await days.books.open("omar")
        await days.begin_on(database, JANUARY)
        await days.product("saver", "deposit", "0.0365", "monthly")
        await days.books.open("mina", product="saver")
        await days.books.fund("mina", "1000000")
        yield days


async def close(days, name="mina", **more):
    return await days.books.control("close", name, **more)


async def rehearse(days, **body):
    path = f"/v1/accounts/{code('mina')}/close?dry_run=true"
    return await days.http.post(path, json={"id": new_id(), **body})


async def test_a_refused_closing_changes_nothing(days):
    for _ in range(5):
        await days.advance(1)
        before = await days.books.account("mina"), await days.accrual("mina")
        await days.services.take_outbox("ledger")
        assert refusal(await close(days)) == (422, "account_not_empty")
        assert (await days.books.account("mina"), await days.accrual("mina")) == before
        events = await days.services.take_outbox("ledger")
        assert [type for type, _ in events] == ["command_refused"]
    await days.advance_to(JANUARY.replace(month=2))
    assert await days.books.balances("mina") == ["1003100.00"]


async def test_a_closing_pays_interest_once_and_sweeps_the_balance(days, database):
    await days.advance(10)
    await days.services.take_outbox("ledger")
    would = ok(await rehearse(days, pay_to=OMAR))
    assert await days.services.take_outbox("ledger") == []
    closed = ok(await close(days, id=would["id"], pay_to=OMAR))
    assert closed | {"recorded_at": None} == would | {"recorded_at": None}
    _, interest, sweep, change = [body for _, body in await days.services.take_outbox("ledger")]
    assert change == closed and closed["journals"] == [interest["id"], sweep["id"]]
    assert [(j["kind"], j["operation_id"]) for j in (interest, sweep)] == [
        ("interest", closed["id"]),
        ("closing", closed["id"]),
    ]
    assert ok(await close(days, id=closed["id"], pay_to=OMAR)) == closed
    assert outcome(await close(days, id=closed["id"])) == "id_conflict"
    await days.advance(25)
    assert await days.books.balances("mina", "omar", EXPENSE) == ["0.00", "1001000.00", "1000.00"]
    assert await faults(database) == []


async def test_a_sweep_obeys_freezes_floors_and_currency(days):
    books = days.books
    await days.advance(1)
    await books.open("omar.USD", "asset.float.empty.EUR", "ana")
    ok(await books.control("freeze", "ana"))

    async def refused(**body):
        dry, real = outcome(await rehearse(days, **body)), outcome(await close(days, **body))
        assert dry == real
        return real

    for name, why in {
        "omar.USD": "currency_mismatch",
        "mina": "same_account",
        "nobody": "unknown_account",
        "ana": "account_frozen",
        "asset.float.empty.EUR": "insufficient_funds",
    }.items():
        assert await refused(pay_to=code(name)) == why
    hold = ok(await books.hold("mina", "1"))
    assert await refused(pay_to=OMAR) == "account_not_empty"
    ok(await books.release(hold["id"]))
    ok(await books.control("freeze", "mina", scope="debits"))
    assert await refused(pay_to=OMAR) == "account_frozen"
    assert await books.balances("mina") == ["1000000.00"]
    assert (await books.http.get(f"/v1/accounts/{EXPENSE}")).status_code == 404
    await books.open("ravi", floor=None)
    ok(await books.transfer("ravi", "omar", "5"))
    assert outcome(await close(days, "ravi", pay_to=OMAR)) == "account_not_empty"


async def test_a_closing_counts_what_was_backdated_just_before_it(days, database):
    await days.advance(10)
    late = transfer("float", "mina", "500000", effective_date=str(JANUARY + timedelta(6)))
    closing = {"id": new_id(), "account": code("mina"), "pay_to": OMAR}
    both = [(commands.POST_TRANSFER, late), (commands.CLOSE_ACCOUNT, closing)]
    await days.services.send_each(CARDS, *both)
    await days.advance(1)
    assert await days.books.balances("omar", EXPENSE) == ["1501200.00", "1200.00"]
    assert await faults(database) == []


@pytest.mark.parametrize("step", ["accrue", "_post"])
async def test_a_closing_during_the_days_run_pays_the_cycle_once(days, database, monkeypatch, step):
    await days.advance(30)
    original = getattr(accruing.Interest, step)

    async def close_first(*arguments):
        monkeypatch.undo()
        ok(await close(days, pay_to=OMAR))
        return await original(*arguments)

    monkeypatch.setattr(accruing.Interest, step, close_first)
    await days.advance(2)
    assert await days.books.balances("omar", EXPENSE) == ["1003100.00", "3100.00"]
    assert await faults(database) == []


async def test_a_loan_and_a_reserve_close_mid_cycle(days, database):
    books = days.books
    await days.product("loan", "loan", "0.12", "monthly")
    await days.product("base", "reserve", "0.0365", "monthly")
    await books.open(LOAN, product="loan")
    await books.open(RESERVE, product="base")
    ok(await books.transfer(LOAN, "omar", "1000"))
    ok(await books.transfer(RESERVE, "float", "160150"))
    await days.advance(21)
    assert outcome(await close(days, LOAN, pay_to=OMAR)) == "insufficient_funds"
    await books.fund("omar", "6.90")
    ok(await close(days, LOAN, pay_to=OMAR))
    ok(await close(days, RESERVE, pay_to=code("float")))
    await days.advance(11)
    earned = "revenue.interest.loan.EUR", "revenue.interest.reserve.EUR"
    assert await books.balances("omar", *earned) == ["0.00", "6.90", "21.00"]
    assert await faults(database) == []


SYSTEM = [
    *("liability.in_transit", "liability.suspense", "liability.clearing.uk", "equity.fx_position"),
    *("revenue.rounding", "revenue.fee.platform", "asset.float.acquirer"),
    *("expense.interest.deposit", "revenue.interest.loan", "revenue.interest.reserve"),
]


async def test_an_account_that_a_service_depends_on_cannot_be_closed(books, ledger):
    codes = [f"{name}.EUR" for name in (*SYSTEM, "revenue.commission")]
    await books.open(*codes, "revenue.rent.EUR", "asset.float.petty_cash.EUR")
    await ledger.send("ledger.commands.payments", commands.OPEN_ACCOUNT, {"code": codes[-1]})
    for each in (*codes, "float"):
        assert refusal(await books.control("close", each)) == (422, "system_account")
    for each in ("revenue.rent.EUR", "asset.float.petty_cash.EUR"):
        ok(await books.control("close", each))


async def test_a_closed_account_is_reopened_when_payments_needs_it(books, ledger):
    fees = "revenue.commission.EUR"
    await books.open(fees)
    ok(await books.control("close", fees))
    await ledger.send("ledger.commands.payments", commands.OPEN_ACCOUNT, {"code": fees})
    ok(await books.transfer("float", fees, "1"))


async def test_a_system_account_that_an_earlier_release_closed_is_reopened_at_start(database):
    suspense = "liability.suspense.EUR"
    async with in_process(database, "ledger") as services:
        await Books(services.ledger).open("float", suspense)
    control = """
        INSERT INTO account_change (
            recorded_at, version, account, epoch, id, fingerprint, cause, actor, balance, held,
            status
        )
        SELECT now(), $2, id, 1, gen_random_uuid(), '', 'control', 'x', 0, 0, $3
        FROM account WHERE code = $1
    """
    async with connected(database.dsn("ledger"), "ledger") as sql:
        await sql.execute(control, suspense, 1, "closed")
        with pytest.raises(asyncpg.RaiseError, match="is closed"):
            await sql.execute(control, suspense, 2, "open")
    async with in_process(database, "ledger") as services:
        ok(await Books(services.ledger).transfer("float", suspense, "1"))
        _, change = (await services.take_outbox("ledger"))[-2]
        assert (change["action"], change["status"], change["version"]) == ("reopen", "open", 2)
    assert await faults(database) == []
