"""Brings payments' rows up to their last events. Any of it is safe to repeat."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime

from msgspec.json import encode

from counterfoil.common import references
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.ids import RECOVERED
from counterfoil.common.messages.payments import Payment, peer_of
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.payments import schedule, store
from counterfoil.payments.payments.model import State
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.quotes import store as quotes
from counterfoil.payments.rails import store as dispatches
from counterfoil.payments.rails.bank import store as bank
from counterfoil.payments.restores import holding, rules
from counterfoil.payments.restores.records import RECORDS

_AT_ONCE = 1000
_FIRST_ID = "00000000-0000-0000-0000-000000000000"


async def reinstate(pool: Pool, events: Sequence[Payment]) -> list[str]:
    """The ids of the payments that were missing, or behind their events."""
    latest = {event.id: event for event in sorted(events, key=lambda event: event.version)}
    rows = await store.find(pool, latest)
    behind = [
        e for id, e in latest.items() if id not in rows or rows[id].payment.version < e.version
    ]
    # It went back, though nobody named it. That is recorded before the evidence is written over.
    if behind:
        await holding.notice(pool, behind[0].reference)
    for event in behind:
        await references.pass_over(pool, "payment", references.number_of(event.reference))
        if await _is_taken(pool, event):
            (number,) = await references.Allocator(pool, "payment").take(1)
            event.reference = references.reference(
                "PAY", references.prefix_of(event.reference), number
            )
        async with transaction(pool) as tx:
            await _reinstate(tx, event)
    return [event.id for event in behind]


async def replay_records(
    pool: Pool, events: Sequence[object], done: Counter[str], lost: dict[str, str]
) -> None:
    """Store what these events of `payments.recovery` say, and add to `done` and `lost`."""
    if not (missing := await RECORDS.first_missing(pool, events)):
        return
    await holding.notice(pool, missing)
    for event in events:
        try:
            done[RECORDS.heading(event)] += await RECORDS.replay(pool, event)
        except Problem as problem:
            lost[RECORDS.subject(event)] = problem.detail


async def doubt(pool: Pool, saga: Saga) -> int:
    """Have each rail asked about whatever it may have had, before that is sent. Gives how many."""
    rows = await pool.fetch(
        """
        SELECT id::text FROM payment
        WHERE status <> 'completed' AND status IN ('pending', 'needs_attention')
          AND rail IS NOT NULL
        """
    )
    count = 0
    for start in range(0, len(rows), _AT_ONCE):
        async with saga.work() as work:
            states = await work.lock([row[0] for row in rows[start : start + _AT_ONCE]])
            doubted = [s for s in states.values() if rules.may_have_left(s.payment, work.now)]
            for state in doubted:
                state.mark().doubted = True
                work.drive(state)
            await dispatches.doubt(work.tx, [state.payment for state in doubted])
        count += len(doubted)
    await schedule.release_after_restore(pool)
    return count


async def cover(saga: Saga, needed_by: str, account: str, amount: str) -> State:
    """An adjustment, which then waits for a person."""
    order = rules.cover(needed_by, account, amount, new_traceparent())
    async with saga.work(may_begin=1) as work:
        return (await work.lock([order.id])).get(order.id) or work.begin(order)


async def changed(pool: Pool, since: datetime | None) -> AsyncIterator[list[State]]:
    after = _FIRST_ID
    while rows := await pool.fetch(
        f"SELECT {store.STATE} FROM payment WHERE id > $1 ORDER BY id LIMIT {_AT_ONCE}", after
    ):
        states = list(map(store.state_of, rows))
        yield [state for state in states if since is None or state.changed_at >= since]
        after = states[-1].payment.id


async def open_quotes(pool: Pool) -> list[str]:
    rows = await pool.fetch("SELECT id::text FROM quote WHERE status = 'open'")
    return [row[0] for row in rows]


async def _is_taken(pool: Pool, event: Payment) -> bool:
    """A service that ran on unaware may have given the reference to another payment."""
    other = "SELECT true FROM payment WHERE reference = $1 AND id <> $2"
    return bool(await pool.fetchval(other, event.reference, event.id))


async def _reinstate(tx: Connection, event: Payment) -> None:
    row = (await store.lock(tx, [event.id])).get(event.id)
    if row and row.payment.version >= event.version:
        return
    unknown = State(event, None, RECOVERED, new_traceparent(), datetime.now(UTC))
    state = rules.reinstated(event, row, unknown)
    if row is None:
        await store.insert(tx, [(state, encode(event))], event.created_at)
    await store.update(tx, [(state, encode(event))])
    await tx.execute("UPDATE payment SET reference = $2 WHERE id = $1", event.id, event.reference)
    if event.quote:
        await quotes.end(tx, "used", (event.quote, event.id))
    await _reinstate_dispatch(tx, event)
    for parent in (await store.lock(tx, [event.id, event.parent or event.id])).values():
        children = await tx.fetch(
            f"SELECT {store.STATE} FROM payment WHERE parent = $1", parent.payment.id
        )
        rules.count_refunds(parent, list(map(store.state_of, children)))
        await store.update(tx, [(parent, encode(parent.payment))])


async def _reinstate_dispatch(tx: Connection, payment: Payment) -> None:
    """So that a late answer or a return still finds its payment, and a decided one stays so."""
    step = rules.rail_step(payment)
    if step is None or step.code == "cancelled" or peer_of(payment.rail):
        await tx.execute("DELETE FROM dispatch WHERE payment = $1", payment.id)
        return
    await tx.execute(
        """
        INSERT INTO dispatch (key, payment, rail, action, created_at, sends, verdict, due_at)
        VALUES ($1, $2, $3, $4, $5, 1, $6, CASE WHEN $7 THEN now() END)
        ON CONFLICT (key) DO UPDATE SET verdict = excluded.verdict, due_at = excluded.due_at
        """,
        *(step.id, payment.id, payment.rail, payment.kind, payment.created_at),
        {"applied": "settled", "refused": "rejected"}.get(step.status),
        step.status == "pending" and payment.code != "outcome_unknown",
    )
    await tx.execute(
        "UPDATE dispatch SET unattended = $2 WHERE key = $1",
        *(step.id, payment.code == "rail_not_running"),
    )
    if payment.rail == "bank":
        await bank.remember(tx, [step.id])
