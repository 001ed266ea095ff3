"""What the acquirer and the bank do of their own accord."""

from datetime import timedelta

from simulation.actions import action

_MISHAPS = ["refuse", "refuse", "time_out", "lose_answer", "answer_twice", "return", "settle_short"]


@action(4)
async def misbehave(bank):
    rail = bank.dice.choice(["bank", "acquirer"])
    if bank.dice.random() < 0.25:
        await bank.script(rail, usual="down")
    else:
        await bank.script(rail, coming=bank.dice.choices(_MISHAPS, k=2))


@action(3)
async def send_money_back(bank):
    """A chargeback, or a payout or a refund that bounces."""
    rail = bank.dice.choice(["bank", "acquirer"])
    record = await bank.record(rail)
    moved = [each for each in record if each["kind"] == "paid" or each.get("status") == "succeeded"]
    if moved:
        entry = bank.dice.choice(moved)
        part = bank.amount(entry["currency"], most=50) if bank.dice.random() < 0.4 else None
        path = f"sandbox/{rail}/send-back"
        await bank.call.must("sandbox", path, id=None, key=entry["key"], amount=part)


@action(4)
async def pay_in(bank):
    account = bank.account()
    named = bank.dice.choice([account.number, account.iban, account.iban, "99999999"])
    body = {"account": named, "amount": bank.amount(), "currency": "EUR"}
    await bank.call.must("sandbox", "sandbox/bank/pay-in", id=None, **body)


@action(4)
async def announce_money_that_may_never_come(bank):
    """An instant offer, a cover payment, one for a later date, or one meant for another bank."""
    body = {"account": bank.account().number, "amount": bank.amount(), "currency": "EUR"}
    kind = bank.dice.choice(["instant", "cover", "standard", "other_bank", "misrouted"])
    if kind == "standard":
        body["settles_on"] = str(bank.today + timedelta(bank.dice.choice([1, 3, 420])))
    elif kind in ("instant", "cover"):
        body["decision"] = bank.dice.choice(["confirm", "reject", None])
        body["decision_first"] = bank.dice.random() < 0.3
    await bank.call.must("sandbox", "sandbox/bank/pay-in", id=None, kind=kind, **body)
