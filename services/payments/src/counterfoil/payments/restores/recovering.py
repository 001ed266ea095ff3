"""Brings payments' rows up to their last events. Any of it is safe to repeat."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import UTC, date, datetime

from msgspec.json import encode

from counterfoil.common import references
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.ids import RECOVERED
from counterfoil.common.messages.payments import Payment
from counterfoil.common.messages.recovery import SagaSaved
from counterfoil.common.recoverable import Records
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.payments import business_day, engine, store
from counterfoil.payments.payments.model import State
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.quotes import store as quotes
from counterfoil.payments.rails import store as rails
from counterfoil.payments.restores import dispatches, holding, progress, rules

_AT_ONCE = 1000
_FIRST_ID = "00000000-0000-0000-0000-000000000000"


async def reinstate(pool: Pool, events: Sequence[Payment]) -> list[str]:
    """The ids of the payments that were missing, or behind their events."""
    # A repeat that was accepted since the restore has its own first event, which must not win.
    ranked = sorted(events, key=lambda event: (event.version, -event.created_at.timestamp()))
    latest = {event.id: event for event in ranked}
    rows = await store.find(pool, latest)
    behind = [event for id, event in latest.items() if _is_behind(rows.get(id), event)]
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
    pool: Pool, kinds: Records, events: Sequence[object], done: Counter[str], lost: dict[str, str]
) -> None:
    """Store what these events of `payments.recovery` say, and add to `done` and `lost`."""
    if not (missing := await kinds.first_missing(pool, events)):
        return
    await holding.notice(pool, missing)
    # Kafka may have a saga's event, and lack the payment's own that was written with it.
    await reinstate(pool, [event.payment for event in events if isinstance(event, SagaSaved)])
    for event in events:
        try:
            done[kinds.heading(event)] += await kinds.replay(pool, event)
        except Problem as problem:
            lost[kinds.subject(event)] = problem.detail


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
            await rails.doubt(work.tx, [state.payment for state in doubted])
        count += len(doubted)
    return count


async def awaited_accounts(pool: Pool) -> list[str]:
    """The accounts that payments believe to be frozen, and wait for."""
    rows = await pool.fetch("SELECT DISTINCT waits_on FROM payment WHERE waits_on IS NOT NULL")
    return [row[0] for row in rows]


async def resume(pool: Pool, saga: Saga, day: date, thawed: Collection[str]) -> None:
    """Let the sagas go on, and make up for the ledger's events that they ignored meanwhile."""
    async with transaction(pool) as tx:
        await progress.mark_caught_up(tx)
        await tx.execute(
            """
            UPDATE payment SET due_at = now()
            WHERE due_at = $1 OR due_at BETWEEN now() AND now() + $2::interval
            """,
            *(rules.UNTIL_RECOVERED, engine.LONGEST_WAIT),
        )
    await business_day.start(pool, saga, day)
    await saga.advance([], thawed)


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


async def abandoned_steps(pool: Pool) -> dict[str, str]:
    """By the id of each step that must never be carried out, its payment."""
    rows = await pool.fetch("SELECT id::text, payment::text FROM abandoned_step")
    return {row[0]: row[1] for row in rows}


async def open_quotes(pool: Pool) -> list[str]:
    rows = await pool.fetch("SELECT id::text FROM quote WHERE status = 'open'")
    return [row[0] for row in rows]


async def _is_taken(pool: Pool, event: Payment) -> bool:
    """A service that ran on unaware may have given the reference to another payment."""
    other = "SELECT true FROM payment WHERE reference = $1 AND id <> $2"
    return bool(await pool.fetchval(other, event.reference, event.id))


def _is_behind(row: State | None, event: Payment) -> bool:
    """A repeat of a lost request, accepted since the restore, gives way to the first one too."""
    if row is None or row.payment.version < event.version:
        return True
    return row.payment.version == event.version == 1 and row.payment.created_at > event.created_at


async def _reinstate(tx: Connection, event: Payment) -> None:
    row, now = (await store.lock(tx, [event.id])).get(event.id), datetime.now(UTC)
    if not _is_behind(row, event):
        return
    if row and (step := rules.abandoned_step(row, event)):
        insert = "INSERT INTO abandoned_step VALUES ($1, $2) ON CONFLICT DO NOTHING"
        await tx.execute(insert, step.id, event.id)
    state = row or State(event, None, RECOVERED, new_traceparent(), now)
    state.payment = event
    rules.infer_marks(state)
    rules.resume(state, now)
    # An answer from the ledger may drive it before `doubt` has come to it.
    state.mark().doubted |= rules.may_have_left(event, now)
    if row is None:
        await store.insert(tx, [(state, encode(event))], event.created_at)
    await store.update(tx, [(state, encode(event))])
    await tx.execute(
        "UPDATE payment SET (reference, kind, rail, created_at) = ($2, $3, $4, $5) WHERE id = $1",
        *(event.id, event.reference, event.kind, event.rail, event.created_at),
    )
    if event.quote:
        await quotes.end(tx, "used", (event.quote, event.id))
    await dispatches.reinstate(tx, event)
    # Only a new or a failed refund changes what is left of its parent.
    changes_parent = row is None or event.status == "failed"
    await _count_refunds(
        tx, [event.id, *([event.parent] if event.parent and changes_parent else [])]
    )


async def _count_refunds(tx: Connection, parents: list[str]) -> None:
    """The parent's saga event comes later and replaces this count, if Kafka has one."""
    for parent in (await store.lock(tx, parents)).values():
        children = await tx.fetch(
            f"SELECT {store.STATE} FROM payment WHERE parent = $1", parent.payment.id
        )
        rules.count_refunds(parent, list(map(store.state_of, children)))
        await store.update(tx, [(parent, encode(parent.payment))])
