"""Business days and products in short words, for a ledger with `sandbox=True`."""

from datetime import date, timedelta

from counterfoil.common.database import connected
from counterfoil.ledger import audit
from support.basics import every_item, new_id, ok
from support.books import code


async def faults(database):
    """What `counterfoil verify` finds in the ledger alone."""
    async with (
        connected(database.dsn("ledger"), "ledger") as connection,
        connection.transaction(isolation="repeatable_read"),
    ):
        return [fault async for fault in audit.faults(connection)]


class Days:
    def __init__(self, books):
        self.books = books
        self.http = books.http

    async def begin_on(self, database, day):
        """As if these new books had been opened on a later day, without running those between."""
        await database.sql(
            "ledger",
            """
            WITH first AS (UPDATE business_day SET day = $1), opened AS (UPDATE books SET day = $1)
            INSERT INTO clock_move SELECT gen_random_uuid(), $1, $1::date - day, '' FROM books
            """,
            day,
        )

    async def today(self):
        return date.fromisoformat(ok(await self.http.get("/v1/day"))["date"])

    async def advance(self, days):
        return await self.advance_to(await self.today() + timedelta(days))

    async def advance_to(self, day):
        return ok(await self.http.post("/v1/day/advance", json={"id": new_id(), "to": str(day)}))

    async def product(self, code, kind, rate, cycle, **more):
        body = {"id": new_id(), "code": code, "kind": kind, "annual_rate": rate, "cycle": cycle}
        return ok(await self.http.post("/v1/products", json=body | more))

    async def rate(self, product, rate, starts=None):
        body = {"id": new_id(), "annual_rate": rate, "starts": starts and str(starts)}
        return await self.http.post(f"/v1/products/{product}/rates", json=body)

    async def accrual(self, name):
        return ok(await self.http.get(f"/v1/accounts/{code(name)}/interest"))

    async def entries(self, name):
        return await every_item(self.http, f"/v1/accounts/{code(name)}/entries", limit=1000)
