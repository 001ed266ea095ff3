"""Checks that two regions' clearing accounts net to zero, but for the payments in flight."""

from collections import Counter
from collections.abc import AsyncIterator

from counterfoil.cli.verify.agreement import Snapshots, paired, rows
from counterfoil.common.messages.payments import LEAVING
from counterfoil.payments import chart
from counterfoil.payments.payments import moves
from counterfoil.payments.payments.model import State
from counterfoil.payments.payments.store import STATE, state_of

# A region's name, and its snapshots.
Side = tuple[str, Snapshots]


async def faults(here: Side, there: Side) -> AsyncIterator[str]:
    in_flight: dict[str, list[str]] = {here[0]: [], there[0]: []}
    for (origin, sender), (target, receiver) in ((here, there), (there, here)):
        async for sent, arrived in _crossings((origin, sender), (target, receiver)):
            halves = (origin, sender, sent), (target, receiver, arrived)
            if any(state and not _has_ended(state, at) for _, at, state in halves):
                for region, _, state in halves:
                    in_flight[region] += [state.payment.id] if state else []
            elif fault := _differs(sent, arrived):
                yield f"from region {origin} to {target}, {fault}"
    net: Counter[str] = Counter()
    for (region, at), (peer, _) in ((here, there), (there, here)):
        net.update(await _owed(at, peer, in_flight[region]))
    for currency, units in net.items():
        if units:
            pair = f"the {currency} clearing accounts of regions {here[0]} and {there[0]}"
            yield f"{pair} net to {units} minor units, apart from what is in flight"


async def _crossings(
    sender: Side, receiver: Side
) -> AsyncIterator[tuple[State | None, State | None]]:
    among = "rail = $1 AND (kind = ANY($2)) = $3 ORDER BY 1"
    origin = "(convert_from(body, 'UTF8')::json ->> 'origin')::uuid"
    sent = rows(
        sender[1].payments,
        f"SELECT id, {STATE} FROM payment WHERE {among}",
        *(chart.rail_to(receiver[0]), LEAVING, True),
    )
    arrived = rows(
        receiver[1].payments,
        f"SELECT {origin}, {STATE} FROM payment WHERE {among}",
        *(chart.rail_to(sender[0]), LEAVING, False),
    )
    async for left, right in paired(sent, arrived):
        yield state_of(left[1:]) if left else None, state_of(right[1:]) if right else None


def _has_ended(state: State, at: Snapshots) -> bool:
    return state.payment.ended_at is not None and state.changed_at < at.since


def _differs(sent: State | None, arrived: State | None) -> str | None:
    left, came = _moved(sent), _moved(arrived)
    either = sent or arrived
    if left == came or either is None:
        return None
    return f"{either.payment.reference} took out {left} and brought in {came}"


def _moved(state: State | None) -> str:
    if state is None or state.payment.status == "failed":
        return "nothing"
    payment = state.payment
    left = payment.kind in LEAVING
    return " ".join(moves.delivered(payment) if left else (payment.amount, payment.currency))


async def _owed(at: Snapshots, peer: str, but_for: list[str]) -> dict[str, int]:
    """Minor units by currency, as the audit began, leaving out some payments' journals."""
    found = await at.ledger.fetch(
        """
        SELECT account.currency, sum(CASE WHEN debit THEN -amount ELSE amount END)
        FROM account JOIN entry ON entry.account = account.id
        JOIN journal ON journal.number = entry.journal
        WHERE starts_with(code, $1) AND journal.recorded_at < $2
          AND (journal.owner = 'payments' AND operation_id = ANY($3::uuid[])) IS NOT TRUE
        GROUP BY 1
        """,
        *(chart.clearing(peer, ""), at.since, but_for),
    )
    return {row[0]: row[1] for row in found}
