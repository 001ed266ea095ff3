"""Rules of the ledger and of prices: guarantees 9, 12 and 13."""

from collections import Counter, defaultdict
from fractions import Fraction

from simulation.checks import prices
from simulation.checks.money import CUSTOMER, INTEREST_KINDS, change, effect, family
from simulation.checks.payments import payments_of

_CAUSES = (
    *("insufficient_funds", "account_frozen", "account_closed", "unknown_account", "exceeds_loan"),
    *("cancelled", "corridor_closed", "float_unavailable", "rail_rejected"),
)


def no_journal_is_unexplained(history):
    """Each journal on a customer's account was asked for, and none belongs to a refused request."""
    ledger = [r for r in history.requests if r.service == "ledger" and "id" in r.body]
    asked = {
        each["id"] for r in ledger if r.accepted for each in (r.body, *r.body.get("journals", ()))
    }
    roots = [p for instruction in history.instructions for p in payments_of(history, instruction)]
    roots += [p for p in history.payments.values() if p["kind"] in ("incoming", "loan_payout")]
    operations = {member["id"] for root in roots for member in family(history, root)}
    sweeps = Counter(
        frozenset((r.path.split("/")[1], r.body["pay_to"]))
        for r in ledger
        if r.accepted and "pay_to" in r.body
    )
    for journal in history.journals:
        known = journal["id"] in asked or journal["operation_id"] in operations
        if known or journal["kind"] in INTEREST_KINDS or not effect([journal], CUSTOMER):
            continue
        sweeps[accounts := frozenset(effect([journal]))] -= 1
        if sweeps[accounts] < 0:
            yield f"9: nobody asked for the journal {journal}"
    posted = {journal["id"] for journal in history.journals}
    for request in ledger:
        members = request.body.get("journals") or [request.body] * (request.path == "transfers")
        if any((member["id"] in posted) != request.accepted for member in members):
            yield f"12: the books disagree with the answer {request.status} to {request.body}"


def payments_fail_only_for_causes_that_were_there(history):
    """Otherwise a bank that refused everything would pass every other check."""
    for payment in history.payments.values():
        if payment["status"] == "failed" and payment["code"] not in _CAUSES:
            yield f"7: {payment['reference']} failed as {payment['code']}: {payment['detail']}"


def no_credit_is_spent_before_its_date(history):
    """No debit leaves an account under its floor without the credits that are dated later."""
    lowest_floor = defaultdict(Fraction)
    for request in history.requests:
        if request.path.endswith("/floor") and request.accepted:
            lowest_floor[request.path.split("/")[1]] = Fraction(request.body["floor"])
    dated = {
        r.body["id"]
        for r in history.requests
        if r.path == "transfers" and "effective_date" in r.body
    }
    entries = defaultdict(list)
    for journal in history.journals:
        day = journal["effective_date"]
        for entry in journal["entries"]:
            entries[entry["account"]].append((day, change(entry)))
        # Only a journal with no date of its own shows which business day it was posted on.
        if journal["id"] in dated or journal["reverses"] or journal["kind"] in INTEREST_KINDS:
            continue
        for code, net in effect([journal], CUSTOMER).items():
            spendable = sum(amount for on, amount in entries[code] if on <= day)
            if net < 0 and spendable < lowest_floor[code]:
                yield f"9: {code} spent down to {float(spendable)} on {day}, in {journal['id']}"


def no_rate_jumps_or_lets_a_round_trip_gain(history):
    in_force = {}
    for request in prices.settings(history, "rates"):
        pair = request.body["source_currency"], request.body["destination_currency"]
        rate, before = prices.customers_rate(request.body), in_force.get(pair)
        if before and abs(rate / before - 1) > Fraction(1, 10):
            yield f"9: the rate of {pair} jumped from {float(before)} to {float(rate)} unconfirmed"
        in_force[pair] = rate
        if (gain := rate * in_force.get(pair[::-1], 0)) > 1:
            yield f"9: a round trip through {pair} multiplied money by {float(gain)}"
