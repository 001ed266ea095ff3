"""Amounts as exact fractions, and what journals and payments did to accounts."""

from collections import Counter
from fractions import Fraction
from math import ceil, floor

CUSTOMER = "liability.customer."
INTEREST_KINDS = ("interest", "interest_adjustment")
_DECIMALS = {"EUR": 2, "GBP": 2, "JPY": 0, "GEM": 0}


def currency_of(code):
    return code.rpartition(".")[2]


def down(amount, currency):
    return Fraction(floor(amount * 10 ** _DECIMALS[currency]), 10 ** _DECIMALS[currency])


def up(amount, currency):
    return Fraction(ceil(amount * 10 ** _DECIMALS[currency]), 10 ** _DECIMALS[currency])


def change(entry):
    """What an entry did to its account's balance, on the account's normal side."""
    rises_by_debit = entry["account"].startswith(("asset.", "expense."))
    amount = Fraction(entry["amount"])
    return amount if (entry["direction"] == "debit") == rises_by_debit else -amount


def effect(journals, prefix=""):
    """By account, the net change. Accounts that ended where they began are left out."""
    net = Counter()
    for journal in journals:
        for entry in journal["entries"]:
            if entry["account"].startswith(prefix):
                net[entry["account"]] += change(entry)
    return not_zero(net)


def not_zero(amounts):
    return {name: amount for name, amount in amounts.items() if amount}


def shown(amounts):
    return {name: str(float(amount)) for name, amount in amounts.items()}


def family(history, payment):
    """A payment with its refunds, returns and adjustments, and theirs."""
    children = [each for each in history.payments.values() if each["parent"] == payment["id"]]
    return [payment, *(member for child in children for member in family(history, child))]


def journals_of(history, payments):
    ids = {payment["id"] for payment in payments}
    return [journal for journal in history.journals if journal["operation_id"] in ids]


def rail_key(payment):
    return next((step["id"] for step in payment["steps"] if step["name"] == "rail"), None)


def moved(history, payment):
    """What the counterparty says that it moved for a payment, and what it then moved back."""
    there = back = Fraction(0)
    for entry in history.records.get(payment["rail"], ()):
        if entry["key"] == rail_key(payment):
            outcome = entry["status" if payment["rail"] == "acquirer" else "kind"]
            there += Fraction(entry["amount"]) * (outcome in ("succeeded", "paid"))
            back += Fraction(entry["amount"]) * (outcome in ("reversed", "returned"))
    return there, back
