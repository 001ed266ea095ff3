"""A run: bring our side up to date, match, and review the breaks. One process does it at a time."""

import asyncio
import time

from counterfoil.common.database import Connection, Pool
from counterfoil.common.errors import Problem
from counterfoil.common.leases import leased
from counterfoil.payments.reconciliation import (
    accounts,
    breaks,
    copying,
    matching,
    proof,
    store,
    suggestions,
    working,
)
from counterfoil.payments.reconciliation.model import Run

_TURN_SECONDS = 60
_OPEN_BREAKS = "SELECT count(*) FROM break WHERE status = 'open'"
_SUGGESTIONS = "SELECT count(DISTINCT match) FROM item WHERE suggested"
# All that a run depends on besides the items, or nothing if some of those have come or gone.
_BASIS = """
    SELECT row(
        array(SELECT it FROM reconciled it ORDER BY number),
        array(SELECT it FROM ledger_copy it ORDER BY account),
        (SELECT max(number) FROM statement), (SELECT count(*) FROM decision)
    )::text WHERE NOT EXISTS (SELECT FROM item_news)
"""


async def run(pool: Pool, region: str) -> Run:
    """Waits its turn. It is one transaction, so a kill leaves all as it was."""
    deadline = time.monotonic() + _TURN_SECONDS
    await copying.catch_up(pool, region)
    while time.monotonic() < deadline:
        if done := await _try(pool):
            return done
        await asyncio.sleep(0.1)
    raise Problem("overloaded", "another reconciliation run has not ended; try again")


async def run_if_due(pool: Pool, region: str, every_seconds: float) -> None:
    due = await pool.fetchval(
        """
        SELECT EXISTS (SELECT FROM statement) AND NOT EXISTS (
            SELECT FROM reconciliation_run WHERE ended_at > now() - make_interval(secs => $1)
        )
        -- Whoever has just uploaded a statement usually asks for a run, to be told what it matched.
        AND (SELECT min(received_at) FROM statement) < now() - make_interval(secs => least($1, 10))
        """,
        every_seconds,
    )
    if due:
        await copying.catch_up(pool, region)
        await _try(pool)


async def _try(pool: Pool) -> Run | None:
    async with leased(pool, "reconciliation") as lease:
        if lease:
            async with lease.transaction() as tx:
                return await _reconcile(tx)
    return None


async def _reconcile(tx: Connection) -> Run:
    """A run that changed nothing is not made again on the same basis."""
    await working.lock_matches(tx)
    await tx.execute("DELETE FROM correction WHERE posted")
    basis, before = await tx.fetchval(_BASIS), await tx.fetchval(_OPEN_BREAKS)
    done = nothing = Run(0, 0, 0, 0, before, await tx.fetchval(_SUGGESTIONS))
    if not await tx.fetch("SELECT FROM reconciliation_run WHERE basis = $1", basis):
        done = await _match_and_review(tx, before)
    await tx.execute(
        """
        INSERT INTO reconciliation_run VALUES (clock_timestamp(), $1)
        ON CONFLICT (only_row) DO UPDATE SET ended_at = excluded.ended_at, basis = $1
        """,
        basis if done == nothing else None,
    )
    return done


async def _match_and_review(tx: Connection, before: int) -> Run:
    await working.by_sets(tx)
    freed = await _match(tx)
    async with working.by_index(tx):
        lines, entries = await matching.save(tx)
    await suggestions.confirm_where_opted_in(tx)
    holes = [
        (account.number, gap.last_day, gap.next_day)
        for account in (await accounts.every(tx)).values()
        for gap in await proof.gaps(tx, account)
    ]
    opened = await breaks.reopen(tx, freed) + await breaks.review(tx, holes)
    after = await tx.fetchval(_OPEN_BREAKS)
    waiting = await tx.fetchval(_SUGGESTIONS)
    return Run(lines, entries, opened, before + opened - after, after, waiting)


async def _match(tx: Connection) -> list[int]:
    """Apply the rules, from the surest to the least sure. Gives the items that lost a match."""
    reversed_ = await breaks.reversed_corrections(tx)
    freed = await store.undo(tx, reversed_) if reversed_ else []
    await matching.gather(tx)
    await breaks.resolve_by_journals(tx)
    await matching.set_aside_reversed(tx)
    await matching.by_reference(tx)
    # Suggested items come in only now, so that an old one makes no new reference ambiguous.
    if waiting := await suggestions.reconsider(tx):
        await breaks.resolve_by_journals(tx)
        await matching.by_reference(tx)
    await matching.mark_suspects(tx)
    if waiting and (beaten := await suggestions.give_way(tx)):
        freed += beaten
        await matching.set_aside_reversed(tx)
    await matching.by_amount(tx)
    return freed
