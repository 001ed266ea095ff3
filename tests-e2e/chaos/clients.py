"""Clients that write down each request, and every answer: done, refused or unknown."""

import asyncio
import json
import random
from collections import defaultdict, deque
from contextlib import asynccontextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from uuid import UUID

import httpx

from chaos.outsider import COMMANDS
from chaos.world import LEDGERS
from support.basics import ok
from support.outside import PAYEES

PEOPLE = [f"liability.customer.1000000{n}.EUR" for n in range(6)]
SAVERS = [f"liability.customer.saver{n}.EUR" for n in range(3)]
RICH = ["liability.customer.20000000.EUR", "liability.customer.20000001.EUR"]
CASH, RATE = "asset.cash.EUR", "0.05"
FLOATS = [f"asset.float.{rail}.EUR" for rail in PAYEES]
FLOORS = dict.fromkeys([*PEOPLE, *SAVERS, *RICH, *FLOATS, CASH], "0.00") | {PEOPLE[0]: "-50.00"}
_TROUBLE = ["refuse", "lose_answer", "return", "time_out", "answer_twice", *["accept"] * 10]
_WEIGHTS = {
    "transfer": 12,
    "batch": 3,
    "hold": 6,
    "end_hold": 6,
    "reverse": 4,
    "repeat": 8,
    "command": 2,
    "pay": 10,
    "pay_out": 5,
    "charge": 3,
    "refund": 3,
    "pay_in": 1,
    "join": 1,
    "next_day": 1,
    "trouble_rails": 1,
}
_CLIENTS, _PACE, _TIMEOUT = 6, 0.25, 2


class Clients:
    def __init__(self, world, outsider, seed):
        self._world, self._outsider, self._seed = world, outsider, seed
        self._ids = random.Random(f"{seed} ids")
        self._sessions = 0
        self.requests = {}
        self._recent = defaultdict(lambda: deque(maxlen=30))
        self.first_day = self.day = self.day_acknowledged = None

    def new(self, kind, service, path, **body):
        id = self._new_id()
        request = {"kind": kind, "service": service, "path": path, "body": {"id": id, **body}}
        self.requests[id] = request | {"id": id, "answers": []}
        self._recent[kind].append(self.requests[id])
        self._recent["any"].append(self.requests[id])
        return self.requests[id]

    def _new_id(self):
        return str(UUID(int=self._ids.getrandbits(128), version=4))

    async def _post(self, door, path, body, **options):
        with suppress(httpx.TransportError):
            options.setdefault("timeout", _TIMEOUT)
            return await self._world.doors[door].post(path, json=body, **options)
        return None

    async def send(self, request, dice=None, **options):
        """Gives the answer's body, if it was done."""
        door = dice.choice(LEDGERS) if dice and request["service"] == "ledger" else None
        path, body = request["path"], request["body"]
        response = await self._post(door or request["service"], path, body, **options)
        request["answers"].append(answer := _answer(response))
        return response.json() if answer == "done" else None

    async def open_accounts(self):
        ledger = self._world.http["ledger"]
        product = {"code": "saver", "kind": "deposit", "annual_rate": RATE, "cycle": "daily"}
        ok(await ledger.post("/v1/products", json={"id": self._new_id(), **product}))
        for code, floor in FLOORS.items():
            extra = {"product": "saver"} if code in SAVERS else {}
            ok(await ledger.post("/v1/accounts", json={"code": code, "floor": floor, **extra}))
        funds = [(CASH, code, "100.00") for code in PEOPLE]
        funds += [(CASH, code, "9000.00") for code in SAVERS]
        funds += [(debit, code, "1000000.00") for debit, code in zip(FLOATS, RICH, strict=True)]
        for debit, credit, amount in funds:
            assert await self.send(self._transfer(debit, credit, amount), timeout=60)
        self.first_day = ok(await ledger.get("/v1/day"))["date"]
        self.day = self.day_acknowledged = self.first_day

    @asynccontextmanager
    async def working(self):
        async def work(dice):
            while not stopping:
                await getattr(self, dice.choices([*_WEIGHTS], [*_WEIGHTS.values()])[0])(dice)
                await asyncio.sleep(_PACE)

        stopping = False
        async with asyncio.TaskGroup() as group:
            for _ in range(_CLIENTS):
                self._sessions += 1
                group.create_task(work(random.Random(f"{self._seed} client {self._sessions}")))
            yield
            stopping = True

    def _transfer(self, debit, credit, amount):
        body = {"debit": debit, "credit": credit, "amount": amount}
        return self.new("transfer", "ledger", "/v1/transfers", **body)

    def some_transfer(self, dice):
        """Balances are small, so that accounts stay near their floors."""
        if dice.random() < 0.1:
            return self._transfer(*dice.sample(SAVERS[1:], 2), _amount(dice, 3000))
        return self._transfer(*dice.sample(PEOPLE, 2), _amount(dice))

    async def transfer(self, dice):
        await self.send(self.some_transfer(dice), dice)

    async def batch(self, dice, size=5):
        members = [self.some_transfer(dice) for _ in range(size)]
        body = {"transfers": [member["body"] for member in members]}
        response = await self._post(dice.choice(LEDGERS), "/v1/transfers/batch", body)
        if (answer := _answer(response)) != "done":
            answers = [answer] * size
        else:
            results = response.json()["results"]
            answers = [
                "done" if r["status"] == "posted" else f"refused {r['code']}" for r in results
            ]
        for member, answer in zip(members, answers, strict=True):
            member["answers"].append(answer)

    async def hold(self, dice):
        expires_at = (datetime.now(UTC) + timedelta(seconds=dice.randint(2, 6))).isoformat()
        body = {"account": dice.choice(PEOPLE), "amount": _amount(dice), "expires_at": expires_at}
        await self.send(self.new("hold", "ledger", "/v1/holds", **body), dice)

    def _earlier(self, dice, kind, within=30):
        """One of the latest of its kind, whatever became of it."""
        return dice.choice([*self._recent[kind]][-within:] or [None])

    async def end_hold(self, dice):
        if hold := self._earlier(dice, "hold", 3):
            kind = dice.choice(["capture", "capture", "release"])
            others = [code for code in PEOPLE if code != hold["body"]["account"]]
            body = {"credit": dice.choice(others)} if kind == "capture" else {}
            if body and dice.random() < 0.5:
                body["amount"] = _amount(dice, 20)
            request = self.new(kind, "ledger", f"/v1/holds/{hold['id']}/{kind}", **body)
            request["of"] = hold["id"]
            await self.send(request, dice)

    async def reverse(self, dice):
        original = self._earlier(dice, "transfer", 10)
        if original["body"]["debit"] in PEOPLE:
            request = self.new("reversal", "ledger", f"/v1/journals/{original['id']}/reversal")
            request["of"] = original["id"]
            await self.send(request, dice)

    async def repeat(self, dice):
        request = self._earlier(dice, "any")
        await asyncio.gather(self.send(request, dice), self.send(request, dice))

    async def command(self, dice):
        await self.send_commands([self.some_transfer(dice) for _ in range(3)], dice)

    async def send_commands(self, transfers, dice):
        records = [command_record(transfer) for transfer in transfers]
        queued = await self._outsider.send(COMMANDS, dice.randrange(2), records, _TIMEOUT)
        for transfer in transfers:
            transfer["answers"].append("queued" if queued else "unknown")

    def forget_queued(self):
        """Kafka has lost what it acknowledged."""
        for request in self.requests.values():
            request["answers"][:] = [a.replace("queued", "unknown") for a in request["answers"]]

    def payment(self, **body):
        return self.new("payment", "payments", "/v1/payments", **body)

    async def until_a_payment_completes(self):
        payment = self.payment(source=RICH[0], destination=RICH[1], amount="0.01")
        while True:
            answer = await self.send(payment, headers={"Prefer": "wait=1"})
            if answer and answer["status"] == "completed":
                return
            await asyncio.sleep(0.05)

    async def pay(self, dice):
        source, destination = dice.sample(PEOPLE, 2)
        await self.send(self.payment(source=source, destination=destination, amount=_amount(dice)))

    async def pay_out(self, dice):
        rail, source = dice.choice([*PAYEES]), dice.choice([*RICH, dice.choice(PEOPLE)])
        payee = {"rail": rail, **PAYEES[rail]}
        await self.send(self.payment(source=source, payee=payee, amount=_amount(dice, 10)))

    async def charge(self, dice):
        card, destination = {"rail": "acquirer", "account": "tok_card"}, dice.choice(RICH)
        await self.send(self.payment(payer=card, destination=destination, amount=_amount(dice)))

    async def refund(self, dice):
        parent = self._earlier(dice, "payment")
        if parent and "destination" in parent["body"]:
            path = f"/v1/payments/{parent['id']}/refunds"
            request = self.new("refund", "payments", path, amount=_amount(dice, 30))
            request["of"] = parent["id"]
            await self.send(request)

    async def join(self, dice):
        customer = self.new("customer", "customers", "/v1/customers", name="Test Customer")
        if await self.send(customer):
            path = f"/v1/customers/{customer['id']}/accounts"
            await self.send(self.new("account", "customers", path, currency="EUR"))

    async def next_day(self, dice, days=1, door=None):
        to = self.day = (date.fromisoformat(self.day) + timedelta(days)).isoformat()
        body = {"id": self._new_id(), "to": to}
        response = await self._post(door or dice.choice(LEDGERS), "/v1/day/advance", body)
        if _answer(response) == "done":
            self.day_acknowledged = max(self.day_acknowledged, to)

    async def pay_in(self, dice):
        account = dice.choice(PEOPLE).split(".")[2]
        await self.tell("bank/pay-in", account=account, amount=_amount(dice, 10), currency="EUR")

    async def trouble_rails(self, dice):
        await self.tell(f"{dice.choice([*PAYEES])}/script", coming=dice.choices(_TROUBLE, k=20))

    async def tell(self, path, **body):
        """The counterparties keep their own record of what came of it."""
        with suppress(httpx.TransportError):
            sandbox = self._world.http["sandbox"]
            await sandbox.post(f"/v1/sandbox/{path}", json=body, timeout=_TIMEOUT)


def command_record(transfer):
    headers = [("ce_type", b"counterfoil.ledger.post_transfer.v1")]
    return None, json.dumps(transfer["body"]).encode(), headers


def _amount(dice, most=70):
    return f"{dice.randint(1, most)}.{dice.randrange(100):02}"


def _answer(response):
    if response is None or response.status_code == 503:
        return "unknown"
    if response.is_success:
        return "done"
    if response.status_code in (404, 409, 422):
        return f"refused {response.json()['code']}"
    return f"error {response.status_code} {response.text:.200}"
