"""Charges, chargebacks and loans come back as they stood, and the acquirer's record agrees."""

from contextlib import asynccontextmanager
from decimal import Decimal

import httpx
import pytest
from starlette.routing import Router

from counterfoil.cli.sandbox.acquirer import Acquirer
from counterfoil.cli.sandbox.script import Script
from counterfoil.cli.stack.rails import CALLBACK_PATH
from support.basics import eventually, new_id, ok, refusal
from support.books import code
from support.days import Days
from support.lending import Borrower, headroom
from support.listening import listening
from support.outside import QUICK, key_of
from support.repeating import Repeater
from support.restoring import Outlasting

FLOAT, SUSPENSE = "asset.float.acquirer.EUR", "liability.suspense.EUR"
CARD = {"rail": "acquirer", "account": "tok_card", "name": "Zoë Würth"}


class WithAcquirer(Outlasting):
    """The simulated acquirer outlasts the restore too. `callbacks` are all that it has made."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.acquirer, self.callbacks = Acquirer(Script()), []

    @asynccontextmanager
    async def running(self):
        async def readmodel(scope, receive, send):
            await self.line.bank.apis["readmodel"](scope, receive, send)

        async def note(request):
            self.callbacks.append(request)

        login = {name: getattr(self.acquirer, name) for name in ("api_key", "callback_secret")}
        async with (
            listening(Router(self.acquirer.routes)) as url,
            listening(readmodel) as readmodel_url,
            super().running(
                rails={"acquirer": {"url": url, **login, **QUICK}}, readmodel_url=readmodel_url
            ) as line,
        ):
            transport = httpx.ASGITransport(line.bank.apis["payments"])
            http = httpx.AsyncClient(transport=transport, event_hooks={"request": [note]})
            async with self.acquirer.calling_back(http, f"http://service{CALLBACK_PATH}"):
                yield line

    async def at_rest(self):
        await eventually(lambda: not any(entry.owed for entry in self.acquirer.record))
        await self.audit()


@pytest.fixture
def world(database, tmp_path, monkeypatch):
    world = WithAcquirer(database, tmp_path / "backup", monkeypatch)
    world.records_a_fetch = 5
    return world


async def charge(line, amount, to):
    return ok(await line.post("payments", destination=to, amount=amount, payer=CARD))


async def state(world, line):
    return await world.balances(), {payment["id"]: payment for payment in await line.find()}


@pytest.mark.long
@pytest.mark.parametrize("services", [(), ("payments",), ("ledger",)], ids=str)
async def test_a_divided_chargeback_on_a_swept_float_comes_back_and_is_not_taken_again(
    world, services
):
    repeater = Repeater()
    async with world.running() as line:
        books = line.books
        await books.open("mina", "omar", "gone", "float", "asset.bank.EUR")
        ok(await books.control("close", "gone"))
        early = await charge(line, "1000.00", "mina")
        await world.at_rest()
        await world.back_up()
        repeater.watch(line)
        assert (await charge(line, "5.00", "gone"))["code"] == "account_closed"
        late = await charge(line, "50.00", "omar")
        ok(await line.refund(early, "0.01"))
        ok(await line.refund(late, "20.00"))
        ok(await books.transfer("asset.bank.EUR", FLOAT, "1029.99"))
        await world.acquirer.send_back(key_of(early))
        (excess,) = await eventually(lambda: line.find(status="needs_attention"))
        await line.until(early, "returned")
        await world.at_rest()
        before = await state(world, line)
        assert await books.balances("mina", FLOAT, SUSPENSE) == ["0.00", "-1000.00", "-0.01"]
    await world.restore(*services)

    async with world.running() as line:
        books = line.books
        await world.recover_fully()
        assert await state(world, line) == before
        assert await repeater.repeat(line) == {}
        for callback in list(world.callbacks):
            ok(await line.http.send(callback))
        await world.at_rest()
        assert await state(world, line) == before
        assert refusal(await line.refund(early, "0.01")) == (422, "not_refundable")
        assert refusal(await line.refund(late, "30.01")) == (422, "exceeds_refundable")
        await world.acquirer.send_back(key_of(late))
        await line.until(late, "returned")
        await books.fund("mina", "0.01")
        ok(await line.resolve(excess, "move", account=code("mina")))
        await line.until(excess, "completed")
        await world.at_rest()
        assert await books.balances("omar", SUSPENSE) == ["0.00", "-20.00"]
        moved = sum(entry.change for entry in world.acquirer.record)
        assert await line.balance(FLOAT) == moved - Decimal("1029.99")


@pytest.mark.long
async def test_a_loan_is_paid_out_once_and_a_future_credit_stays_unavailable(world):
    repeater = Repeater()
    async with world.running() as line:
        bank, books = line.bank, line.books
        bank.books = books
        await books.open("float")
        borrower = await Borrower.join(bank, deposit="1000.00")
        await world.audit()
        await world.back_up()
        repeater.watch(line)
        await Days(books).product("personal", "loan", "0.0365", "daily")
        await headroom(bank)
        loan = ok(await borrower.borrow("100.00"))
        assert loan["status"] == "paid_out"
        await world.next_day(line)
        await line.pay(borrower.account, loan["account"], "40.00")
        ok(await books.transfer("float", borrower.account, "7.00", effective_date="2999-01-01"))
        freezes = [new_id(), new_id()]
        for id, scope in zip(freezes, ("all", "debits"), strict=True):
            ok(await books.control("freeze", borrower.account, id, scope=scope))
        ok(await books.control("unfreeze", borrower.account, freeze=freezes[0]))
        await world.audit()
        before = await state(world, line)
    await world.restore()

    async with world.running() as line:
        await world.recover_fully()
        assert await repeater.repeat(line) == {}
        await world.audit()
        assert await state(world, line) == before
        assert await line.books.funds(borrower.account) == ("1067.00", "0.00", "1060.00")
        assert await line.books.balances(loan["account"]) == ["60.01"]
        in_force = await line.bank.ledger.get(f"/v1/accounts/{code(borrower.account)}/freezes")
        assert freezes[1] in in_force.text
