"""Publishes what an account has available when that changes with no record of its own.

That happens when the business day reaches a future credit. The triggers note the accounts in
`availability_notice`, in the transaction that turns the day, and the events follow from there.
"""

from collections.abc import AsyncIterator

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages import topics
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import AVAILABILITY_CHANGED, AvailabilityChanged
from counterfoil.common.money import format_balances
from counterfoil.common.telemetry.tracing import new_traceparent

# What an account in `position p` has posted that is not available before a later business day.
DEFERRED = "(SELECT coalesce(sum(amount), 0) FROM future_credit WHERE account = p.account)"

_AT_ONCE = 1000
_NOTICES = f"SELECT account FROM availability_notice WHERE {{}} ORDER BY account LIMIT {_AT_ONCE}"


async def publish(pool: Pool) -> None:
    owed = f"SELECT array({_NOTICES.format('published_at IS NULL')})"
    while accounts := await pool.fetchval(owed):
        async with transaction(pool) as tx:
            # The locks keep each event in its place among its account's other changes.
            await tx.execute(
                "SELECT FROM position WHERE account = ANY($1) ORDER BY account FOR SHARE", accounts
            )
            taken = await tx.fetch(
                """
                UPDATE availability_notice SET published_at = clock_timestamp()
                WHERE account = ANY($1) AND published_at IS NULL RETURNING account
                """,
                accounts,
            )
            events = await _events(tx, [row[0] for row in taken], new_traceparent())
            await outbox.write(tx, topics.events("ledger"), events)


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    """Only each account's present figures, which supersede all that it had before."""
    after = 0
    while accounts := await pool.fetchval(
        f"SELECT array({_NOTICES.format('account > $1')})", after
    ):
        yield await _events(pool, accounts, traceparent)
        after = accounts[-1]


async def _events(db: Connection | Pool, accounts: list[int], traceparent: str) -> list[Envelope]:
    rows = await db.fetch(
        f"""
        SELECT a.code, p.balance, p.held, asset.decimals, {DEFERRED}, p.version,
               books.day, books.region, books.epoch
        FROM position p JOIN account a ON a.id = p.account JOIN asset ON asset.code = a.currency,
             books
        WHERE p.account = ANY($1) ORDER BY p.account
        """,
        accounts,
    )
    events = []
    for code, balance, held, decimals, deferred, version, day, region, epoch in rows:
        figures = format_balances(balance, held, decimals, deferred)
        body = AvailabilityChanged(code, *figures, version, day, region, epoch)
        id = f"availability:{code}:{version}:{day}"
        events.append(AVAILABILITY_CHANGED.wrap(body, id, region, traceparent))
    return events
