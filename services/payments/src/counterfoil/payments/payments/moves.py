"""What a flow can ask of the ledger or a rail, and the journal lines that a payment comes to."""

from dataclasses import dataclass, replace
from typing import Any

from counterfoil.common.ids import derive_id
from counterfoil.common.messages import commands
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.messages.payments import LEAVING, Payment, Step, peer_of
from counterfoil.common.money import format_amount, parse_written
from counterfoil.payments import chart

# An account, whether it is debited, and an amount.
Line = tuple[str, bool, str]

# The metadata key under which a journal keeps the fractions that rounding dropped.
REMAINDERS = "remainders"
MOST_OTHER_KEYS = 49


@dataclass(slots=True)
class Move:
    """A ledger command without its ids, or with no `type` the call to the payment's rail."""

    name: str
    type: MessageType[Any] | None
    fields: dict[str, Any]
    # Whether cancelling the payment stops it. Unwinding and booking go on regardless.
    stoppable: bool = False


CALL_RAIL = Move("rail", None, {}, stoppable=True)
# Waits until the money that a rail has announced has settled.
AWAIT_SETTLEMENT = Move("settlement", None, {})


def post(payment: Payment, name: str, lines: list[Line], *, stoppable: bool = False) -> Move:
    """A journal that cannot be stopped books what has happened, so it is forced."""
    fields = _about(payment)
    if not stoppable:
        fields["force"] = chart.forcible(payment, [account for account, _, _ in lines])
    if len(lines) > 2:
        return Move(name, commands.POST_JOURNAL, fields | _entries(lines), stoppable)
    (fields["debit"], _, fields["amount"]), (fields["credit"], _, _) = lines
    return Move(name, commands.POST_TRANSFER, fields, stoppable)


def spend(payment: Payment, name: str, lines: list[Line]) -> Move:
    """The first line debits the source: out of the quote's hold, if there is one."""
    if payment.quote is None:
        move = post(payment, name, lines, stoppable=True)
    else:
        fields = _about(payment) | _entries(lines[1:]) | {"hold": hold_of(payment.quote)}
        move = Move(name, commands.CAPTURE_HOLD, fields, stoppable=True)
    if payment.price and payment.price.remainders and has_room_for_remainders(payment.metadata):
        dropped = " ".join(f"{part}={rest}" for part, rest in payment.price.remainders.items())
        move.fields["metadata"] = payment.metadata | {REMAINDERS: dropped}
    return move


def has_room_for_remainders(metadata: dict[str, str]) -> bool:
    return len(metadata) <= MOST_OTHER_KEYS and REMAINDERS not in metadata


def hold(payment: Payment, name: str, account: str, amount: str) -> Move:
    fields = _about(payment) | {"account": account, "amount": amount}
    return Move(name, commands.PLACE_HOLD, fields, stoppable=True)


def capture(payment: Payment, name: str, held: Step, debit: str) -> Move:
    force = chart.forcible(payment, [debit, payment.destination])
    fields = {"hold": held.id, "debit": debit, "force": force}
    return Move(name, commands.CAPTURE_HOLD, _about(payment) | fields)


def undo(step: Step) -> Move:
    if step.status == "posted":
        return Move(f"undo_{step.name}", commands.REVERSE_JOURNAL, {"journal": step.id})
    return Move(f"undo_{step.name}", commands.RELEASE_HOLD, {"hold": step.id})


def hold_of(quote: str) -> str:
    return derive_id("quote hold", quote)


def delivered(payment: Payment) -> tuple[str, str]:
    """The amount that reaches the destination, and its currency."""
    price = payment.price
    return (price.delivered, price.currency) if price else (payment.amount, payment.currency)


def total(payment: Payment) -> str:
    """What the source pays, fees included."""
    return payment.price.total if payment.price else payment.amount


def net(payment: Payment) -> str:
    return payment.price.net if payment.price else payment.amount


def uncleared(payment: Payment) -> Payment:
    """A return's excess, less the parts that other returns have cleared out of suspense."""
    if payment.kind != "return" or not payment.refunded:
        return payment
    units, decimals = parse_written(payment.amount)
    rest = format_amount(units - parse_written(payment.refunded)[0], decimals)
    return replace(payment, amount=rest, refunded=None)


def taken(payment: Payment) -> list[Line]:
    """The source's debit and the fees. What is left over is the net."""
    lines: list[Line] = [(payment.source, True, total(payment))]
    if price := payment.price:
        lines += [(fee.account, False, fee.amount) for fee in price.fees]
        lines.append((chart.rounding(payment.currency), False, price.rounding))
        return _not_zero(lines)
    return lines


def onward(payment: Payment, to: str) -> list[Line]:
    """The net, credited to an account: through the position accounts if it is converted."""
    amount, currency = delivered(payment)
    if currency == payment.currency:
        return [(to, False, amount)]
    sold = (chart.fx_position(payment.currency), False, net(payment))
    return _not_zero([sold, (chart.fx_position(currency), True, amount), (to, False, amount)])


def landing(payment: Payment) -> str:
    """The account in this region's books that its money ends in."""
    if payment.rail and payment.kind in LEAVING and (peer := peer_of(payment.rail)):
        return chart.clearing(peer, delivered(payment)[1])
    return payment.destination


def whole(payment: Payment) -> list[Line]:
    """What all the journals of a completed payment add up to."""
    return taken(payment) + onward(payment, landing(payment))


def _about(payment: Payment) -> dict[str, Any]:
    kind = "payment" if payment.kind == "internal" else payment.kind
    return {"kind": kind, "metadata": payment.metadata}


def _entries(lines: list[Line]) -> dict[str, Any]:
    return {
        "entries": [
            {"account": account, "direction": "debit" if debit else "credit", "amount": amount}
            for account, debit, amount in lines
        ]
    }


def _not_zero(lines: list[Line]) -> list[Line]:
    return [line for line in lines if line[2].strip("0.")]
