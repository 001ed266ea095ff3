"""Plays a payment's flow against its steps, to find what it needs next. No I/O.

A payment has at most one pending step, its last. A step's id follows from the payment, the name
and the attempt, so sending its command again is harmless.
"""

from datetime import datetime, timedelta
from typing import Any

from msgspec.json import encode

from counterfoil.common.ids import derive_id
from counterfoil.common.messages.commands import VOID_ID
from counterfoil.common.messages.envelope import Envelope, MessageType
from counterfoil.common.messages.payments import Step, StepStatus, peer_of
from counterfoil.payments.payments import flows, settlement
from counterfoil.payments.payments.flows import Ending
from counterfoil.payments.payments.model import Marks, State
from counterfoil.payments.payments.moves import AWAIT_SETTLEMENT, Move

_NO_MARKS = Marks()
_PENDING = Ending("pending")
_PARKED = Ending("needs_attention", "outcome_unknown", "the rail has not said what became of it")
_FIRST_WAIT, LONGEST_WAIT = timedelta(seconds=5), timedelta(seconds=60)


def play(state: State) -> Move | Ending:
    """The first move that has not ended, or the ending."""
    marks = state.marks or _NO_MARKS
    latest = {step.name: step for step in state.payment.steps}
    flow = flows.of(state.payment, marks)
    try:
        move = next(flow)
        while (step := latest.get(move.name)) and step.status != "pending":
            if step.status == "refused" and move.name in marks.retry:
                break
            move = flow.send(step)
    except StopIteration as stop:
        ending: Ending = stop.value
        return ending
    return move


def is_scheduled(state: State) -> bool:
    """Whether it has a time to begin at, and has neither begun nor been stopped."""
    payment, marks = state.payment, state.marks or _NO_MARKS
    if payment.execute_at is None or payment.steps or payment.status != "pending":
        return False
    return not (marks.cancelled or marks.refusal or settlement.is_announced(payment))


def drive(state: State, now: datetime, may_begin: bool) -> Move | None:
    """Bring the payment up to date. Gives the move of its pending step, if it has one.

    A scheduled payment that is due begins only for a caller that has priced it, and says so.
    """
    payment, marks = state.payment, state.marks or _NO_MARKS
    state.due_at = state.waits_on = None
    if payment.execute_at and is_scheduled(state) and (payment.execute_at > now or not may_begin):
        state.due_at = payment.execute_at
        return None
    while isinstance(move := play(state), Move):
        if pending_step(state) is None:
            _begin_step(state, move.name, now)
            if move.stoppable and marks.cancelled:
                end_step(state, "refused", now, "cancelled")
                continue
        if move is AWAIT_SETTLEMENT:
            if _waits_for_settlement(state, now):
                return move
            continue
        # Another region is asked again as the ledger is: for as long as it takes.
        if move.type or peer_of(payment.rail):
            state.due_at = now + min(max(now - state.changed_at, _FIRST_WAIT), LONGEST_WAIT)
        _show(state, _parked(marks) if marks.parked else _PENDING, now)
        return move
    marks.retry.clear()
    state.waits_on = frozen_account(move)
    _show(state, Ending("returned") if marks.returned and move.status == "completed" else move, now)
    return None


def frozen_account(ending: Ending) -> str | None:
    """The account whose unfreezing would let the payment go on."""
    frozen = (s.account for s in ending.stuck if s.refused and s.refused.code == "account_frozen")
    return next(frozen, None)


def pending_step(state: State) -> Step | None:
    steps = state.payment.steps
    return steps[-1] if steps and steps[-1].status == "pending" else None


def end_step(
    state: State,
    status: StepStatus,
    now: datetime,
    code: str | None = None,
    detail: str | None = None,
) -> None:
    step = state.payment.steps[-1]
    step.status, step.code, step.detail, step.ended_at = status, code, detail, now
    if status == "posted":
        state.payment.journals.append(step.id)
    if state.marks:
        state.marks.unpark()


def try_again(state: State, *, singled_out: bool) -> bool:
    """Ask for another attempt at each step that it is stuck on. False if there is none.

    An account that was unknown is tried again only if a person has singled this payment out.
    """
    ending = play(state)
    if isinstance(ending, Move):
        return False
    state.mark().retry = [
        each.name
        for each in ending.stuck
        if each.refused and (singled_out or not each.names_nobody())
    ]
    return bool(state.mark().retry)


def command(state: State, move: Move, type: MessageType[Any], region: str) -> Envelope:
    ids = {"id": state.payment.steps[-1].id, "operation_id": state.payment.id}
    if move.stoppable and state.marks and state.marks.cancelled:
        # The answer is a refusal, or the step's real outcome if the ledger had it first.
        return ids["id"], VOID_ID.name, region, state.traceparent, encode(ids)
    # One key, so that the ledger decides steps in the order that they began.
    return ids["id"], type.name, region, state.traceparent, encode(ids | move.fields)


def step_id(payment: str, name: str, attempt: int) -> str:
    return derive_id("step", payment, name, attempt)


def _waits_for_settlement(state: State, now: datetime) -> bool:
    """Ends the step if the money has settled."""
    wait = settlement.wait_of(state, now)
    if wait is None:
        end_step(state, "applied", now)
        return False
    state.due_at = wait.until
    if wait.until:
        _show(state, Ending("pending", None, wait.detail), now)
    else:
        _show(state, Ending("needs_attention", settlement.UNCONFIRMED, wait.detail), now)
    return True


def _parked(marks: Marks) -> Ending:
    if marks.not_running:
        return Ending("needs_attention", "rail_not_running", marks.not_running)
    return _PARKED


def _begin_step(state: State, name: str, now: datetime) -> None:
    payment = state.payment
    earlier = [step for step in payment.steps if step.name == name]
    attempt = earlier[-1].attempt + 1 if earlier else 1
    if attempt > 2:
        # The first and the latest are kept, so that replays cannot outgrow an event.
        payment.steps.remove(earlier[-1])
    payment.steps.append(Step(step_id(payment.id, name, attempt), name, attempt, "pending"))
    state.changed_at = now
    if state.marks and name in state.marks.retry:
        state.marks.retry.remove(name)


def _show(state: State, ending: Ending, now: datetime) -> None:
    """The version rises, and an event follows, only when the status or its code changes."""
    payment = state.payment
    payment.detail = ending.detail
    if (payment.status, payment.code) != (ending.status, ending.code):
        payment.status, payment.code = ending.status, ending.code
        payment.ended_at = None if ending.status in ("pending", "needs_attention") else now
        payment.version += 1
        state.changed_at = now
