"""The ledger and a payments service that can be stopped, facing simulated counterparties.

Mina has EUR 1,000 and so has the acquirer's float. Every message passes `Wire.lets_through`,
where a test can lose it or stop the service first.
"""

import asyncio
import json
import re
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from decimal import Decimal
from unittest.mock import patch
from uuid import UUID

import httpx
from starlette.responses import Response
from starlette.routing import Router

from counterfoil.cli.sandbox.acquirer import Acquirer
from counterfoil.cli.sandbox.bank import BIC, Bank
from counterfoil.cli.sandbox.script import Script
from counterfoil.cli.stack.rails import CALLBACK_PATH
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.messages import topics
from counterfoil.payments.payments import under_way
from support.basics import eventually, every_item, new_id, ok
from support.books import Books, code
from support.in_process import InProcess
from support.listening import listening

ACTIONS = ("charge", "payout", "refund")
PAYEES = {
    "acquirer": {"account": "tok_account", "name": "Zoë Würth"},
    "bank": {
        "account": "DE89370400440532013000",
        "bank": "COBADEFFXXX",
        "name": "Zoë Würth",
        "customer_name": "Mina Roy",
    },
}
QUICK = {"timeout": 0.5, "pauses": [0.05] * 500}

_COMMANDS, _EVENTS = topics.commands("payments"), topics.events("ledger")


def key_of(payment):
    return next(step["id"] for step in payment["steps"] if step["name"] == "rail")


async def everything(point, id):
    return True


class Wire(DirectTransport):
    """Holds what is for payments while it is stopped, as Kafka would.

    `lets_through` is given a point and the id of the step concerned. The points are a `command`
    to the ledger and its `event`, a `request` to a counterparty and its `answer`, and `news` that
    the counterparty begins. Last comes `commit`, by which payments says it has taken one.
    """

    def __init__(self):
        super().__init__()
        self.published = []
        self.lets_through = everything
        self._door = asyncio.Lock()
        self._inside = 0

    async def publish(self, records):
        self.published += records
        for record in records:
            point, id = _point_of(record)
            # The broker owns the bank's news, and brings it until it is taken.
            if id and not await self.lets_through(point, id) and point != "news":
                continue
            if record.topic in (_COMMANDS, topics.TO_BANK):
                await super().publish([record])
                continue
            await self._hand_over(record)
            if id and not await self.lets_through("commit", id):
                await self._hand_over(record)

    async def _hand_over(self, record):
        async with self.to_payments():
            await super().publish([record])

    @asynccontextmanager
    async def to_payments(self):
        async with self._door:
            self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1

    @asynccontextmanager
    async def shut(self):
        async with self._door:
            await eventually(lambda: not self._inside)
            yield

    @asynccontextmanager
    async def payments(self, database, settings):
        others = list(self._inboxes)
        try:
            async with AsyncExitStack() as stack:
                services = InProcess(database, stack)
                services.transport = self
                await services.start("payments", **settings)
                yield services.payments
        finally:
            self._inboxes[:] = others


class World:
    def __init__(self, database, stack):
        self.database = database
        self.wire = Wire()
        self.acquirer = Acquirer(Script())
        self.bank = Bank(Script())
        self.bank.join(self.wire)
        self._stack = stack
        self._funded = Counter()
        self._client = self._stop = None
        self.payments = httpx.AsyncClient(
            transport=_Forwarding(self._call_payments),
            base_url="http://service",
            headers={"Authorization": f"Bearer {database.token()}"},
        )

    async def start(self, acquirer, services_too=()):
        services = InProcess(self.database, self._stack)
        services.transport = self.wire
        await services.start("ledger", *services_too)
        self._acquirer_url = await self._stack.enter_async_context(listening(self._at_acquirer))
        self._stack.push_async_callback(self._stop_payments)
        await self.restart(acquirer)
        await services.start("outbox-relay")
        callbacks = httpx.AsyncClient(transport=_Forwarding(self._call_back))
        url = f"http://service{CALLBACK_PATH}"
        _, stop = await _in_a_task(self.acquirer.calling_back(callbacks, url))
        self._stack.push_async_callback(stop)
        self.books = Books(services.ledger)
        await self.books.open("omar")
        await self.fund("acquirer", "EUR", "1000", to="mina")

    async def restart(self, acquirer=None):
        """Whatever payments was doing is cancelled where it stands."""
        if acquirer is not None:
            login = {name: getattr(self.acquirer, name) for name in ("api_key", "callback_secret")}
            self._rails = {"acquirer": {"url": self._acquirer_url, **login, **QUICK, **acquirer}}
            self._rails["bank"] = {"bic": BIC, "pauses": [0.2] * 300}
        async with self.wire.shut():
            await self._stop_payments()
            running = self.wire.payments(self.database, {"rails": self._rails, "sandbox": True})
            self._client, self._stop = await _in_a_task(running)

    async def fund(self, rail, currency, amount, to="equity.capital.{}"):
        await self.books.open(_float(rail, currency), to.format(currency))
        ok(await self.books.transfer(_float(rail, currency), to.format(currency), amount))
        self._funded[_float(rail, currency)] += Decimal(amount)

    async def post(self, path, **body):
        return ok(await self.payments.post(f"/v1/{path}", json={"id": new_id(), **body}))

    async def charge(self, amount, to="mina"):
        payer = {"rail": "acquirer", "account": "tok_card", "name": "Zoë Würth"}
        charge = await self.post("payments", destination=code(to), amount=amount, payer=payer)

        async def is_past_its_check():
            now = await self.find(charge)
            return now["steps"][0]["status"] != "pending" and now

        return (
            await eventually(is_past_its_check) if charge["steps"][0]["name"] == "check" else charge
        )

    async def unchecked_charge(self, amount, to="mina"):
        """As an earlier release began one: it goes to the acquirer whatever the account's state."""
        with patch.object(under_way, "needs_check", return_value=False):
            return await self.charge(amount, to)

    async def pay_out(self, rail, amount, source="mina"):
        payee = {"rail": rail, **PAYEES[rail]}
        return await self.post("payments", source=code(source), amount=amount, payee=payee)

    async def refund(self, payment):
        return await self.post(f"payments/{payment['id']}/refunds", customer_name="Mina Roy")

    async def find(self, payment):
        return ok(await self.payments.get(f"/v1/payments/{payment['id']}"))

    async def trail(self, payment):
        return await every_item(self.payments, f"/v1/payments/{payment['id']}/trail")

    async def ends(self, payment, status="completed"):
        async def has_ended():
            now = await self.find(payment)
            assert now["status"] in (status, "pending") or status == "returned", now
            return now["status"] == status and now

        return await eventually(has_ended)

    async def balance(self, name):
        return Decimal((await self.books.account(name))["posted"])

    async def let_pass(self, span):
        """As far as the save-points can tell."""
        await self.database.sql(
            "payments",
            """
            UPDATE dispatch SET due_at = due_at - $1::interval,
                first_sent_at = first_sent_at - $1, last_sent_at = last_sent_at - $1
            """,
            span,
        )

    async def skip_pauses(self):
        await self.database.sql(
            "payments", "UPDATE dispatch SET due_at = now() WHERE due_at > now()"
        )

    async def hasten(self):
        """Whatever waits for an answer is overdue."""
        await self.skip_pauses()
        for table, due in (("payment", "due_at"), ("quote", "resend_at")):
            query = f"UPDATE {table} SET {due} = now() WHERE {due} > now()"
            await self.database.sql("payments", query)

    async def agrees(self, suspense="0", callbacks_owed=False):
        """Once all is quiet, each float has moved by what its counterparty says that it moved."""

        async def is_quiet():
            if not callbacks_owed and any(entry.owed for entry in self.acquirer.record):
                return False
            return not await every_item(self.payments, "/v1/payments", status="pending")

        await eventually(is_quiet)
        expected = self._funded.copy()
        expected["liability.suspense.EUR"] += Decimal(suspense)
        for entry in self.acquirer.record:
            expected[_float("acquirer", entry.currency)] += entry.change
        for currency, change in self.bank.net().items():
            expected[_float("bank", currency)] += change
        await ledger_shows(self.books.http, expected)
        assert ok(await self.payments.get("/v1/payments/dead-letters"))["items"] == []

    async def _stop_payments(self):
        if self._stop:
            await self._stop()

    async def _call_payments(self, request):
        async with self.wire.to_payments():
            return await self._client.send(request)

    async def _call_back(self, request):
        key = json.loads(request.content)["data"]["key"]
        if not await self.wire.lets_through("news", key):
            return httpx.Response(502)
        response = await self._call_payments(request)
        return response if await self.wire.lets_through("commit", key) else httpx.Response(502)

    async def _at_acquirer(self, scope, receive, send):
        key, held = dict(scope["headers"])[b"idempotency-key"].decode(), []

        async def hold(message):
            held.append(message)

        if await self.wire.lets_through("request", key):
            await Router(self.acquirer.routes)(scope, receive, hold)
        if not (held and await self.wire.lets_through("answer", key)):
            return await Response(status_code=502)(scope, receive, send)
        for message in held:
            await send(message)
        return None


@asynccontextmanager
async def outside_world(database, acquirer=None, customers=False):
    """`acquirer` changes that rail's settings.

    A numbered account pays out by the bank only if the `customers` service runs too.
    """
    async with AsyncExitStack() as stack:
        world = World(database, stack)
        await world.start(acquirer or {}, ["customers"] if customers else [])
        yield world


async def ledger_shows(ledger, expected):
    """Floats and suspense hold just these amounts, and nothing is held or in transit."""
    accounts = await every_item(ledger, "/v1/accounts", limit=1000)
    watched = ("asset.float.", "liability.suspense.", "liability.in_transit.")
    posted = {a["code"]: Decimal(a["posted"]) for a in accounts if a["code"].startswith(watched)}
    assert _not_zero(posted) == _not_zero(expected)
    assert _not_zero({a["code"]: Decimal(a["held"]) for a in accounts}) == {}


def _point_of(record):
    if record.topic in (_COMMANDS, _EVENTS):
        body = json.loads(record.value)
        point = "command" if record.topic == _COMMANDS else "event"
        # A capture is told twice, and payments goes by its journal.
        wanted = body.get("operation_id") and body.get("status") != "captured"
        return point, wanted and body["id"]
    if record.topic == topics.TO_BANK:
        return "request", record.key.decode()
    if record.topic == topics.FROM_BANK:
        key = re.search(rb"<(?:OrgnlTxId|UETR)>([^<]+)", record.value)[1].decode()
        return "answer" if b"pacs.002" in record.value else "news", str(UUID(key))
    return None, None


def _not_zero(amounts):
    return {name: amount for name, amount in amounts.items() if amount}


def _float(rail, currency="EUR"):
    return f"asset.float.{rail}.{currency}"


class _Forwarding(httpx.AsyncBaseTransport):
    def __init__(self, handle):
        self.handle_async_request = handle


async def _in_a_task(context):
    """Enters it, and gives its value with a way to leave it that any task may use."""
    entered, leave = asyncio.Future(), asyncio.Event()

    async def stay():
        async with context as value:
            entered.set_result(value)
            await leave.wait()

    task = asyncio.create_task(stay())
    await asyncio.wait([task, entered], return_when=asyncio.FIRST_COMPLETED)
    if task.done():
        await task

    async def stop():
        leave.set()
        await task

    return entered.result(), stop
