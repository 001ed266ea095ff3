"""What ordinary customers do."""

import time

from simulation.actions import action
from simulation.bank import Instruction
from simulation.checks.money import rail_key
from support.paying import soon

OUTSIDE_IBAN = "DE89370400440532013000"


def payee_on(bank, rail):
    """Each payee has a name of its own, so the bank's record shows who was paid twice."""
    account = OUTSIDE_IBAN if rail == "bank" else "tok_account"
    return {"rail": rail, "account": account, "name": f"Payee {bank.serial()}"}


def timing(bank):
    """Now, or a moment from now."""
    delay = 0.3 if bank.dice.random() < 0.2 else 0
    return time.time() + delay, {
        "execute_at": soon(seconds=delay),
        "wait": False,
    } if delay else {}


@action(5)
async def pay_within_the_bank(bank):
    source = bank.account()
    destination, amount, (at, when) = bank.account(but=source), bank.amount(), timing(bank)
    asked = Instruction(source.code, destination.code, amount, at)
    asked.forbidden = bank.obstacle(source, destination)
    await bank.pay(asked, source=source.code, destination=destination.code, amount=amount, **when)


@action(8)
async def pay_out(bank, source=None, amount=None, rail=None):
    source, rail = source or bank.account(), rail or bank.dice.choice(["bank", "acquirer"])
    amount, payee, (at, when) = amount or bank.amount(), payee_on(bank, rail), timing(bank)
    if bank.dice.random() < 0.3:
        payee["customer_name"] = "Somebody Else"
    asked = Instruction(source.code, None, amount, at, rail=rail, payee=payee["name"])
    asked.forbidden = bank.obstacle(source)
    return await bank.pay(asked, source=source.code, payee=payee, amount=amount, **when)


@action(2)
async def pay_out_to_one_of_our_ibans(bank):
    source = bank.account()
    destination, amount = bank.account(but=source), bank.amount()
    payee = payee_on(bank, "bank") | {"account": destination.iban}
    asked = Instruction(source.code, destination.code, amount, time.time())
    asked.forbidden = bank.obstacle(source, destination)
    await bank.pay(asked, source=source.code, payee=payee, amount=amount)


@action(5)
async def top_up_by_card(bank, account=None, amount=None, wait=None):
    account, amount = account or bank.account(), amount or bank.amount(most=1000)
    code, forbidden = account.code, "closed" if account.closed_on else None
    if wait is None and bank.dice.random() < 0.1:
        code, forbidden = "liability.customer.99999999.EUR", "unknown"
    asked = Instruction(None, code, amount, time.time(), rail="acquirer", forbidden=forbidden)
    payer = {"rail": "acquirer", "account": "tok_card"}
    return await bank.pay(asked, destination=code, payer=payer, amount=amount, wait=wait)


@action(5)
async def convert(bank, source=None, destination=None, amount=None):
    """Within the bank or out by a rail, at a quote's price. Some quotes are let go."""
    chosen = source is not None
    source = source or bank.account(bank.dice.choice(["EUR", "EUR", "JPY"]))
    amount, other = (
        amount or bank.amount(source.currency),
        {"EUR": "JPY"}.get(source.currency, "EUR"),
    )
    asked = Instruction(source.code, None, amount, time.time())
    if chosen or source.currency == "JPY" or bank.dice.random() < 0.5:
        asked.destination = (destination or bank.account(other)).code
        to = {"destination": asked.destination}
    else:
        to = {"payee": payee_on(bank, "bank"), "currency": bank.dice.choice(["EUR", "JPY"])}
        asked.rail, asked.payee = "bank", to["payee"]["name"]
    quote = await bank.call.post(
        "payments", "quotes", wait=True, source=source.code, amount=amount, **to
    )
    if not quote.accepted:
        return None
    if not chosen and bank.dice.random() < 0.2:
        return await bank.call.post("payments", f"quotes/{quote.body['id']}/release", id=None)
    asked.quote = {"id": quote.body["id"], "sent": quote.sent, "answered": quote.answered}
    asked.quote["currency"] = to.get("currency") or asked.destination.rpartition(".")[2]
    return await bank.pay(asked, quote=quote.body["id"], wait=chosen or None)


@action(5)
async def refund(bank, payment=None, amount=None, wait=None):
    if payment is None:
        completed = await bank.call.items("payments", "payments", status="completed")
        refundable = [p for p in completed if p["kind"] in ("internal", "charge", "incoming")]
        if not refundable:
            return None
        payment = bank.dice.choice(refundable)
        currency = (payment["price"] or payment)["currency"]
        amount = bank.dice.choice([None, bank.amount(currency, most=20)])
    wait = not bank.outages and (bank.dice.random() < 0.5 if wait is None else wait)
    path = f"payments/{payment['id']}/refunds"
    return await bank.call.post("payments", path, wait=wait, amount=amount)


@action(1)
async def cancel(bank):
    if pending := await bank.call.items("payments", "payments", status="pending", kind="payout"):
        await bank.call.post(
            "payments", f"payments/{bank.dice.choice(pending)['id']}/cancel", id=None
        )


@action(2)
async def borrow_or_repay(bank):
    account, amount = bank.account(), bank.amount(most=100)
    lent = [loan.answer["account"] for loan in bank.loans if loan.answer["status"] == "paid_out"]
    if lent and bank.dice.random() < 0.5:
        asked = Instruction(account.code, bank.dice.choice(lent), amount, time.time())
        await bank.pay(asked, source=account.code, destination=asked.destination, amount=amount)
        return
    terms = {"destination": account.code, "amount": amount, "product": "personal"}
    path = f"customers/{account.customer.id}/loans"
    if (loan := await bank.call.post("customers", path, wait=True, **terms)).accepted:
        bank.loans.append(loan)


async def charged_key(bank, exchange):
    """The rail's key of a payment that has completed, or None."""
    if exchange and exchange.accepted:
        await bank.settle()
        payment = await bank.payment(exchange.body["id"])
        return rail_key(payment) if payment["status"] == "completed" else None
    return None
