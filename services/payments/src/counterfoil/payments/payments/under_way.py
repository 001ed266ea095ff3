"""Keeps a customer's account from closing while a payment may still move its money. No I/O.

The ledger sees for itself that a payout is under way, because its money is in transit. It has to be
told about a charge, a payment to another region and money in suspense. Such a payment is "tracked":
it says when it begins, and its last step tells the ledger that it has ended.
"""

from counterfoil.common.chart import CUSTOMER_PREFIX
from counterfoil.common.ids import derive_id
from counterfoil.common.messages import operations
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.operations import BeginOperation
from counterfoil.common.messages.payments import LEAVING, Payment, PaymentStatus, peer_of
from counterfoil.payments.payments.model import State
from counterfoil.payments.payments.moves import CALL_RAIL, Move

CHECK, FINISH = "check", "finish"
# These steps have no outcome in the ledger.
STEPS = (CHECK, FINISH)

FINISH_MOVE = Move(FINISH, operations.END, {})

_SUSPENSE_STEPS = frozenset(("set_aside", "collect", "deliver", "restore"))


def check_move(payment: Payment) -> Move:
    """Ask whether the destination can be credited, and if so keep it open."""
    fields = {"account": payment.destination, "check": True}
    return Move(CHECK, operations.BEGIN, fields, stoppable=True)


def has_step(payment: Payment, name: str) -> bool:
    return any(step.name == name for step in payment.steps)


def is_tracked(payment: Payment) -> bool:
    # A payment that was cancelled before its first step has told the ledger nothing.
    if payment.rail is None or not payment.steps or payment.steps[0].code == "cancelled":
        return False
    if peer_of(payment.rail):
        return payment.kind in LEAVING
    return payment.kind == "charge" or any(step.name in _SUSPENSE_STEPS for step in payment.steps)


def needs_check(charge: Payment) -> bool:
    """A charge that an earlier release began may be at the acquirer already."""
    return not charge.steps or charge.steps[0].name == CHECK


def may_have_been_charged(charge: Payment, doubted: bool) -> bool:
    """After a restore, a check that fails now may have passed in the time that was lost."""
    return has_step(charge, CALL_RAIL.name) or (doubted and not has_step(charge, FINISH))


def needs_finish(payment: Payment, ending: PaymentStatus) -> bool:
    """A payment that an earlier release ended is not given this step."""
    if has_step(payment, FINISH):
        return True
    return ending in ("completed", "failed") and not payment.ended_at and is_tracked(payment)


def beginning(state: State) -> BeginOperation | None:
    """What tells the ledger that this payment is under way, if it is tracked and has not ended."""
    payment = state.payment
    if payment.ended_at or not is_tracked(payment) or payment.steps[-1].name in STEPS:
        return None
    ends = state.marks and state.marks.restore_to, payment.source, payment.destination
    account = next((end for end in ends if end and end.startswith(CUSTOMER_PREFIX)), None)
    if account is None:
        return None
    id = derive_id("under way", payment.id)
    return BeginOperation(id=id, operation_id=payment.id, account=account)


def notice(state: State, steps_before: int, region: str) -> list[Envelope]:
    """The beginning, where the ledger may lack it. It goes ahead of the step's own command.

    It is not answered, so it is repeated whenever a step is sent again.
    """
    if (command := beginning(state)) is None:
        return []
    steps = state.payment.steps
    moved_on = 0 < steps_before < len(steps)
    if moved_on and steps[-1].name not in _SUSPENSE_STEPS:
        return []
    return [operations.BEGIN.wrap(command, command.id, region, state.traceparent)]
