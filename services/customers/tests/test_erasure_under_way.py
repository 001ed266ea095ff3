"""Erasure waits for payments under way, and a refused erasure changes nothing."""

import asyncio

import pytest

from counterfoil.cli.sandbox.bank import BIC, Bank
from counterfoil.cli.sandbox.script import Script
from counterfoil.customers.erasure import erasing
from support.bank_rail import WURTH, Line
from support.basics import eventually, new_id, ok, refusal
from support.in_process import in_process
from support.lending import Borrower
from support.listening import listening
from support.paying import WAIT

UNDER_WAY = (422, "payments_under_way")


@pytest.fixture
async def line(database):
    rails = {"bank": {"bic": BIC}}
    async with (
        in_process(database, "ledger", "payments", rails=rails, sandbox=True) as services,
        listening(services.apis["ledger"]) as ledger,
    ):
        await services.start("customers", "outbox-relay", urls={"ledger": ledger})
        line = Line(services, Bank(Script()))
        services.transport.attach(line)
        line.simulated.join(services.transport)
        services.books = line.books
        await line.books.open("float", "omar")
        yield line


def erase(line, customer):
    path = f"/v1/customers/{customer.id}/erasure"
    return line.bank.customers.post(path, json={"close_accounts": True})


def open_account(line, customer):
    path, body = f"/v1/customers/{customer.id}/accounts", {"id": new_id(), "currency": "EUR"}
    return line.bank.customers.post(path, json=body, headers=WAIT)


async def statuses(line, *codes):
    return [(await line.books.account(code))["status"] for code in codes]


async def test_erasure_waits_for_a_pending_payout_whose_money_then_returns_to_its_holder(line):
    customer = await Borrower.join(line.bank, "10.00")
    idle = ok(await open_account(line, customer))["code"]
    line.script(usual="down")
    body = {"source": customer.account, "amount": "10.00", "payee": WURTH}
    payout = ok(await line.post("payments", wait=False, **body))
    await eventually(lambda: line.sent)

    assert refusal(await erase(line, customer)) == UNDER_WAY
    assert await statuses(line, idle, customer.account) == ["open", "open"]

    line.script(usual="refuse")
    await line.simulated.deliver(line.sent)
    await line.until(payout, "failed")
    assert await line.balance(customer.account) == 10
    assert refusal(await erase(line, customer)) == (422, "customer_active")


async def test_erasure_waits_for_money_in_suspense_for_a_closed_account(line):
    customer = await Borrower.join(line.bank)
    ok(await line.books.control("close", customer.account))
    await line.simulated.pay_in(customer.account.split(".")[2], "25.00", "EUR", "Zoë Würth")
    incoming = await line.only("incoming", "needs_attention")
    assert refusal(await erase(line, customer)) == UNDER_WAY
    ok(await line.resolve(incoming, "send_back"))
    await line.until(incoming, "returned")
    assert ok(await erase(line, customer))["erased_at"]


@pytest.mark.parametrize("funded", [0, 1])
async def test_a_refusal_of_one_closing_leaves_every_account_open(line, monkeypatch, funded):
    customer = await Borrower.join(line.bank)
    codes = [customer.account, ok(await open_account(line, customer))["code"]]
    unclosed = erasing._unclosed

    async def then_money_arrives(*arguments):
        found = await unclosed(*arguments)
        await line.books.fund(codes[funded], "1.00")
        return found

    monkeypatch.setattr(erasing, "_unclosed", then_money_arrives)
    assert refusal(await erase(line, customer)) == (422, "customer_active")
    assert await statuses(line, *codes) == ["open", "open"]
    assert ok(await open_account(line, customer))["status"] == "open"


async def test_no_account_is_opened_while_an_erasure_closes_the_others(line, monkeypatch):
    customer = await Borrower.join(line.bank)
    unclosed, openings = erasing._unclosed, []

    async def while_opening(*arguments):
        openings.append(refusal(await open_account(line, customer)))
        return await unclosed(*arguments)

    monkeypatch.setattr(erasing, "_unclosed", while_opening)
    assert ok(await erase(line, customer))["erased_at"]
    assert openings == [(503, "unavailable")]


async def test_erasures_that_race_both_succeed(line):
    customer = await Borrower.join(line.bank)
    first, second = await asyncio.gather(erase(line, customer), erase(line, customer))
    assert ok(first) == ok(second)
    assert await statuses(line, customer.account) == ["closed"]
