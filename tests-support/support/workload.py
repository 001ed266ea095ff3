"""Programs that use the Python client as the docs say to, and keep their own record.

Any exception that the client raises after its retries fails the test.
"""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager
from decimal import Decimal

from counterfoil.client import Outsider
from support.basics import eventually

_FLOATS = ("asset.float.acquirer.EUR", "asset.float.bank.EUR")
_CARD = Outsider("acquirer", "tok_card")
_ABROAD = Outsider(
    "bank", "DE89370400440532013000", "Payee", bank="COBADEFF", customer_name="Payer"
)
_OPENING = 1_000_000


class Workload:
    def __init__(self, client):
        self.client = client
        self.accounts, self.customers, self.journals, self.payments = [], [], [], []
        self.balances = Counter()
        self._random = random.Random(7)

    async def open(self):
        for code in _FLOATS:
            await self.client.accounts.open(code)
        for _ in range(3):
            code = (await self._customer(wait=60)).code
            await self.client.journals.transfer(_FLOATS[1], code, str(_OPENING))
            self.accounts.append(code)
            self.balances[code] = _OPENING

    @asynccontextmanager
    async def flowing(self):
        stopping = False

        async def keep(act, pause):
            while not stopping:
                await act()
                await asyncio.sleep(pause)  # pacing: fifteen processes share these cores

        acts = [(self._transfer, 0.1), (self._transfer, 0.1), (self._pay, 0.1), (self._pay, 0.1)]
        acts += [(self._charge, 1), (self._pay_out, 1), (self._customer, 1), (self._read, 0.5)]
        async with asyncio.TaskGroup() as group:
            for act, pause in acts:
                group.create_task(keep(act, pause))
            yield
            stopping = True

    async def until_work_goes_on(self):
        """A payment that was begun after this call has ended, and a transfer has been posted."""
        journals = len(self.journals)

        async def pays():
            return (await self._pay()).status == "completed"

        await eventually(pays, 180)
        await eventually(lambda: len(self.journals) > journals)

    async def until_all_have_ended(self):
        async def none_pending():
            return not [each async for each in self.client.payments.search(status="pending")]

        await eventually(none_pending, 180)

    async def check(self):
        client = self.client
        payments = [payment async for payment in client.payments.search()]
        assert sorted(p.id for p in payments) == sorted(self.payments)
        assert len({p.reference for p in payments}) == len(payments)
        assert Counter(p.status for p in payments) == {"completed": len(payments)}
        assert {end for p in payments for end in (p.source, p.destination)} >= set(_FLOATS)
        assert set(self.journals) <= {journal.id async for journal in client.journals.search()}
        assert sorted([each.id async for each in client.customers.all()]) == sorted(self.customers)
        for code in self.accounts:
            assert Decimal((await client.accounts.get(code)).posted) == self.balances[code]
            assert Decimal((await client.readmodel.balance(code)).posted) == self.balances[code]

    def _move(self, source, destination):
        amount = self._random.randint(1, 60)
        self.balances[str(source)] -= amount
        self.balances[str(destination)] += amount
        return source, destination, str(amount)

    async def _transfer(self):
        move = self._move(*self._random.sample(self.accounts, 2))
        self.journals.append((await self.client.journals.transfer(*move)).id)

    async def _pay(self, *ends):
        move = self._move(*(ends or self._random.sample(self.accounts, 2)))
        payment = await self.client.payments.pay(*move)
        self.payments.append(payment.id)
        return payment

    async def _charge(self):
        await self._pay(_CARD, self._random.choice(self.accounts))

    async def _pay_out(self):
        await self._pay(self._random.choice(self.accounts), _ABROAD)

    async def _customer(self, wait=10):
        customer = await self.client.customers.create("A customer")
        self.customers.append(customer.id)
        return await self.client.customers.open_account(customer.id, "EUR", wait=wait)

    async def _read(self):
        await self.client.readmodel.book()
