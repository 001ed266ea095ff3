"""Begins scheduled payments, on the terms that are in force when their time comes."""

from collections.abc import Mapping, Sequence

from counterfoil.common.database import columns
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.payments.payments import engine, own_accounts, trail
from counterfoil.payments.payments.model import State
from counterfoil.payments.payments.work import Work
from counterfoil.payments.quotes import corridors
from counterfoil.payments.rails.model import Parties

_PARTIES_LOST = (
    "parties_lost",
    "a restore lost its payee or payer, and its request was not repeated",
)


async def drive_due(work: Work, due: Sequence[State], directory: Directory) -> None:
    """Drive locked payments in order. Those whose scheduled time has come are priced first."""
    starting = [
        state
        for state in due
        if engine.is_scheduled(state) and (state.payment.execute_at or work.now) <= work.now
    ]
    if starting:
        outside = [s for s in starting if s.payment.kind in ("payout", "charge")]
        parties = (
            await trail.parties_of(work.tx, [s.payment.id for s in outside]) if outside else {}
        )
        for state in outside:
            # One that may have left before a restore goes on, so that its rail is asked about it.
            if state.payment.id not in parties and not state.mark().doubted:
                state.mark().refusal = _PARTIES_LOST
        await _redirect(work, starting, parties, directory)
        in_force = await corridors.in_force(work.tx, [state.payment for state in starting])
        for state in starting:
            _price(state, in_force)
    for state in due:
        work.drive(state, may_begin=True)


def _price(state: State, in_force: corridors.Corridors) -> None:
    payment = state.payment
    try:
        own_accounts.check_distinct(payment)
        payment.price = corridors.price(payment, in_force)
    except Problem as problem:
        state.mark().refusal = problem.code, problem.detail
        return
    if payment.price or payment.kind == "payout":
        # An event records the terms that it began on, so that a restore cannot price it again.
        payment.version += 1


async def _redirect(
    work: Work, starting: Sequence[State], parties: Mapping[str, Parties], directory: Directory
) -> None:
    """An earlier release accepted payouts to our own accounts, and some may still be waiting."""
    payouts = {s.payment.id: s.payment for s in starting if s.payment.kind == "payout"}
    redirected = [
        (id, payouts[id].kind, payouts[id].rail)
        for id, each in parties.items()
        if id in payouts and own_accounts.redirect(payouts[id], each.payee, directory)
    ]
    if redirected:
        await work.tx.execute(
            """
            UPDATE payment SET kind = now.kind, rail = now.rail
            FROM unnest($1::uuid[], $2::text[], $3::text[]) AS now (id, kind, rail)
            WHERE payment.id = now.id
            """,
            *columns(redirected),
        )
