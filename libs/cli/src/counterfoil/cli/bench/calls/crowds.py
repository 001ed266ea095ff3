"""Many of everything that the other parts leave few of, so that no call is timed on an empty table.

There is a whole crowd of holds, customers, proposals, scheduled and failed payments, deliveries and
dead letters. Of what people set up by hand, such as products and rates, there is a tenth as many.
"""

import asyncio
import random
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import islice, product
from string import ascii_uppercase
from typing import Any

import httpx
from msgspec.json import encode

from counterfoil.cli.bench import customers, webhooks
from counterfoil.cli.bench.history import LARGE, SMALL
from counterfoil.cli.bench.rig import PATIENCE, Rig
from counterfoil.cli.bench.workloads import ACCOUNTS, BATCH, FLOAT, TRANSFERS, entry, even, new_id
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.ports import LOOPBACK, SANDBOX
from counterfoil.client import (
    Client,
    NewAccount,
    NewEntry,
    NewFee,
    NewPayment,
    NewTransfer,
    Outsider,
    credit,
    debit,
    id_for,
)
from counterfoil.common.bus import dead_letters
from counterfoil.common.chart import customer_account
from counterfoil.common.database import open_pool
from counterfoil.common.messages import topics
from counterfoil.common.messages.commands import POST_TRANSFER
from counterfoil.common.messages.envelope import Record
from counterfoil.common.vocabulary import Service
from counterfoil.payments.chart import float_of

PAYEES = {"acquirer": "tok_account", "bank": "DE89370400440532013000"}
CARD = Outsider("acquirer", "tok_card")
ABROAD, PENNILESS = "liability.customer.bench.KES", "liability.customer.penniless.EUR"
CAPITAL, FEES = "equity.capital.bench.EUR", "revenue.fee.bench.EUR"
# It has a statement for each of many days.
DAILY = "asset.float.daily.EUR"
_CLOSED_NUMBER = "00000001"
LOAN = "bench_loan"
LONG_AGO = date(1950, 1, 1)
# Each pair is one that has little, and one that has much.
PRODUCTS = ("bench_steady", "bench_tracker")
CUSTOMERS = (id_for("bench person"), id_for("bench company"))
REFUNDED = (id_for("bench sale"), id_for("bench instalments"))
ENDPOINTS = (id_for("bench quiet hook"), id_for("bench busy hook"))


async def gather(rig: Rig, receiver: str) -> None:
    count = rig.plan.crowd

    async def many(service: Service, path: str, body: Callable[[int], object]) -> None:
        bodies = (encode(body(number)) for number in range(count))
        await rig.load(service, path, bodies, lambda status, _: status == 201).run(32)

    await many("ledger", "/v1/holds", lambda _: {"id": new_id(), "account": LARGE, "amount": "1"})
    await many("customers", "/v1/customers", customers.body)
    entries = [entry(FLOAT, "debit"), entry(ACCOUNTS[0], "credit")]
    proposal = {"reason": "A correction", "entries": entries}
    await many("ledger", "/v1/proposals", lambda _: {"id": new_id(), **proposal})
    await _dead_letters(rig, count)
    with rig.target.client() as bank:
        for step in (_books, _terms, _customers, _payments, _statements):
            await asyncio.to_thread(step, bank, count // 10)
        await asyncio.to_thread(_parked_payments, bank, count // 10, rig)
        await asyncio.to_thread(_deliveries, bank, count, receiver)
    await rig.recount()


def later() -> datetime:
    return datetime.now(UTC) + timedelta(days=400)


def correction(entries: int) -> list[NewEntry]:
    credits = [credit(code, "1") for code in random.sample(ACCOUNTS, entries - 1)]
    return [debit(FLOAT, str(len(credits))), *credits]


def payroll(lines: int) -> bytes:
    rows = (f"{source},{destination},1.00,{new_id()}\n" for source, destination in _pairs(lines))
    return "".join(["source,destination,amount,remittance\n", *rows]).encode()


def statement(day: date, *amounts: str) -> bytes:
    rows = (f"{day},{amount},EUR,{new_id()}\n" for amount in amounts)
    return "".join(["date,amount,currency,description\n", *rows]).encode()


def _pairs(count: int) -> list[tuple[str, str]]:
    return [even() for _ in range(count)]


async def _dead_letters(rig: Rig, count: int) -> None:
    """Sound commands, as if a fault had parked them and had since been mended."""
    headers = [("ce_type", POST_TRANSFER.name.encode())]
    async with open_pool(rig.target.dsn("ledger"), "ledger") as pool:
        for _ in range(count):
            record = Record(topics.commands("bench"), None, TRANSFERS.request(), headers)
            await dead_letters.park(pool, topics.LEDGER.group, record, "A fault since mended")


def _books(bank: Client, count: int) -> None:
    floats = [float_of(rail, "EUR") for rail in PAYEES]
    bank.accounts.open_many(map(NewAccount, (ABROAD, PENNILESS, CAPITAL, FEES, DAILY, *floats)))
    bank.journals.transfer_many(NewTransfer(code, CAPITAL, "1000000") for code in floats)
    bank.holds.place(SMALL, "1")
    today = bank.days.get().date
    bank.products.create(LOAN, "loan", "0.08", cycle="annual")
    for code in (*PRODUCTS, *(f"bench_{number}" for number in range(count))):
        bank.products.create(code, "deposit", "0.01", cycle="monthly")
    for number in range(count):
        bank.products.set_rate(PRODUCTS[1], f"0.0{number}", starts=today + timedelta(number + 1))
        bank.periods.close(LONG_AGO - timedelta(count - number))
    for _ in range(count // 10):
        bank.proposals.propose(correction(1000), reason="A long correction")


def _terms(bank: Client, count: int) -> None:
    fees = [NewFee(FEES, fixed="0.10", percent="1.5")]
    tokens = ["TK" + "".join(each) for each in islice(product(ascii_uppercase, repeat=4), count)]
    for code in tokens:
        bank.assets.register(code, 6)
    # It has no fees, which would bind every plain payment that is timed.
    bank.corridors.set("EUR", "EUR", quote_seconds=3600)
    for code in ("KES", *tokens):
        bank.corridors.set("EUR", code, fees=fees, quote_seconds=3600)
        bank.rates.set("EUR", code, "139.80", valid_until=later())


def _customers(bank: Client, count: int) -> None:
    for id, accounts in zip(CUSTOMERS, (1, count), strict=True):
        bank.customers.create(f"Holder of {accounts}", id=id)
        for _ in range(accounts - 1):
            bank.customers.open_account(id, "EUR", wait=0)
        code = bank.customers.open_account(id, "EUR").code
        for _ in range(max(accounts // 10, 1)):
            bank.loans.open(id, code, "850.00", product=LOAN)


def _payments(bank: Client, count: int) -> None:
    pay = bank.payments
    for _ in range(10):
        pay.pay_many((NewPayment(*ends, "1", execute_at=later()) for ends in _pairs(count)), wait=0)
        pay.pay_many(NewPayment(PENNILESS, ACCOUNTS[0], "1") for _ in range(count))
    for id, refunds in zip(REFUNDED, (1, count), strict=True):
        pay.pay(*even(), "9000", id=id)
        for _ in range(refunds):
            pay.refund(id, "0.01", wait=0)
    for _ in range(count):
        bank.files.send(payroll(1), wait=0)


def _parked_payments(bank: Client, count: int, rig: Rig) -> None:
    """Money that comes in for a closed account needs attention."""
    bank.accounts.close(bank.accounts.open(customer_account("", _CLOSED_NUMBER, "EUR")).code)
    money = {"account": _CLOSED_NUMBER, "amount": "3.00", "currency": "EUR"}
    url = f"{rig.addresses.url(SANDBOX)}/v1/sandbox/bank/pay-in"
    with httpx.Client(headers={"Authorization": f"Bearer {rig.target.token}"}, **LOOPBACK) as http:
        for _ in range(count):
            http.post(url, json=money).raise_for_status()
    until(lambda: len(list(bank.payments.search(code="in_suspense"))) >= count)


def _statements(bank: Client, count: int) -> None:
    today = bank.days.get().date
    days = [today - timedelta(count - number) for number in range(count)]
    bank.reconciliations.set(DAILY)
    for number, day in enumerate(days, 1):
        bank.journals.transfer(DAILY, CAPITAL, f"{number}.50", effective_date=day)
        bank.bank_statements.load(statement(day, f"{number}.50"), account=DAILY)
    bank.reconciliations.run()


def _deliveries(bank: Client, count: int, receiver: str) -> None:
    for _ in range(count // 100):
        bank.webhooks.disable(bank.webhooks.create(receiver).id)
    for id, payments in zip(ENDPOINTS, (1, count), strict=True):
        bank.webhooks.create(receiver, types=[webhooks.COMPLETED], id=id)
        for done in range(0, payments, BATCH):
            pairs = _pairs(min(BATCH, payments - done))
            bank.payments.pay_many((NewPayment(*ends, "1") for ends in pairs), wait=60)
        last = next(bank.payments.search()).id
        until(partial(_has_delivery, bank, id, subject=last))
        _until_delivered(bank, id)
        bank.webhooks.disable(id)


def _has_delivery(bank: Client, endpoint: str, **filters: Any) -> bool:
    return any(bank.webhooks.deliveries(endpoint, page_size=1, **filters))


def _until_delivered(bank: Client, endpoint: str) -> None:
    until(lambda: not _has_delivery(bank, endpoint, status="pending"))


def until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"The stack has not caught up in {PATIENCE} seconds.")
        time.sleep(0.1)
