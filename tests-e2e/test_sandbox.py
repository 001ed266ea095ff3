"""The rails on the real stack, facing the sandbox's counterparties."""

import asyncio
import random
import stat
from collections import Counter
from decimal import Decimal
from pathlib import Path

import httpx
import psutil
import pytest

from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books, code
from support.outside import PAYEES, key_of, ledger_shows
from support.traffic import insist

NUMBER = "12345678"
RAILS = ("acquirer", "bank")
FUNDED = 100_000


class Customer:
    """Uses every rail in turn."""

    def __init__(self, stack):
        self.payments, self.sandbox = stack.client("payments"), stack.client("sandbox")
        self.books = Books(stack.client("ledger"))
        self.inbox = Path(stack.status["sandbox"]["sftp"]["folder"], "inbox")
        self.rounds = 0

    async def open_accounts(self):
        await self.books.open(NUMBER, "omar")
        for rail in RAILS:
            await self.books.open(f"asset.float.{rail}.EUR")
            ok(await self.books.transfer(f"asset.float.{rail}.EUR", NUMBER, str(FUNDED)))

    async def pay(self, **body):
        return await insist(self.payments, "POST", "/v1/payments", json={"id": new_id(), **body})

    async def pay_out(self, rail, amount="3.00"):
        return await self.pay(
            source=code(NUMBER), amount=amount, payee={"rail": rail, **PAYEES[rail]}
        )

    async def tell(self, path, **body):
        return await insist(self.sandbox, "POST", f"/v1/sandbox/{path}", json=body)

    async def record(self, name):
        return (await insist(self.sandbox, "GET", f"/v1/sandbox/{name}/record"))["items"]

    async def one_round(self):
        self.rounds += 1
        card = {"rail": "acquirer", "account": "tok_card"}
        await self.pay(destination=code(NUMBER), amount="5.00", payer=card)
        for rail in RAILS:
            await self.pay_out(rail)
        await self.tell("bank/pay-in", account=NUMBER, amount="7.00", currency="EUR")
        row = f"{code(NUMBER)},{code('omar')},1.00,EUR,round-{self.rounds}\n"
        file = self.inbox / f"{self.rounds}.csv"
        file.write_text("source,destination,amount,currency,message id\n" + row * 2 + "Count,2\n")

    async def find(self, **query):
        return await every_item(self.payments, "/v1/payments", limit=1000, **query)

    async def until(self, payment, status):
        async def reached():
            now = await insist(self.payments, "GET", f"/v1/payments/{payment['id']}")
            return now["status"] == status and now

        return await eventually(reached)

    async def agrees(self):
        """With the counterparties' own records, which must hold no key twice."""

        async def is_quiet():
            payments = await self.find()
            acquirer, bank = await self.record("acquirer"), await self.record("bank")
            back = [e for e in acquirer if e["status"] == "reversed"]
            back += [e for e in bank if e["kind"] == "returned"]
            received = [e for e in bank if e["kind"] == "received"]
            kinds = Counter(payment["kind"] for payment in payments)
            return (
                (kinds["return"], kinds["incoming"]) == (len(back), len(received))
                and kinds["internal"] == 2 * self.rounds
                and not any(payment["status"] == "pending" for payment in payments)
                and (payments, acquirer, bank)
            )

        payments, acquirer, bank = await eventually(is_quiet, 120)
        assert [p for p in payments if p["status"] == "needs_attention"] == []
        floats = {f"asset.float.{rail}.EUR": Decimal(FUNDED) for rail in RAILS}
        for entry in acquirer:
            sign = 1 if (entry["kind"] == "charge") != (entry["status"] == "reversed") else -1
            if entry["status"] != "declined":
                floats["asset.float.acquirer.EUR"] += sign * Decimal(entry["amount"])
        for entry in bank:
            sign = -1 if entry["kind"] == "paid" else 1
            floats["asset.float.bank.EUR"] += sign * Decimal(entry["amount"])
        await ledger_shows(self.books.http, floats)
        balances = [sum(floats.values()) - 2 * self.rounds, 2 * self.rounds]
        assert list(map(Decimal, await self.books.balances(NUMBER, "omar"))) == balances
        moved = [e["key"] for e in acquirer if e["status"] == "succeeded"]
        moved += [e["key"] for e in bank if e["kind"] == "paid"]
        ours = [p for p in payments if p["kind"] in ("charge", "payout")]
        assert sorted(moved) == sorted(key_of(p) for p in ours if p["status"] != "failed")
        assert ok(await self.payments.get("/v1/payments/dead-letters"))["items"] == []
        return payments


@pytest.mark.long
async def test_each_rail_is_a_process_and_is_killed_while_payments_flow(stack):
    brisk = {"ACQUIRER__TIMEOUT": "1", "ACQUIRER__PAUSES": str([1] * 60)}
    brisk["BANK__PAUSES"] = str([2] * 60)
    stack.variables |= {f"COUNTERFOIL_RAILS__{name}": value for name, value in brisk.items()}
    customer = Customer(stack.up("--sandbox", "--rails-apart"))
    await customer.open_accounts()
    trouble = ["accept", "refuse", "lose_answer", "return", "time_out", "answer_twice", "accept"]

    async def keep_paying():
        while not stopping:
            await customer.one_round()
            await asyncio.sleep(0.4)  # pacing: the stack shares these cores

    async def until_each_rail_moves():
        async def counts():
            done = await customer.find(status="completed")
            return Counter(payment["rail"] for payment in done)

        async def have_risen():
            return len(await counts() - before) == 3

        before = await counts()
        await eventually(have_risen, 120)

    stopping = False
    paying = asyncio.create_task(keep_paying())
    for names in (["rail-acquirer", "rail-bank", "rail-files"], ["payments"], ["sandbox"]):
        for rail in RAILS:
            await customer.tell(f"{rail}/script", coming=random.Random(4).sample(trouble, 7) * 3)
        await until_each_rail_moves()
        await asyncio.gather(*map(stack.kill, names))
        await asyncio.to_thread(stack.until_ready)
    await until_each_rail_moves()
    stopping = True
    await paying
    statuses = {payment["status"] for payment in await customer.agrees()}
    assert statuses == {"completed", "failed", "returned"}
    await asyncio.to_thread(stack.verify)

    # A rail that is stuck stops its own payments, and nothing else.
    stack.live("rail-acquirer").suspend()
    stuck = await customer.pay_out("acquirer")
    await customer.until(await customer.pay_out("bank"), "completed")
    assert key_of(await customer.until(stuck, "pending")) not in str(
        await customer.record("acquirer")
    )
    stack.live("rail-acquirer").resume()
    await customer.until(stuck, "completed")


async def test_the_sandbox_is_private_and_does_as_it_is_told(stack):
    # A real rail in the environment must never get the sandbox's payments.
    stack.variables["COUNTERFOIL_RAILS__ACQUIRER__URL"] = f"https://127.0.0.1:{stack.port + 19}"
    customer = Customer(stack.up("--sandbox", "--one-process"))
    await customer.open_accounts()
    await customer.one_round()
    for rail in RAILS:
        paid = await customer.until(await customer.pay_out(rail), "completed")
        await customer.tell(f"{rail}/send-back", key=key_of(paid))
        await customer.until(paid, "returned")
        await customer.tell(f"{rail}/script", usual="refuse")
        await customer.until(await customer.pay_out(rail), "failed")
    await customer.agrees()
    assert ["read", "inbox/1.csv"] in [[a, p[-11:]] for a, p, *_ in await customer.record("sftp")]

    async def post(path, **body):
        return refusal(await customer.sandbox.post(f"/v1/sandbox/{path}", json=body))

    assert await post("bank/send-back", key=new_id()) == (404, "not_found")
    assert await post("acquirer/send-back", key=new_id()) == (404, "not_found")
    assert await post("bank/script", usual="explode") == (422, "invalid_request")
    offer = {"account": NUMBER, "amount": "2.00", "currency": "EUR"}
    assert await post("bank/pay-in", **offer, decision="reject") == (422, "invalid_request")
    key = (await customer.tell("bank/pay-in", **offer, kind="instant"))["key"]
    await customer.tell("bank/decide", key=key, decision="confirm")
    assert await post("bank/decide", key=key, decision="reject") == (404, "not_found")
    await customer.agrees()
    odd = {"account": NUMBER, "amount": "1.5", "currency": "JPY"}
    assert await post("bank/pay-in", **odd) == (422, "invalid_amount")
    async with httpx.AsyncClient(base_url=customer.sandbox.base_url, trust_env=False) as stranger:
        assert (await stranger.get("/v1/sandbox/bank/record")).status_code == 401
        assert (await stranger.post("/v1/sandbox/bank/script")).status_code == 401
        assert (await stranger.post("/acquirer/v1/charges")).status_code == 401
    for secret in ("sandbox", "sandbox/secrets.json", "sandbox/sftp/client_key"):
        assert stat.S_IMODE((stack.data / secret).stat().st_mode) & 0o077 == 0
    listening = {
        tuple(connection.laddr)
        for connection in stack.live("services").net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", stack.port + offset) for offset in range(7)}


@pytest.mark.long
async def test_real_books_have_only_the_rails_that_the_user_sets_up(stack):
    acquirer = {"URL": f"http://127.0.0.1:{stack.port + 19}", "API_KEY": "k"}
    acquirer["CALLBACK_SECRET"] = "a" * 32
    variables = {f"COUNTERFOIL_RAILS__ACQUIRER__{name}": text for name, text in acquirer.items()}
    stack.variables |= variables | {"COUNTERFOIL_SANDBOX": "true"}
    failed = stack.run("up", "--one-process", "--port", str(stack.port))
    assert "must begin with https://" in failed.stderr

    stack.variables["COUNTERFOIL_RAILS__ACQUIRER__URL"] = acquirer["URL"].replace("http", "https")
    payments = stack.up("--one-process").client("payments")
    assert stack.status["sandbox"] is None and not (stack.data / "sandbox").exists()
    answers = []
    for rail in RAILS:
        body = {"source": code("mina"), "amount": "1", "payee": {"rail": rail, **PAYEES[rail]}}
        answers.append(await payments.post("/v1/payments", json={"id": new_id(), **body}))
    assert (answers[0].status_code, refusal(answers[1])) == (202, (422, "unknown_rail"))
