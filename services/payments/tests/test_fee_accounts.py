"""The ledger keeps open any account that a corridor names for a fee."""

from counterfoil.cli.stack.services import EVERY
from support.basics import eventually, ok, refusal
from support.books import Books
from support.in_process import in_process
from support.paying import Paying

COMMISSION = "revenue.commission.EUR"


async def test_a_fee_account_is_kept_open_from_when_a_corridor_names_it(database):
    async def is_open():
        return (await books.account(COMMISSION))["status"] == "open"

    async def is_kept():
        return await database.sql("ledger", "TABLE payments_account")

    async with in_process(database, *EVERY) as bank:
        books = Books(bank.ledger)
        await books.open(COMMISSION)
        ok(await books.control("close", COMMISSION))
        await Paying(bank).corridor("EUR", "EUR", {"account": COMMISSION, "fixed": "1.00"})
        await eventually(is_open)
        assert refusal(await books.control("close", COMMISSION)) == (422, "system_account")
    # An earlier release's ledger was never told.
    await database.sql("ledger", "DELETE FROM payments_account")
    async with in_process(database, *EVERY):
        await eventually(is_kept)
