"""Clients of a running stack that keep their own record, and retry as the docs say to."""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager

import httpx

from support.basics import eventually, new_id, ok
from support.books import Books, code

PEOPLE = ["ana", "ben", "mina", "omar", "zara"]
OPENING = 100


async def insist(client, method, path, **request):
    """Send the same request until it gets an answer that is not 503."""

    async def attempt():
        try:
            response = await client.request(method, path, **request)
        except httpx.TransportError:
            return None
        return response if response.status_code != 503 else None

    return ok(await eventually(attempt, 120))


class Traffic:
    def __init__(self, stack):
        self.books = Books(stack.client("ledger"))
        self.payments = stack.client("payments")
        self.accepted = []
        self._random = random.Random(2)

    async def open_accounts(self):
        await self.books.open("float", *PEOPLE)
        for name in PEOPLE:
            await self.books.fund(name, str(OPENING))

    async def pay(self, **headers):
        source, destination = map(code, self._random.sample(PEOPLE, 2))
        amount = str(self._random.randint(1, 60))
        body = {"id": new_id(), "source": source, "destination": destination, "amount": amount}
        payment = await insist(self.payments, "POST", "/v1/payments", json=body, headers=headers)
        self.accepted.append(body)
        return payment

    @asynccontextmanager
    async def flowing(self, clients=6):
        stopping = False

        async def keep_paying():
            while not stopping:
                await self.pay()
                await asyncio.sleep(0.03)  # pacing: the stack shares these cores

        async with asyncio.TaskGroup() as group:
            for _ in range(clients):
                group.create_task(keep_paying())
            yield
            stopping = True

    async def until_a_payment_ends(self):
        async def ends():
            return (await self.pay(Prefer="wait=5"))["status"] != "pending"

        await eventually(ends, 120)

    def expected_balances(self, payments):
        balances = Counter(dict.fromkeys(map(code, PEOPLE), OPENING))
        for body in self.accepted:
            if payments[body["id"]]["status"] == "completed":
                balances[body["source"]] -= int(body["amount"])
                balances[body["destination"]] += int(body["amount"])
        return {account: f"{balance}.00" for account, balance in balances.items()}
