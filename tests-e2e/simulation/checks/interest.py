"""Interest, worked out again from the other entries alone: guarantee 9."""

from collections import Counter
from datetime import date, timedelta
from fractions import Fraction

from simulation.checks.money import INTEREST_KINDS, down, effect


def interest_is_what_the_balances_earned(history):
    """A freeze delays interest, and so its compounding. It can only lower the total."""
    interest = effect(
        [journal for journal in history.journals if journal["kind"] in INTEREST_KINDS]
    )
    for code, account in history.accounts.items():
        paid, earned = interest.get(code, 0), _earned(history, account) if account.product else 0
        if paid > earned or (paid < earned and not account.ever_frozen):
            yield f"9: {code} was paid {float(paid)} of interest, and earned {float(earned)}"


def _earned(history, account):
    movements = Counter()
    for journal in history.journals:
        if journal["kind"] not in INTEREST_KINDS:
            day = max(date.fromisoformat(journal["effective_date"]), account.opened_on)
            movements[day] += effect([journal], account.code).get(account.code, 0)
    rates = _rates(history, account.product)
    balance = accrued = paid = Fraction(0)
    day, end = account.opened_on, account.closed_on or history.today
    while day < end:
        balance += movements[day]
        accrued += max(balance, 0) * [rate for starts, rate in rates if starts <= day][-1] / 365
        day += timedelta(1)
        if account.product == "daily" or day.day == 1 or day == account.closed_on:
            due = down(accrued, account.currency)
            balance, accrued, paid = balance + due, accrued - due, paid + due
    return paid


def _rates(history, product):
    rates = []
    for request in history.requests:
        if request.path == "products" and request.body["code"] == product:
            rates.append((date.min, Fraction(request.body["annual_rate"])))
        elif request.path == f"products/{product}/rates":
            starts = date.fromisoformat(request.body["starts"])
            rates.append((starts, Fraction(request.body["annual_rate"])))
    return rates
