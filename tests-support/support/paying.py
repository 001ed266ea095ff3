"""The payments API in short words."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

from counterfoil.cli.verify.agreement import Snapshots, payments_posted
from counterfoil.common.database import connected
from support.basics import eventually, every_item, new_id, ok
from support.books import code

WAIT = {"Prefer": "wait=30"}


def soon(**span):
    return (datetime.now(UTC) + timedelta(**span)).isoformat()


class Paying:
    def __init__(self, bank):
        self.bank = bank
        self.http = bank.payments

    async def post(self, path, wait=True, **body):
        """Names are turned into account codes, and the request gets an id unless it is None."""
        body = {"id": new_id()} | body
        body |= {end: code(body[end]) for end in ("source", "destination") if end in body}
        body = {name: value for name, value in body.items() if value is not None}
        return await self.http.post(f"/v1/{path}", json=body, headers=WAIT if wait else {})

    async def pay(self, source, destination, amount, **more):
        ends = {"source": source, "destination": destination}
        return ok(await self.post("payments", **ends, amount=amount, **more))

    async def corridor(self, source, destination, *fees, **more):
        pair = {"source_currency": source, "destination_currency": destination}
        return ok(await self.post("corridors", **pair, fees=fees, **more))

    async def rate(self, source, destination, rate, **more):
        pair = {"source_currency": source, "destination_currency": destination}
        return await self.post("rates", **pair, rate=rate, **{"valid_until": soon(hours=1)} | more)

    async def quote(self, source, amount, **more):
        return await self.post("quotes", source=source, amount=amount, **more)

    async def execute(self, quote, **more):
        return await self.post("payments", quote=quote["id"], **more)

    async def refund(self, payment, amount=None, **more):
        return await self.post(f"payments/{payment['id']}/refunds", amount=amount, **more)

    async def cancel(self, payment, **more):
        return await self.post(f"payments/{payment['id']}/cancel", id=None, **more)

    async def resolve(self, payment, outcome, **more):
        path = f"payments/{payment['id']}/resolve"
        return await self.post(path, outcome=outcome, **{"reason": "checked by phone"} | more)

    async def replay(self, **more):
        return ok(await self.post("payments/replay", id=None, **more))["replayed"]

    async def get(self, payment):
        return ok(await self.http.get(f"/v1/payments/{payment['id']}"))

    async def bring_forward(self, *scheduled):
        """Makes the time of these scheduled payments come now."""
        for payment in scheduled:
            await self.bank.database.sql(
                "payments",
                """
                UPDATE payment SET due_at = now(),
                    body = convert_to(replace(convert_from(body, 'utf8'), $2, $3), 'utf8')
                WHERE id = $1
                """,
                *(payment["id"], payment["execute_at"], soon()),
            )

    async def until(self, payment, status):
        async def reached():
            now = await self.get(payment)
            return now if now["status"] == status else None

        return await eventually(reached)

    async def find(self, **query):
        return await every_item(self.http, "/v1/payments", **query)

    async def audit(self):
        """Each payment's journals add up to what it says, as `counterfoil verify` would find.

        Like `verify`, it gives the payments that are under way time to end.
        """
        deadline = time.monotonic() + 30
        while (faults := await self._faults()) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        assert faults == []

    async def _faults(self):
        dsn = self.bank.database.dsn
        async with (
            connected(dsn("payments"), "payments") as payments,
            connected(dsn("ledger"), "ledger") as ledger,
            payments.transaction(),
            ledger.transaction(),
        ):
            at = Snapshots(None, None, payments, ledger, datetime.now(UTC))
            return [fault async for fault in payments_posted(at)]
