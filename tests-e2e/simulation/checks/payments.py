"""What each instruction may have done to customers' accounts: guarantees 9, 11, 12 and 13.

The amounts come from the request, the prices that staff set and the counterparties' records. The
product is believed only about whether a payment within the bank went through.
"""

from collections import Counter
from datetime import datetime
from fractions import Fraction

from simulation.checks import prices
from simulation.checks.money import (
    CUSTOMER,
    currency_of,
    down,
    effect,
    family,
    journals_of,
    moved,
    not_zero,
    shown,
)


def each_instruction_had_its_effect_once(history):
    for instruction in history.instructions:
        payments = payments_of(history, instruction)
        if len(payments) > 1:
            yield f"11: {instruction} became {[payment['reference'] for payment in payments]}"
        for payment in payments:
            yield from _judge_payment(history, instruction, payment)


def _judge_payment(history, instruction, payment):
    name, members = payment["reference"], family(history, payment)
    actual = effect(journals_of(history, members), CUSTOMER)
    allowed = [*map(not_zero, _allowed_effects(history, instruction, payment))]
    if actual not in allowed and not _waits_on_a_closed_account(history, members):
        expected = " or ".join(str(shown(each)) for each in allowed) or "a refusal"
        yield f"9: {name} did {shown(actual)}, not {expected}: {instruction}"
    if instruction.forbidden and (payment["status"] != "failed" or any(moved(history, payment))):
        yield f"13: {name} went on though an account was {instruction.forbidden}"
    if payment["status"] == "failed" and (left := effect(journals_of(history, [payment]))):
        yield f"12: {name} failed, and left {shown(left)}"


def payments_of(history, instruction):
    if instruction.payment:
        return [history.payments[instruction.payment]]
    return [
        payment
        for payment in history.payments.values()
        if "file" in payment["metadata"] and payment["amount"] == instruction.amount
        if payment["parent"] is None
    ]


def each_credit_from_the_bank_was_booked_once(history):
    """Customers have what the bank received for them, less what it paid back as refunds."""
    holders = {name: a.code for a in history.accounts.values() for name in (a.number, a.iban)}
    expected = Counter()
    for entry in history.records["bank"]:
        is_ours = entry["account"] in holders and entry["transfer"] != "other_bank"
        if entry["kind"] == "received" and is_ours:
            expected[holders[entry["account"]]] += Fraction(entry["amount"])
    incoming = [payment for payment in history.payments.values() if payment["kind"] == "incoming"]
    members = [member for payment in incoming for member in family(history, payment)]
    for payment in incoming:
        expected[payment["destination"]] -= _refunded_outside(history, payment)
    actual = effect(journals_of(history, members), CUSTOMER)
    for code, account in history.accounts.items():
        has, paid_in = actual.get(code, 0), expected[code]
        if has > paid_in or (has < paid_in and not account.closed_on):
            yield f"9: {code} got {float(has)} from the bank, which received {float(paid_in)}"


def each_loan_was_paid_out_once(history):
    payouts = [p for p in history.payments.values() if p["kind"] == "loan_payout"]
    asked = [r.body for r in history.requests if r.path.endswith("/loans") and r.accepted]
    lent = Counter((p["destination"], p["amount"]) for p in payouts if p["status"] == "completed")
    if excess := lent - Counter((body["destination"], body["amount"]) for body in asked):
        yield f"11: loans were paid out that nobody asked for: {excess}"
    for payout in payouts:
        owed = Fraction(payout["amount"]) * (payout["status"] == "completed")
        expected = not_zero({payout["source"]: owed, payout["destination"]: owed})
        if (actual := effect(journals_of(history, [payout]))) != expected:
            yield f"9: {payout['reference']} did {shown(actual)}, not {shown(expected)}"


def _allowed_effects(history, instruction, payment):
    if instruction.source is None:
        return [{instruction.destination: _kept_of_charge(history, instruction, payment)}]
    if instruction.destination is None:
        return _payout(history, instruction, payment)
    if payment["status"] == "failed":
        return [{}]
    source, amount = instruction.source, Fraction(instruction.amount)
    price = (
        prices.quoted(history, instruction, currency_of(source))
        if instruction.quote
        else (amount,) * 2
    )
    if price is None:
        return []
    net, delivered = price
    refunds = [each for each in family(history, payment)[1:] if each["status"] == "completed"]
    refunded = sum(Fraction(each["amount"]) for each in refunds)
    if refunded > delivered or not delivered:
        return []
    given_back = down(net * refunded / delivered, currency_of(source))
    received = {instruction.destination: delivered - refunded}
    return [
        {source: given_back - amount}
        | (received if instruction.destination.startswith(CUSTOMER) else {})
    ]


def _payout(history, instruction, payment):
    """Fees are given back if nothing was paid, and kept if the money is returned."""
    paid, returned = moved(history, payment)
    source, amount = instruction.source, Fraction(instruction.amount)
    if not paid:
        return [{}]
    if instruction.quote:
        if (price := prices.quoted(history, instruction, currency_of(source))) is None:
            return []
        net, delivered = price
        if paid > delivered:
            return []
        return [{source: down(net * min(returned / delivered, 1), currency_of(source)) - amount}]
    begun = datetime.fromisoformat(payment["steps"][0]["ended_at"]).timestamp()
    totals = prices.totals_with_fee_on_top(history, instruction, begun)
    return [{source: min(returned, amount) - total} for total in totals if paid <= amount]


def _kept_of_charge(history, instruction, payment):
    """A customer keeps what has not gone back to the card, by refund or by chargeback."""
    taken, charged_back = moved(history, payment)
    if not taken:
        return 0
    return max(0, Fraction(instruction.amount) - charged_back - _refunded_outside(history, payment))


def _refunded_outside(history, payment):
    refunds = [each for each in family(history, payment)[1:] if each["kind"] == "refund"]
    outcomes = [(Fraction(refund["amount"]), *moved(history, refund)) for refund in refunds]
    return sum(max(amount - bounced, 0) for amount, paid, bounced in outcomes if paid)


def _waits_on_a_closed_account(history, members):
    """Money that a counterparty sends back after a closing can only wait for a person."""
    ends = [
        (p["source"], p["destination"])
        for p in members
        if p["kind"] == "return" and p["status"] == "needs_attention"
    ]
    return any(
        code in history.accounts and history.accounts[code].closed_on
        for pair in ends
        for code in pair
    )
