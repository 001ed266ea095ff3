"""Judges a history. It imports nothing of the product, and does no I/O.

A history is plain JSON: the clients' `requests` with their answers, and what was read afterwards
from the services, the counterparties and Kafka. Each property yields what is wrong with it.
"""

from collections import Counter, defaultdict
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import islice

_ON_HOLDS = ("hold", "release")


def cents(amount):
    return int(Decimal(amount) * 100)


def debited(entry):
    return cents(entry["amount"]) * (1 if entry["direction"] == "debit" else -1)


def rise(account, entry):
    return debited(entry) * (1 if account.startswith(("asset.", "expense.")) else -1)


def is_done(request):
    return request["settled"] == "done"


def known_answers(request):
    return {answer for answer in request["answers"] if answer.startswith(("done", "refused"))}


def journals(history):
    """By id, each journal's (account, amount debited), as the accounts' entries have them."""
    found = defaultdict(list)
    for account, entries in history["entries"].items():
        for entry in entries:
            found[entry["journal"]].append((account, debited(entry)))
    return found


def _to_ledger(history):
    return [r for r in history["requests"].values() if r["service"] == "ledger"]


def _legs(request, requests):
    """The entries that the request asks for."""
    body, other = request["body"], requests.get(request.get("of"))
    match request["kind"]:
        case "transfer":
            debit, credit, amount = body["debit"], body["credit"], body["amount"]
        case "capture":
            debit, credit = other["body"]["account"], body["credit"]
            amount = body.get("amount", other["body"]["amount"])
        case "reversal":
            return [(account, -amount) for account, amount in _legs(other, requests)]
        case _:
            return []
    return [(debit, cents(amount)), (credit, -cents(amount))]


def one_outcome_for_each_id(history):
    for id, request in history["requests"].items():
        answers = known_answers(request)
        if request["service"] == "ledger":
            agrees = answers <= {request["settled"]}
        else:  # where a refusal leaves the id unused
            agrees = "done" in answers if is_done(request) else "done" not in answers
            agrees |= is_done(request) and "unknown" in request["answers"]
        if not agrees:
            yield f"{id} was answered {request['answers']}, and is {request['settled']}"


def no_request_crashes(history):
    for id, request in history["requests"].items():
        yield from (f"{id}: {a}" for a in request["answers"] if a.startswith("error"))


def queued_commands_are_decided(history):
    for request in _to_ledger(history):
        if "queued" in request["answers"] and request["settled"] == "refused voided":
            yield f"Kafka acknowledged {request['id']}, and the ledger never decided it"


def done_once_and_refused_absent(history):
    posted = journals(history)
    changes = Counter(
        change["id"]
        for seen in history["changes"].values()
        for change in seen
        if change["what"] != "entry"
    )
    for request in _to_ledger(history):
        id, done = request["id"], is_done(request)
        wanted = _legs(request, history["requests"]) if done else []
        if sorted(posted.get(id, [])) != sorted(wanted):
            yield f"{id} is {request['settled']}, and has {posted.get(id)} for {wanted}"
        if changes[id] != (done and request["kind"] in _ON_HOLDS):
            yield f"{id} is {request['settled']}, and changed a hold {changes[id]} times"


def nothing_is_posted_unasked(history):
    asked = {*history["requests"], *(j for p in history["payments"] for j in p["journals"])}
    for account, entries in history["entries"].items():
        for entry in entries:
            if entry["journal"] not in asked and entry["kind"] != "interest":
                yield f"nobody asked for {entry['journal']}, on {account}"


def money_is_conserved(history):
    for id, legs in journals(history).items():
        if sum(amount for _, amount in legs):
            yield f"{id} does not balance: {legs}"


def holds_end_and_journals_reverse_once(history):
    ends = Counter(r["of"] for r in _to_ledger(history) if "of" in r and is_done(r))
    for id, times in ends.items():
        if times > 1 or not is_done(history["requests"][id]):
            yield f"{id} is {history['requests'][id]['settled']}, and was ended {times} times"


def floors_hold_at_every_step(history):
    """Replays each account in the order of its versions, adding up for itself."""
    for account, final in history["accounts"].items():
        entries = {entry["version"]: entry for entry in history["entries"][account]}
        changes = {change["version"]: change for change in history["changes"].get(account, [])}
        floor, balance, holds = history["floors"].get(account), 0, {}
        for version in range(1, final["version"] + 1):
            entry, change = entries.get(version), changes.get(version, {})
            if change.get("what") == "held":
                holds[change["hold"]] = cents(change["amount"])
            else:
                holds.pop(change.get("hold"), None)
            balance += rise(account, entry) if entry else 0
            if entry and cents(entry["balance"]) != balance:
                yield f"{account} version {version} shows {entry['balance']} for {balance} cents"
            if floor is not None and balance - sum(holds.values()) < cents(floor):
                yield f"{account} is under its floor at version {version}"
        if (cents(final["posted"]), cents(final["held"])) != (balance, sum(holds.values())):
            yield f"{account} is {final}, and adds up to {balance} cents with {holds} held"


def every_event_is_seen(history):
    for account, final in history["accounts"].items():
        seen = {change["version"]: change for change in history["changes"].get(account, [])}
        if odd := seen.keys() ^ set(range(1, final["version"] + 1)):
            yield f"{account} is at version {final['version']}; events differ at {sorted(odd)[:9]}"
        for entry in history["entries"][account]:
            event = seen.get(entry["version"])
            if event and (event["id"], event["balance"]) != (entry["journal"], entry["balance"]):
                yield f"{account} has {entry}, and its event was {event}"
    for payment in history["payments"]:
        if payment["version"] not in history["payment_events"].get(payment["id"], []):
            yield f"no event told of version {payment['version']} of payment {payment['id']}"
    yield from (f"an event came again with other content: {pair}" for pair in history["altered"])


def events_are_first_seen_in_order(history):
    for account, seen in history["changes"].items():
        versions = [change["version"] for change in seen if not change["lost"]]
        if versions != sorted(versions):
            yield f"{account}'s changes were first seen out of order"


def payments_end_whole_or_unwound(history):
    posted = journals(history)
    for payment in history["payments"]:
        id, status, amount = payment["id"], payment["status"], cents(payment["amount"])
        moved = Counter()
        for account, debit in (leg for id in payment["journals"] for leg in posted.get(id, [])):
            moved[account] += debit
        wanted = {payment["source"]: amount, payment["destination"]: -amount}
        # A chargeback that meets a refund has nowhere to go, and waits for a person.
        if (payment["kind"], payment["code"]) == ("return", "in_suspense"):
            continue
        if status not in ("completed", "returned", "failed"):
            yield f"payment {id} is {status} ({payment['code']})"
        elif {a: n for a, n in moved.items() if n} != ({} if status == "failed" else wanted):
            yield f"payment {id} of {amount} cents is {status}, and moved {dict(moved)}"


def payments_are_as_asked(history):
    payments, refunded = {p["id"]: p for p in history["payments"]}, Counter()
    for id, payment in payments.items():
        body = history["requests"].get(id, {}).get("body")
        if body is None and payment["kind"] not in ("incoming", "return"):
            yield f"nobody asked for payment {id}"
        if body and any(payment[name] != body[name] for name in body.keys() & payment.keys()):
            yield f"payment {id} differs from {body}"
        if payment["kind"] == "refund" and payment["status"] != "failed":
            refunded[payment["parent"]] += cents(payment["amount"])
    for id, amount in refunded.items():
        if amount > cents(payments[id]["amount"]) or payments[id]["status"] == "failed":
            yield f"{amount} cents were refunded of payment {id}"
    references = Counter(payment["reference"] for payment in history["payments"])
    yield from (f"{reference} repeats" for reference, n in references.items() if n > 1)


def the_rails_agree(history):
    """Each movement outside is booked once, and the float has moved by their sum."""
    posted = journals(history)
    for rail, record in history["rails"].items():
        ours = [p for p in history["payments"] if p["rail"] == rail and p["status"] != "failed"]
        float_ = f"asset.float.{rail}.EUR"
        booked = Counter(
            (p["key"], cents(p["amount"]) * (1 if p["source"] == float_ else -1)) for p in ours
        )
        moved = Counter((key, change) for key, change in record)
        if booked != moved:
            yield f"{rail}: only ours {[*booked - moved][:5]}, only theirs {[*moved - booked][:5]}"
        legs = (leg for p in ours for id in p["journals"] for leg in posted.get(id, []))
        change = sum(debit for account, debit in legs if account == float_)
        if change != sum(change for _, change in record):
            yield f"{float_} moved by {change} cents, which is not what the rail says"


def interest_is_paid_once_a_day(history):
    first, last = (date.fromisoformat(history["days"][name]) for name in ("first", "current"))
    if history["days"]["current"] < history["days"]["acknowledged"]:
        yield f"the business day went back to {last}"
    for account, rate in history["savers"].items():
        moved, paid = Counter(), []
        for entry in history["entries"][account]:
            if entry["kind"] == "interest":
                paid.append((entry["effective_date"], rise(account, entry)))
            else:
                moved[entry["effective_date"]] += rise(account, entry)
        balance, carried, due = 0, Fraction(0), []
        for day in (str(first + timedelta(n)) for n in range((last - first).days)):
            balance += moved[day]
            whole, carried = divmod(carried + balance * Fraction(rate) / 365, 1)
            balance += whole
            due += [(day, whole)] if whole else []
        if sorted(paid) != due:
            yield f"{account}'s interest differs at {sorted({*paid} ^ {*due})[:4] or 'a repeat'}"


def the_read_model_settles(history):
    for account, final in history["accounts"].items():
        if history["shown"].get(account) != final:
            yield f"{account} is {final}, and is shown as {history['shown'].get(account)}"
    book, statuses = history["book"], Counter(p["status"] for p in history["payments"])
    shown = (book["settled"], book["journals"], +Counter(book["payments"]))
    if shown != (True, len(journals(history)), statuses):
        yield f"the book shows {shown} for {len(journals(history))} journals and {statuses}"


def garbage_alone_is_parked(history):
    for letter in history["dead_letters"]:
        if "garbage" not in letter["preview"]:
            yield f"a good record was parked: {letter}"
    parked = " ".join(letter["preview"] for letter in history["dead_letters"])
    yield from (f"{mark} was not parked" for mark in history["garbage"] if mark not in parked)


PROPERTIES = (
    one_outcome_for_each_id,
    no_request_crashes,
    queued_commands_are_decided,
    done_once_and_refused_absent,
    nothing_is_posted_unasked,
    money_is_conserved,
    holds_end_and_journals_reverse_once,
    floors_hold_at_every_step,
    every_event_is_seen,
    events_are_first_seen_in_order,
    payments_end_whole_or_unwound,
    payments_are_as_asked,
    the_rails_agree,
    interest_is_paid_once_a_day,
    the_read_model_settles,
    garbage_alone_is_parked,
)


def judge(history):
    """By the name of each property that does not hold, its first few faults."""
    found = {check.__name__: list(islice(check(history), 5)) for check in PROPERTIES}
    return {name: faults for name, faults in found.items() if faults}
