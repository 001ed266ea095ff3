"""A customer who tries tiny amounts and odd orders, to get value that nobody paid in."""

import asyncio
import time
from datetime import timedelta
from decimal import Decimal

from simulation.actions import action, customers, staff
from simulation.bank import CAPITAL, Instruction
from simulation.caller import Finding, until

_NEVER_REPEATED = ("payments/replay", "day/advance", "reconciliations/run")


def _own(bank, currency):
    """The greedy customer is the first, and nobody closes their first accounts."""
    return next(account for account in bank.accounts if account.currency == currency)


@action(2)
async def convert_the_smallest_amounts_back_and_forth(bank):
    euros, other = _own(bank, "EUR"), _own(bank, bank.dice.choice(["JPY", "GEM"]))
    least = {"JPY": ["0.01", "0.02"], "GEM": ["5.20", "15.40"]}[other.currency]
    for _ in range(2):
        await customers.convert(bank, euros, other, bank.dice.choice(least))
        back = await customers.convert(bank, other, euros, "1")
    if back and back.accepted:
        await customers.refund(bank, back.answer, "0.01")


@action(3)
async def refund_a_little_and_charge_back_the_whole(bank):
    """The refund may have ended, or be declined or bounce after the chargeback."""
    await bank.settle()
    charge = await customers.top_up_by_card(bank, _own(bank, "EUR"), "1000.00", wait=True)
    if not (key := await customers.charged_key(bank, charge)):
        return
    if bank.dice.random() < 0.4:
        await staff.sweep_the_acquirers_float(bank, leave=Decimal(1))
    if bank.dice.random() < 0.4:
        await bank.script("acquirer", usual="down")
    refund = await customers.refund(bank, charge.answer, "0.01", wait=True)
    await bank.call.must("sandbox", "sandbox/acquirer/send-back", id=None, key=key)

    async def booked():
        return await bank.call.items(
            "payments", "payments", parent=charge.body["id"], kind="return"
        )

    await until(booked, "a chargeback is not booked")
    if bank.dice.random() < 0.3 and (key := await customers.charged_key(bank, refund)):
        await bank.call.must("sandbox", "sandbox/acquirer/send-back", id=None, key=key)


@action(2)
async def spend_a_credit_before_its_date(bank):
    account, dated = (
        bank.account(usable=True),
        bank.today + timedelta(bank.dice.choice([1, 9, 900])),
    )
    ends = {"debit": CAPITAL.format("EUR"), "credit": account.code}
    credit = await bank.call.post(
        "ledger", "transfers", **ends, amount="500.00", effective_date=str(dated)
    )
    amount = f"{Decimal((await bank.balance(account))['posted']) - bank.dice.choice([0, 400]):f}"
    if Decimal(amount) > 0:
        other = bank.account(but=account)
        if bank.dice.random() < 0.5:
            await staff.transfer(bank, account, other, amount)
        else:
            asked = Instruction(account.code, other.code, amount, time.time())
            await bank.pay(asked, source=account.code, destination=other.code, amount=amount)
    if credit.accepted and bank.dice.random() < 0.3:
        await bank.call.post("ledger", f"journals/{credit.body['id']}/reversal")


@action(2)
async def ask_to_close_a_savings_account_that_is_not_empty(bank):
    if savers := [a for a in bank.accounts if a.product == "monthly" and a.status == "open"]:
        await bank.advance(bank.dice.randint(1, 3))
        await staff.close_account(bank, bank.dice.choice(savers), sweep=False)


@action(2)
async def leave_while_a_payout_is_pending(bank):
    """The rail then rejects the payout, and the money must still have an owner."""
    account, rail = await staff.welcome_a_customer(bank, saver=False), "bank"
    await bank.settle()
    await staff.fund(bank, account, "60.00")
    await bank.script(rail, usual="down")
    payout = await customers.pay_out(bank, account, "50.00", rail)
    if payout.accepted:

        async def left_or_ended():
            payment = await bank.payment(payout.body["id"])
            return payment["journals"] or payment["status"] != "pending"

        await until(left_or_ended, "a payout has not begun")
    if bank.dice.random() < 0.5:
        await staff.close_account(bank, account, sweep=True)
    else:
        await staff.erase_customer(bank, account.customer, empty_first=True)
    await bank.script(rail, coming=["refuse"])


@action(1)
async def transfer_to_the_same_account(bank):
    account = bank.account()
    ends = {"debit": account.code, "credit": account.code}
    if (await bank.call.post("ledger", "transfers", **ends, amount="1.00")).accepted:
        raise Finding(f"13: a transfer from {account.code} to itself was accepted")


@action(4)
async def repeat_old_requests(bank, count=3):
    """Guarantee 11: a request that was accepted does nothing more when it is sent again."""
    old = [
        each
        for each in bank.call.log
        if each.accepted and each.service != "sandbox" and each.path not in _NEVER_REPEATED
    ]
    old = [each for each in old if isinstance(each.body, dict) and "id" in each.body]
    chosen = bank.dice.sample(old, min(count, len(old)))
    logged = len(bank.call.log)
    repeats = await asyncio.gather(
        *(bank.call.send(each.service, each.path, each.body, each.subject) for each in chosen)
    )
    del bank.call.log[logged:]
    if taken := [(each.path, each.body) for each in repeats if each.status == 201]:
        raise Finding(f"11: repeats were taken as new requests: {taken}")
