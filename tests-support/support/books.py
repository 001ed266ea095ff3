"""The ledger's API in short words, so that a test reads like a small ledger."""

from collections import defaultdict

from counterfoil.common.database import connected
from counterfoil.ledger import audit
from support.basics import new_id, ok


def code(name):
    """`float` is the bank's euros, `mina` is a customer's, and `mina.JPY` is her yen."""
    if name.count(".") > 1:
        return name
    name, _, currency = name.partition(".")
    prefix = "asset.float.bank" if name == "float" else f"liability.customer.{name}"
    return f"{prefix}.{currency or 'EUR'}"


def transfer(debit, credit, amount, id=None, **more):
    return {
        "id": id or new_id(),
        "debit": code(debit),
        "credit": code(credit),
        "amount": amount,
        **more,
    }


def journal(*lines, id=None, **more):
    """Each line is like "debit mina 1.50"."""
    entries = [
        {"direction": direction, "account": code(name), "amount": amount}
        for direction, name, amount in map(str.split, lines)
    ]
    return {"id": id or new_id(), "entries": entries, **more}


def outcome(response):
    return "posted" if response.is_success else response.json()["code"]


async def faults(database, head=None):
    """What `verify` finds wrong with the ledger's own tables and seals."""
    async with connected(database.dsn("ledger"), "ledger") as tx, tx.transaction():
        checks = audit.faults(tx), audit.seal_faults(tx, head)
        return "\n".join([fault for check in checks async for fault in check])


class Books:
    def __init__(self, http):
        self.http = http
        self.ids = defaultdict(new_id)

    async def open(self, *names, **fields):
        for name in names:
            ok(await self.http.post("/v1/accounts", json={"code": code(name), **fields}))

    async def transfer(self, *arguments, **more):
        return await self.http.post("/v1/transfers", json=transfer(*arguments, **more))

    async def journal(self, *lines, **more):
        return await self.http.post("/v1/journals", json=journal(*lines, **more))

    async def reverse(self, journal_id, id=None):
        return await self.http.post(
            f"/v1/journals/{journal_id}/reversal", json={"id": id or new_id()}
        )

    async def fund(self, name, amount):
        return ok(await self.transfer(f"float.{code(name).rpartition('.')[2]}", name, amount))

    async def account(self, name):
        return ok(await self.http.get(f"/v1/accounts/{code(name)}"))

    async def balances(self, *names):
        return [(await self.account(name))["posted"] for name in names]

    async def play(self, table):
        """Post the rows of `id debit credit amount expect`, checking each."""
        for row in table.strip().splitlines()[1:]:
            label, debit, credit, amount, expected = row.split()
            response = await self.transfer(debit, credit, amount, id=self.ids[label])
            assert outcome(response) == expected, f"{row.strip()}: {response.text}"

    async def hold(self, name, amount, id=None, **more):
        body = {"id": id or new_id(), "account": code(name), "amount": amount, **more}
        return await self.http.post("/v1/holds", json=body)

    async def capture(self, hold, credit=None, id=None, **more):
        body = {"id": id or new_id(), "credit": credit and code(credit), **more}
        return await self.http.post(f"/v1/holds/{hold}/capture", json=body)

    async def release(self, hold, id=None):
        return await self.http.post(f"/v1/holds/{hold}/release", json={"id": id or new_id()})

    async def control(self, verb, name, id=None, **more):
        body = {"id": id or new_id(), **more}
        return await self.http.post(f"/v1/accounts/{code(name)}/{verb}", json=body)

    async def funds(self, name, **query):
        """Posted, held and available."""
        account = ok(await self.http.get(f"/v1/accounts/{code(name)}", params=query))
        return account["posted"], account["held"], account["available"]
