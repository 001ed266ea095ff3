"""A payment in plain words: where it stands, and what has happened to it. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from counterfoil.client.answers import TrailLine
from counterfoil.common.chart import CUSTOMER_PREFIX, SUSPENSE_PREFIX
from counterfoil.common.messages.ledger import Journal
from counterfoil.common.messages.payments import Payment, Price, Step, peer_of
from counterfoil.common.money import canonical, format_amount, parse_written
from counterfoil.readmodel.console.templates import sentence, words

_STEPS = {
    "transfer": "Move the money",
    "take": "Take the money from the payer",
    "convert": "Convert the currency",
    "float": "Reserve our funds at the rail",
    "rail": "Ask the rail to carry it",
    "settlement": "Wait for the money to settle",
    "settle": "Book that the money has left",
    "settle_late": "Book that the money has left, out of suspense",
    "set_aside": "Set the money aside in suspense",
    "check": "Check that the account can take the money",
    "finish": "Tell the ledger that it has ended",
    "book": "Book the money",
    "collect": "Collect the money into suspense",
    "deliver": "Deliver the money out of suspense",
    "restore": "Give the money back out of suspense",
    "undo_take": "Give the money back to the payer",
    "undo_convert": "Undo the conversion",
    "undo_float": "Release our funds at the rail",
}
_CAUSES = {
    "insufficient_funds": "There was not enough money available.",
    "account_frozen": "An account was frozen.",
    "account_closed": "An account was closed.",
    "unknown_account": "An account does not exist.",
    "cancelled": "It was cancelled before it left.",
    "float_unavailable": "Our own funds at the rail could not cover it.",
    "corridor_closed": "Its corridor was closed when its time came.",
    "quote_expired": "The quoted price ran out before it was paid.",
    "quote_ended": "The quote no longer held the money.",
    "rail_rejected": "The other side refused it.",
    "payer_name_required": "The account has no holder, and no payer's name was given.",
    "rail_unreachable": "It never reached the rail, so the other side did not refuse it.",
    "rail_not_running": "No process runs its rail. It goes on by itself when one does.",
    "settlement_unconfirmed": "The rail announced this money, and has not said that it came.",
    "parties_lost": "A restore lost its payee or payer before it was due.",
    "exceeds_loan": "It is more than is owed on the loan.",
    "outcome_unknown": "The rail has not said whether the money moved. Do not send it again.",
    "in_suspense": "Its money is in the suspense account, because it could not be placed.",
    "unwinding_failed": "It failed, and the ledger refused to undo one of its steps.",
}
_SENT, _HEARD = ("sent pacs.008", "Sent: "), ("received ", "The acquirer called back")
_RESOLVED = "resolved: "
_RESOLUTIONS = {
    "settled": "Found that the rail carried it",
    "rejected": "Found that the rail did not carry it",
    "move": "Used the account",
    "send_back": "Chose to send it back",
    "leave": "Chose to leave it in suspense",
}
_MESSAGES = {
    "sent pacs.008": "Sent the transfer to the bank",
    "sent pacs.028": "Asked the bank what became of it",
    "received pacs.002": "The bank reported its status",
    "received pacs.004": "The bank sent the money back",
    "received camt.054": "The bank said that our account was credited",
    "received pacs.009": "The bank sent the cover",
    "received pacs.008": "The bank sent us a transfer",
}
_MOMENT = timedelta(seconds=1)
_TONES = {"pending": "warn", "refused": "bad", "posted": "good", "applied": "good"}


@dataclass
class Event:
    """`at` is None for a step that has not ended."""

    at: datetime | None
    title: str
    tone: str = ""
    note: str | None = None
    actor: str | None = None
    journal_id: str | None = None
    journal: Journal | None = None
    message: str | None = None
    # Where it is sorted, if not by `at`.
    after: datetime | None = None


def standing(payment: Payment) -> str | None:
    """Why it waits, failed or came back."""
    if payment.status == "pending":
        if not payment.steps:
            return "It is scheduled, and no money has been taken yet."
        if payment.steps[-1].name == "settlement":
            return "Its money has not settled, so nothing has been credited yet."
        on_rail = payment.steps[-1].name == "rail"
        if on_rail and (peer := peer_of(payment.rail)):
            return f"It is waiting for region {peer} to answer, and will go on by itself."
        return f"It is waiting for the {payment.rail if on_rail else 'ledger'} to answer."
    if payment.status in ("completed", "returned"):
        return _ending(payment)
    cause = _CAUSES.get(payment.code or "", sentence(words(payment.code or "no cause was given")))
    return f"{cause} Nothing was paid or charged." if payment.status == "failed" else cause


def _ending(payment: Payment) -> str | None:
    if payment.kind == "return" and "clears" in payment.metadata:
        return f"It cleared a part of {payment.metadata['clears']} out of the suspense account."
    undelivered = payment.destination.startswith(SUSPENSE_PREFIX)
    if payment.status == "returned" and undelivered:
        return "It was not delivered, and goes back by the rail that brought it."
    if payment.status == "returned":
        return "It completed, and then all or some of the money came back."
    if undelivered or (payment.source.startswith(SUSPENSE_PREFIX) and payment.kind != "refund"):
        return "Its money was left in the suspense account, for a manual journal to clear."
    return None


def timeline(
    payment: Payment, journals: Sequence[Journal], trail: Sequence[TrailLine]
) -> list[Event]:
    posted = {journal.id: journal for journal in journals}
    events = [_step(step, posted.get(step.id)) for step in payment.steps]
    # The rail's answer ends its step, and is written to the trail a moment later.
    for step, event, following in zip(payment.steps, events, [*events[1:], None], strict=False):
        if step.name == "rail" and event.at:
            later = following.at if following else payment.ended_at
            event.after = min(event.at + _MOMENT, later or event.at + _MOMENT)
    events += _said(payment, trail)
    if payment.ended_at and payment.status in ("completed", "failed", "returned"):
        tone = {"completed": "good", "failed": "bad"}.get(payment.status, "warn")
        # A person's decision, too, is written down just after the end that it caused.
        decided = [line.at for line in trail if line.summary.startswith(_RESOLVED)]
        last = max([payment.ended_at, *decided])
        events.append(Event(payment.ended_at, words(payment.status), tone, after=last))
    events.sort(key=lambda event: (event.at is None, event.after or event.at or payment.created_at))
    return [Event(payment.created_at, "Requested", actor=payment.actor), *events]


def _said(payment: Payment, trail: Sequence[TrailLine]) -> list[Event]:
    """That it was sent is written down afterwards, and a quick answer can overtake that."""
    answers = [line.at for line in trail if line.summary.startswith(_HEARD)]
    answers += [step.ended_at for step in payment.steps if step.name == "rail" and step.ended_at]
    events = []
    for line in trail:
        at = line.at
        if answers and line.summary.startswith(_SENT):
            at, answers = min(at, min(answers) - timedelta.resolution), []
        events.append(Event(at, _headline(line.summary), actor=line.actor, message=line.body))
    return events


def _headline(summary: str) -> str:
    for start, plainly in _MESSAGES.items():
        if summary.startswith(start):
            return f"{plainly} ({summary.partition(' ')[2]})"
    if summary.startswith(_RESOLVED):
        outcome, _, rest = summary.removeprefix(_RESOLVED).partition(" ")
        return f"{_RESOLUTIONS.get(outcome, words(outcome))} {rest}"
    return sentence(summary).removesuffix(".")


def _step(step: Step, journal: Journal | None) -> Event:
    title = _STEPS.get(step.name, words(step.name))
    if step.name == "rail" and step.status == "applied":
        title = "The rail carried it"
    if step.attempt > 1:
        title += f" (try {step.attempt})"
    note = "Waiting for an answer." if step.status == "pending" else None
    if step.status == "refused":
        note = sentence(f"Refused: {step.detail or words(step.code or '').lower()}")
    id = step.id if step.status == "posted" else None
    return Event(step.ended_at, title, _TONES[step.status], note, journal_id=id, journal=journal)


def unrounded(price: Price) -> str | None:
    """The net times the rate, if that is not just what was delivered."""
    if price.rate is None:
        return None
    (net, places), (rate, more) = parse_written(price.net), parse_written(price.rate)
    exact = canonical(format_amount(net * rate, places + more))
    return None if exact == canonical(price.delivered) else exact


def refundable(payment: Payment) -> str | None:
    """What is left to send back, in the delivered currency. The payments service decides."""
    if payment.kind not in ("internal", "charge", "incoming"):
        return None
    if payment.kind == "internal" and peer_of(payment.rail):  # the payee's region refunds it
        return None
    if payment.status not in ("completed", "returned"):
        return None
    if not payment.destination.startswith(CUSTOMER_PREFIX):
        return None
    units, decimals = parse_written(payment.price.delivered if payment.price else payment.amount)
    left = units - parse_written(payment.refunded or "0")[0]
    return format_amount(left, decimals) if left > 0 else None
