"""The books against the counterparties' own records: guarantees 10, 11 and 13."""

from collections import Counter
from fractions import Fraction

from simulation.checks.money import effect, rail_key, shown


def floats_equal_the_counterparties_records(history):
    """Staff's own journals on a float stand for transfers that the sandbox does not record."""
    expected = Counter(
        effect([j for j in history.journals if j["owner"] != "payments"], "asset.float.")
    )
    for entry in history.records["acquirer"]:
        adds = (entry["kind"] == "charge") != (entry["status"] == "reversed")
        sign = 0 if entry["status"] == "declined" else 1 if adds else -1
        expected[f"asset.float.acquirer.{entry['currency']}"] += sign * Fraction(entry["amount"])
    for entry in history.records["bank"]:
        sign = -1 if entry["kind"] == "paid" else 1
        expected[f"asset.float.bank.{entry['currency']}"] += sign * Fraction(entry["amount"])
    for code, account in history.ledger_accounts.items():
        if code.startswith(("asset.float.", "liability.in_transit.")):
            if Fraction(account["posted"]) != expected[code]:
                yield f"10: {code} has {account['posted']}, not {shown(expected).get(code, 0)}"
            if Fraction(account["held"]):
                yield f"10: {account['held']} is still held on {code}"


def no_message_was_set_aside(history):
    for letter in history.dead_letters:
        yield f"10: a message became a dead letter: {letter}"


def the_rails_moved_only_what_was_instructed(history):
    keys = {rail_key(payment) for payment in history.payments.values()}
    paid = [entry for entry in history.records["bank"] if entry["kind"] == "paid"]
    made = [
        *paid,
        *(entry for entry in history.records["acquirer"] if entry["status"] == "succeeded"),
    ]
    for key, count in Counter(entry["key"] for entry in made).items():
        if key not in keys:
            yield f"11: a counterparty moved money for {key}, which is no payment's key"
        if count > 1:
            yield f"11: a counterparty moved money {count} times for {key}"
    payees = {instruction.payee for instruction in history.instructions}
    for name, count in Counter(entry["name"] for entry in paid).items():
        if name in payees and count > 1:
            yield f"11: the bank paid {name} {count} times"
    ours = {account.iban for account in history.accounts.values()}
    for entry in paid:
        if entry["account"] in ours:
            yield f"13: a payment to our own {entry['account']} left by the rail"


def payouts_name_the_holder(history):
    for id, names in history.payer_names.items():
        payment = history.payments[id]
        holder = history.accounts[payment["source"]].customer.name
        if names - {holder}:
            yield f"13: {payment['reference']} named {names} as its payer, and not {holder}"
