"""A bank that can lend: its read model listens on loopback, where customers asks it."""

from contextlib import asynccontextmanager
from datetime import datetime

from support.basics import eventually, new_id, ok
from support.books import Books
from support.days import Days
from support.in_process import in_process
from support.listening import listening
from support.paying import WAIT


@asynccontextmanager
async def lending_bank(database, **settings):
    """All five services, with a float and the products `saver` and `personal`."""
    async with (
        in_process(database, "ledger", "payments", "readmodel", **settings) as bank,
        listening(bank.apis["readmodel"]) as url,
    ):
        await bank.start("customers", "outbox-relay", readmodel_url=url, **settings)
        bank.readmodel_url, bank.books = url, Books(bank.ledger)
        await bank.books.open("float")
        await Days(bank.books).product("saver", "deposit", "0.015", "monthly")
        await Days(bank.books).product("personal", "loan", "0.0365", "monthly")
        yield bank


class Borrower:
    """A customer with an account in euros."""

    def __init__(self, bank, id, account):
        self.bank, self.id, self.account = bank, id, account

    @classmethod
    async def join(cls, bank, deposit=None):
        id = new_id()
        ok(await bank.customers.post("/v1/customers", json={"id": id, "name": "A borrower"}))
        body = {"id": new_id(), "currency": "EUR"}
        opening = bank.customers.post(f"/v1/customers/{id}/accounts", json=body, headers=WAIT)
        account = ok(await opening)["code"]
        if deposit:
            await bank.books.fund(account, deposit)
        return cls(bank, id, account)

    async def borrow(self, amount, headers=WAIT, through=None, **more):
        body = {"id": new_id(), "destination": self.account, "product": "personal"}
        return await (through or self.bank).customers.post(
            f"/v1/customers/{self.id}/loans", json=body | {"amount": amount} | more, headers=headers
        )

    async def loan(self, id):
        return ok(await self.bank.customers.get(f"/v1/customers/{self.id}/loans/{id}"))


async def headroom(bank, currency="EUR"):
    """A reading that has all that is committed now."""
    ((now,),) = await bank.database.sql("ledger", "SELECT clock_timestamp()")

    async def current():
        reading = ok(await bank.readmodel.get(f"/v1/headroom/{currency}"))
        return reading["as_of"] and datetime.fromisoformat(reading["as_of"]) > now and reading

    return await eventually(current)
