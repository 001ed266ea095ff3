"""Schemathesis against services in this process, with real ids put into most of its requests."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from random import Random
from urllib.parse import urlencode

import requests
import schemathesis
from hypothesis import Phase, given, seed, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from support.basics import filled, new_id, ok
from support.books import Books, code, transfer
from support.days import Days
from support.in_process import in_process
from support.lending import Borrower, headroom
from support.listening import listening
from support.paying import WAIT
from support.receiver import receiver

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
STATEMENT = ":20:A\n:25:1\n:28C:1\n:60F:C200101EUR0,\n:61:200102C7,NTRFX\n:62F:C200102EUR7,\n-"


@asynccontextmanager
async def fuzzed_bank(database):
    """`bank.urls` are where it listens, and `bank.known` what exists, by the path that lists it."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        hook = stack.enter_context(receiver())
        bank = await enter(in_process(database, "ledger", "readmodel"))
        bank.urls = {name: await enter(listening(api)) for name, api in bank.apis.items()}
        await bank.start("payments", sandbox=True)
        where = {"urls": dict(bank.urls), "readmodel_url": bank.urls["readmodel"]}
        await bank.start("customers", "outbox-relay", **where)
        await bank.start_sandbox()
        for name in bank.apis.keys() - bank.urls.keys():
            bank.urls[name] = await enter(listening(bank.apis[name]))
        bank.hook = hook.url
        bank.known = await _fill(bank)
        yield bank


async def _fill(bank):
    bank.books = books = Books(bank.ledger)
    await books.open("float", "mina", "omar")
    await books.fund("mina", "1000.00")
    await Days(books).product("saver", "deposit", "0.015", "monthly")
    await Days(books).product("personal", "loan", "0.0365", "monthly")
    borrower = await Borrower.join(bank, "1000.00")
    await headroom(bank)
    known = {"customers": borrower.id, "loans": ok(await borrower.borrow("1.00"))["id"]}
    listed = ok(await bank.customers.get(f"/v1/customers/{borrower.id}/accounts"))
    known["accounts"] = listed["items"][0]["id"]

    async def make(client, name, **body):
        known[name] = id = new_id()
        ok(await client.post(f"/v1/{name}", json=body | {"id": id}, headers=WAIT))

    move = {"source": code("mina"), "destination": code("omar"), "amount": "5.00"}
    await make(bank.ledger, "transfers", **transfer("mina", "omar", "1.00"))
    known["journals"] = known["outcomes"] = known["transfers"]
    await make(bank.ledger, "holds", account=code("mina"), amount="1.00")
    await make(bank.ledger, "proposals", reverses=known["journals"], reason="why")
    await make(bank.payments, "webhooks", url=bank.hook)
    await make(bank.payments, "payments", **move)
    await make(bank.payments, "corridors", source_currency="EUR", destination_currency="EUR")
    await make(bank.payments, "quotes", **move)
    await make(bank.readmodel, "rebuilds")
    listing = "source,destination,amount\n" + ",".join(move.values())
    known["files"] = ok(await bank.payments.post("/v1/files", content=listing, headers=WAIT))["id"]
    ok(
        await bank.payments.post(
            f"/v1/reconciliations/{code('float')}/statements", content=STATEMENT
        )
    )
    ok(await bank.payments.post("/v1/reconciliations/run"))
    for name in ("statements", "breaks"):
        known[name] = ok(await bank.payments.get(f"/v1/{name}"))["items"][0]["id"]
    return known


class Round:
    """One service's. `faults` has the first of each kind for each route."""

    def __init__(self, bank, service, number):
        self._bank, self._url, self._number = bank, bank.urls[service], number
        self._random = Random(number)
        self.faults, self.statuses = {}, Counter()

    async def play(self, examples):
        await asyncio.to_thread(self._play, examples)
        return self

    def _play(self, examples):
        with requests.Session() as session:
            session.trust_env = False
            schema = schemathesis.openapi.from_dict(session.get(f"{self._url}/openapi.json").json())
            # Or half of the wrong requests would only lack their token.
            schema.config.generation.update(with_security_parameters=False)
            for result in schema.get_all_operations():
                operation = result.ok()
                for mode, count in examples.items():

                    @seed(self._number)
                    @settings(max_examples=count, phases=[Phase.generate], derandomize=False)
                    @given(operation.as_strategy(generation_mode=GenerationMode(mode)))
                    def attempt(case):
                        self._send(session, case)

                    with suppress(Unsatisfiable):  # a route with no input has no wrong input
                        attempt()

    def _send(self, session, case):
        if self._random.random() < 0.8:
            self._make_real(case)
        # A made-up address must never be looked up or called.
        if isinstance(case.body, dict) and "url" in case.body:
            case.body["url"] = self._bank.hook
        # Past the limit of a request's head, the server hangs up on what is still being sent.
        if len(urlencode(case.query or {}, doseq=True, errors="replace")) > 50_000:
            return
        headers = {"Authorization": self._bank.ledger.headers["Authorization"], "Prefer": "wait=0"}
        headers["Idempotency-Key"] = new_id()
        response = case.call(self._url, session=session, headers=headers)
        self.statuses[response.status_code] += 1
        try:
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as group:
            for failure in group.exceptions:
                sent = f"{response.request.url[:300]} {response.request.body!r:.500}"
                said = f"{failure.message[:600]} {response.text[:300]}"
                self.faults.setdefault((case.operation.label, failure.title), (sent, said))

    def _make_real(self, case):
        parts = case.path.split("/")
        for name in case.path_parameters or ():
            under = parts[parts.index(f"{{{name}}}") - 1]
            usual = filled(f"/v1/{under}/{{{name}}}").rpartition("/")[2]
            case.path_parameters[name] = (
                name.endswith("id") and self._bank.known.get(under)
            ) or usual
        case.query, case.body = self._real(case.query), self._real(case.body)
        if case.query:
            case.query.pop("cursor", None)

    def _real(self, value, name=None):
        if isinstance(value, dict):
            return {key: self._real(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._real(item, name) for item in value]
        if not isinstance(value, str) or self._random.random() < 0.15:
            return value
        if name in ("account", "source", "destination", "debit", "credit"):
            return code(self._random.choice(["mina", "omar", "float"]))
        if str(name).endswith("currency"):
            return "EUR"
        known = self._bank.known
        real = {"id": new_id(), "amount": "0.10", "product": "saver", "quote": known["quotes"]}
        return (real | dict.fromkeys(("reverses", "journal"), known["journals"])).get(name, value)
