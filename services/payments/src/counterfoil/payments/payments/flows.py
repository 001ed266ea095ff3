"""The sagas. Each is a generator that yields a move, is sent its ended step, and returns an ending.

A flow keeps nothing: it is played from the top against the stored steps whenever its payment
changes. So for the same steps it must yield the same names.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

from counterfoil.common.chart import CUSTOMER_PREFIX, SUSPENSE_PREFIX
from counterfoil.common.messages.payments import LEAVING, Payment, PaymentStatus, Step, peer_of
from counterfoil.payments import chart
from counterfoil.payments.payments import moves, settlement, under_way
from counterfoil.payments.payments.model import Marks
from counterfoil.payments.payments.moves import Line, Move

# The steps that move money between suspense and one account, which a person may choose.
COLLECT, DELIVER, RESTORE = "collect", "deliver", "restore"
# The step that gives the source of a failed payment its money back.
UNDO_TAKE = "undo_take"


@dataclass(slots=True)
class Stuck:
    """A step that must happen and has not. `refused` is None if there is nowhere to try."""

    name: str
    account: str | None
    refused: Step | None

    def names_nobody(self) -> bool:
        """If such a customer's account has been opened since, it may be someone else's."""
        unknown = self.refused is not None and self.refused.code == "unknown_account"
        return unknown and (self.account or "").startswith(CUSTOMER_PREFIX)


@dataclass(slots=True)
class Ending:
    status: PaymentStatus
    code: str | None = None
    detail: str | None = None
    stuck: Sequence[Stuck] = ()


Flow = Generator[Move, Step, Ending]

_COMPLETED = Ending("completed")


def of(payment: Payment, marks: Marks) -> Flow:
    flow = _by_kind(payment, marks)
    return flow if payment.rail is None else _then_finish(payment, flow)


def _then_finish(payment: Payment, flow: Flow) -> Flow:
    """The ledger hears of the end first, so whoever sees it can close the account at once."""
    ending = yield from flow
    if under_way.needs_finish(payment, ending.status):
        yield under_way.FINISH_MOVE
    return ending


def _by_kind(payment: Payment, marks: Marks) -> Flow:
    if marks.refusal:
        return _refuse(*marks.refusal)
    if payment.rail is None and payment.kind != "adjustment":
        return _transfer(payment)
    if peer_of(payment.rail):
        # Another region can take its money back, so an arrival never needs to wait in suspense.
        return _send(payment, marks) if payment.kind in LEAVING else _transfer(payment)
    if payment.kind in ("payout", "refund"):
        return _send(payment, marks)
    if settlement.is_announced(payment):
        return _receive(payment, marks)
    return _charge(payment, marks) if payment.kind == "charge" else _book(payment, marks)


def _transfer(payment: Payment) -> Flow:
    """Within the bank one journal does it all, so there is never anything to unwind."""
    step = yield moves.spend(payment, "transfer", moves.whole(payment))
    if step.status != "refused":
        return _COMPLETED
    # It is the floor of the loan's account that refuses a repayment of too much.
    short = payment.kind == "loan_repayment" and step.code == "insufficient_funds"
    if short and payment.destination in (step.detail or ""):
        return Ending("failed", "exceeds_loan", f"it is more than is owed: {step.detail}")
    return _failed(step)


def _refuse(code: str, detail: str) -> Flow:
    """The payment fails before its first step."""
    yield from ()
    return Ending("failed", code, detail)


def _outbound(payment: Payment, currency: str) -> str:
    """Where its money waits for the other side, while it is in this currency."""
    if peer_of(payment.rail) and currency == moves.delivered(payment)[1]:
        return moves.landing(payment)
    return chart.in_transit(currency)


def _send(payment: Payment, marks: Marks) -> Flow:
    amount, currency = moves.delivered(payment)
    net, leaving = moves.net(payment), _outbound(payment, payment.currency)
    plan = [moves.spend(payment, "take", [*moves.taken(payment), (leaving, False, net)])]
    if currency != payment.currency:
        lines = [(leaving, True, net), *moves.onward(payment, _outbound(payment, currency))]
        plan.append(moves.post(payment, "convert", lines, stoppable=True))
    crosses = peer_of(payment.rail)
    if not crosses:
        plan.append(moves.hold(payment, "float", payment.destination, amount))
    plan.append(moves.CALL_RAIL)
    done: list[Step] = []
    for move in plan:
        step = yield move
        if step.status == "refused":
            return (yield from _unwind(payment, marks, done)) or _failed(step)
        done.append(step)
    return _COMPLETED if crosses else (yield from _settle(payment, held=done[-2]))


def _settle(payment: Payment, held: Step) -> Flow:
    amount, currency = moves.delivered(payment)
    leaving, pot = chart.in_transit(currency), chart.suspense(currency)
    if (yield moves.capture(payment, "settle", held, leaving)).status != "refused":
        return _COMPLETED
    # The money has left, so it is no longer in transit, whatever has become of the float.
    lines = [(leaving, True, amount), (pot, False, amount)]
    for move, account in (
        (moves.post(payment, "set_aside", lines), leaving),
        (moves.capture(payment, "settle_late", held, pot), payment.destination),
    ):
        if (step := (yield move)).status == "refused":
            return _attention("in_suspense", [Stuck(step.name, account, step)])
    return _COMPLETED


def _unwind(
    payment: Payment, marks: Marks, done: list[Step]
) -> Generator[Move, Step, Ending | None]:
    """None once everything is undone."""
    for step in reversed(done):
        back = yield moves.undo(step)
        if back.status == "refused":
            if step.name == "take":
                return (yield from _restore(payment, marks))
            return _attention("unwinding_failed", [Stuck(back.name, None, back)])
    return None


def _restore(payment: Payment, marks: Marks) -> Generator[Move, Step, Ending | None]:
    """The source cannot take its money back, so the money waits for it in suspense."""
    pot, paid = chart.suspense(payment.currency), moves.total(payment)
    lines: list[Line] = [(_outbound(payment, payment.currency), True, moves.net(payment))]
    lines += [(account, True, amount) for account, _, amount in moves.taken(payment)[1:]]
    aside = yield moves.post(payment, "set_aside", [*lines, (pot, False, paid)])
    if aside.status == "refused":
        return _attention("unwinding_failed", [Stuck(aside.name, None, aside)])
    if payment.source == pot:
        return None
    to = marks.restore_to or payment.source
    lines = [(pot, True, paid), (to, False, paid)]
    stuck = yield from _place(payment, marks, RESTORE, to, lines)
    return _attention("in_suspense", stuck) if stuck else None


def _charge(payment: Payment, marks: Marks) -> Flow:
    if under_way.needs_check(payment):
        step = yield under_way.check_move(payment)
        if step.status == "refused" and not under_way.may_have_been_charged(payment, marks.doubted):
            return _failed(step)
    step = yield moves.CALL_RAIL
    return _failed(step) if step.status == "refused" else (yield from _book(payment, marks))


def _receive(payment: Payment, marks: Marks) -> Flow:
    step = yield moves.AWAIT_SETTLEMENT
    return _failed(step) if step.status == "refused" else (yield from _book(payment, marks))


def _book(payment: Payment, marks: Marks) -> Flow:
    """What has happened outside is booked. Suspense stands in for an end that cannot take it."""
    if not marks.unplaced:
        step = yield moves.post(payment, "book", moves.whole(payment))
        if step.status != "refused":
            return _COMPLETED
    pot, rest = chart.suspense(payment.currency), moves.uncleared(payment)
    # The float always moves by the whole amount. Only the customer's end can be partly cleared.
    paying, paid = (payment, rest) if chart.enters_by_float(payment) else (rest, payment)
    lines = [(payment.source, True, paying.amount), (pot, False, paying.amount)]
    stuck = yield from _place(payment, marks, COLLECT, payment.source, lines)
    lines = [(pot, True, paid.amount), *moves.onward(paid, payment.destination)]
    stuck += yield from _place(payment, marks, DELIVER, payment.destination, lines)
    return _attention("in_suspense", stuck, marks.unplaced) if stuck else _COMPLETED


def _place(
    payment: Payment, marks: Marks, name: str, account: str, lines: list[Line]
) -> Generator[Move, Step, list[Stuck]]:
    if account.startswith(SUSPENSE_PREFIX):
        return [] if name in marks.left else [Stuck(name, None, None)]
    step = yield moves.post(payment, name, lines)
    return [Stuck(name, account, step)] if step.status == "refused" else []


def _attention(code: str, stuck: list[Stuck], unplaced: str | None = None) -> Ending:
    causes = [each.refused.detail if each.refused else unplaced for each in stuck]
    return Ending("needs_attention", code, "; ".join(filter(None, causes)), stuck)


def _failed(step: Step) -> Ending:
    if step.code in ("voided", "cancelled"):
        return Ending("failed", "cancelled", "it was cancelled before it left")
    if step.name == "float":
        return Ending("failed", "float_unavailable", step.detail)
    if step.code == "hold_expired":
        return Ending("failed", "quote_expired", "the quote expired before its funds were taken")
    if step.code == "unknown_hold":
        return Ending("failed", "quote_ended", "the ledger did not hold the quote's funds")
    return Ending("failed", step.code, step.detail)
