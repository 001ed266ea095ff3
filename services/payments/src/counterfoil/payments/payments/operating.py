"""What a person can do to a payment that has not ended: cancel, replay or resolve it."""

from collections.abc import Sequence
from dataclasses import dataclass

from counterfoil.common import restores
from counterfoil.common.audit import store as audit
from counterfoil.common.chart import CLEARING_PREFIX, CUSTOMER_PREFIX, SUSPENSE_PREFIX, currency_of
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, id_conflict
from counterfoil.common.messages.payments import Payment
from counterfoil.payments import chart
from counterfoil.payments.payments import (
    abandoned,
    engine,
    flows,
    moves,
    returns,
    rules,
    settlement,
    store,
    trail,
)
from counterfoil.payments.payments.flows import COLLECT, DELIVER, RESTORE
from counterfoil.payments.payments.intake import Intake
from counterfoil.payments.payments.model import Order, State
from counterfoil.payments.payments.requests import PaymentReplayRequest, ResolveRequest
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.payments.work import Work
from counterfoil.payments.rails import store as dispatches
from counterfoil.payments.rails.model import Note

_REPLAYED_AT_ONCE = 500


@dataclass
class Operations:
    pool: Pool
    saga: Saga
    intake: Intake

    async def cancel(self, id: str, reason: str | None, actor: str) -> Payment:
        """A step that is with the ledger is voided, and the ledger says which came first."""
        async with self.saga.work() as work:
            state = await work.lock_one(id)
            payment = state.payment
            if payment.code == "cancelled" or (state.mark().cancelled and not payment.ended_at):
                return payment
            await restores.refuse_while_open(work.tx)  # it may have left in the lost time
            move = engine.play(state)
            stoppable = isinstance(move, moves.Move) and move.stoppable and not state.mark().doubted
            called = move is moves.CALL_RAIL and engine.pending_step(state)
            if not stoppable or (called and not await dispatches.withdraw(work.tx, id)):
                raise too_late(payment)
            if called:
                engine.end_step(state, "refused", work.now, "cancelled")
            state.mark().cancelled = True
            work.note(id, actor, _said("asked to cancel", reason))
            await _record(work, payment, actor, "payment_cancelled", reason)
            work.drive(state)
        return payment

    async def replay(self, request: PaymentReplayRequest, actor: str) -> int:
        """How many were set going again. Doing it twice is harmless."""
        await restores.refuse_while_restored(self.pool)  # it may have been resolved since
        if request.ids is not None:
            return await self._replay(request.ids, request, actor)
        equal = request.model_dump(include={"rail", "code"}, exclude_none=True)
        equal["status"] = "needs_attention"
        count, before = 0, None
        while found := await store.page(self.pool, equal, before, _REPLAYED_AT_ONCE):
            count += await self._replay([p.id for p in reversed(found)], request, actor)
            before = found[-1].created_at, found[-1].id
        return count

    async def resolve(
        self, id: str, request_id: str, request: ResolveRequest, actor: str, traceparent: str
    ) -> Payment:
        if (request.outcome == "move") != (request.account is not None):
            raise Problem("invalid_request", "`account` goes with the outcome `move`, and no other")
        if not request.reason.strip():
            raise Problem("invalid_request", "give a `reason`, which goes into the trail")
        what = " ".join(filter(None, ["resolved:", request.outcome, request.account]))
        note = _said(what, request.reason)
        async with self.saga.work(may_begin=1) as work:
            state = await work.lock_one(id)
            if earlier := await trail.recorded(work.tx, request_id):
                if earlier not in ((id, note.summary), (id, trail.RECOVERED_RESOLUTION)):
                    raise id_conflict(request_id)
                return state.payment
            await restores.refuse_while_open(work.tx)
            unsettled = settlement.is_waiting(state.payment)
            if state.payment.status != "needs_attention" and not unsettled:
                raise _not_resolvable(state, f"its status is {state.payment.status}")
            if unsettled:
                _decide_announced(work, state, request.outcome)
            elif request.outcome in ("settled", "rejected"):
                await _decide(work, state, settled=request.outcome == "settled")
            elif request.outcome == "send_back":
                order = Order(
                    *(derive_id("send back", request_id), b"", "refund", "", "", ""),
                    *({}, actor, traceparent),
                )
                await self._send_back(work, state, order)
            else:
                await _place(work, state, request.account)
            work.note(id, actor, note, request_id)
            outcome = note.summary.removeprefix("resolved: ")
            await _record(work, state.payment, actor, "payment_resolved", outcome)
            work.drive(state)
        return state.payment

    async def _replay(self, ids: Sequence[str], request: PaymentReplayRequest, actor: str) -> int:
        async with self.saga.work() as work:
            states = await work.lock(ids)
            parked, count = [], 0
            named = filter(None, map(states.get, dict.fromkeys(ids)))
            for state in sorted(named, key=returns.retry_order):
                payment = state.payment
                on_rail = request.rail in (None, payment.rail)
                chosen = on_rail and request.code in (None, payment.code)
                if not chosen:
                    continue
                if payment.status != "needs_attention":
                    if not await abandoned.take_up(work, state):
                        continue
                elif state.mark().parked:
                    state.mark().unpark()
                    parked.append(payment.id)
                    work.rails.add(payment.rail or "")
                elif not await _try_again(work, state, singled_out=request.ids is not None):
                    continue
                work.note(payment.id, actor, _said("replayed", request.reason))
                await _record(work, payment, actor, "payment_replayed", request.reason)
                work.drive(state)
                count += 1
            await dispatches.restart(work.tx, parked)
        return count

    async def _send_back(self, work: Work, state: State, order: Order) -> None:
        if state.payment.kind not in ("incoming", "charge") or _stranded(state) != [DELIVER]:
            raise _not_resolvable(state, "only money that came in and is in suspense can go back")
        await _place(work, state, None)
        state.mark().returned = True
        await self.intake.send_back(work, state, rules.refundable(state.payment), order)


def too_late(payment: Payment) -> Problem:
    return Problem("too_late", f"{payment.reference} has left or ended, and cannot be cancelled")


async def _try_again(work: Work, state: State, *, singled_out: bool) -> bool:
    payment = state.payment
    if payment.kind == "return" and payment.parent:
        parent = (await work.lock([payment.parent])).get(payment.parent)
        if parent and any(each is state for each in await work.clear_excess(parent)):
            return True
    return engine.try_again(state, singled_out=singled_out)


def _decide_announced(work: Work, state: State, outcome: str) -> None:
    """A person need not wait for the deadline, and cannot bring a settlement date forward."""
    if outcome == "rejected":
        detail = "a person found that the money did not come"
        engine.end_step(state, "refused", work.now, "rail_rejected", detail)
    elif outcome != "settled":
        raise _not_resolvable(state, "its money has not settled, so none of it is in suspense")
    elif not settlement.needs_confirmation(state):
        raise _not_resolvable(state, "it waits only for its settlement date")
    else:
        state.mark().confirmed = True


async def _decide(work: Work, state: State, *, settled: bool) -> None:
    if not state.mark().parked:
        raise _not_resolvable(state, "the outcome on its rail is not in doubt")
    sent = await dispatches.decide(work.tx, state.payment.id, "settled" if settled else "rejected")
    if settled:
        engine.end_step(state, "applied", work.now)
    elif not sent:
        detail = "it was never sent, because no process ran its rail"
        engine.end_step(state, "refused", work.now, "rail_unreachable", detail)
    else:
        detail = "a person found that the rail did not carry it"
        engine.end_step(state, "refused", work.now, "rail_rejected", detail)


def _stranded(state: State) -> list[str]:
    """The steps between suspense and an account that a person may replace."""
    ending = engine.play(state)
    return [
        stuck.name
        for stuck in (ending.stuck if isinstance(ending, flows.Ending) else ())
        # What a float did is a fact, which nobody can move elsewhere.
        if stuck.name in (COLLECT, DELIVER, RESTORE) and not _is_float(state, stuck.account)
    ]


def _is_float(state: State, account: str | None) -> bool:
    return (account or "").startswith(chart.float_of(state.payment.rail or "", ""))


async def _place(work: Work, state: State, account: str | None) -> None:
    """Put another account, or with None suspense itself, in place of the one that is stuck."""
    payment, marks = state.payment, state.mark()
    if not (stranded := _stranded(state)):
        raise _not_resolvable(state, "none of its money is in suspense for a person to place")
    name, meant = stranded[0], payment.destination
    replaces_customer = name == DELIVER and meant.startswith(CUSTOMER_PREFIX)
    if replaces_customer and (back := await store.child_taking_from(work.tx, payment.id, meant)):
        # It would go on to take from that account money that had gone elsewhere.
        raise _not_resolvable(state, f"resolve its return {back.reference} first")
    if claimants := await work.claimants(state):
        raise _not_resolvable(state, f"resolve the return {claimants[0].payment.reference} first")
    await _check_no_refund_under_way(work, state)
    if account is None:
        account = chart.suspense(payment.currency)
        marks.left.append(name)
        if name == DELIVER:
            payment.price = None
    else:
        currency = moves.delivered(payment)[1] if name == DELIVER else payment.currency
        if currency_of(account) != currency:
            raise Problem("currency_mismatch", f"the money is in {currency}, and {account} is not")
        passing = SUSPENSE_PREFIX, chart.IN_TRANSIT_PREFIX, CLEARING_PREFIX
        if account.startswith(passing) or _is_float(state, account):
            raise Problem("invalid_request", f"money cannot be moved to {account}")
    if name == RESTORE:
        marks.restore_to = account
    elif name == DELIVER:
        payment.destination = account
    else:
        payment.source = account
    engine.try_again(state, singled_out=True)


async def _check_no_refund_under_way(work: Work, state: State) -> None:
    """A refund that fails clears the excess of a chargeback, unless a person has ended that."""
    if state.payment.kind != "return" or not state.payment.parent:
        return
    parent = (await work.lock([state.payment.parent])).get(state.payment.parent)
    if parent and returns.is_waiting_excess(parent, state):
        for child in await work.children(parent):
            if child.payment.kind == "refund" and not child.payment.ended_at:
                why = f"the refund {child.payment.reference} must end first, as it may clear this"
                raise _not_resolvable(state, why)


async def _record(work: Work, payment: Payment, actor: str, action: str, why: str | None) -> None:
    await audit.record(work.tx, "repairs", actor, action, payment.id, payment.reference, why)


def _said(what: str, reason: str | None) -> Note:
    return Note(f"{what} ({reason})" if reason else what)


def _not_resolvable(state: State, why: str) -> Problem:
    return Problem("not_resolvable", f"{state.payment.reference} cannot be resolved so: {why}")
