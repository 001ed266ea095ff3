"""Tells the ledger which accounts take fees, so that it refuses to close them.

A corridor may name any revenue account, so the ledger cannot know a fee account by its code.
"""

from collections.abc import Iterable

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages.commands import KEEP_ACCOUNT_OPEN, KeepAccountOpen
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.payments.work import COMMANDS
from counterfoil.payments.quotes import store
from counterfoil.payments.quotes.model import Corridor


async def announce(tx: Connection, region: str, codes: Iterable[str]) -> None:
    trace = new_traceparent()
    commands = [
        KEEP_ACCOUNT_OPEN.wrap(KeepAccountOpen(code=code), f"keep:{code}", region, trace)
        for code in sorted(set(codes))
    ]
    await outbox.write(tx, COMMANDS, commands)


async def announce_all(pool: Pool, region: str) -> None:
    """At each start, since the ledger may predate these announcements or have been restored."""
    async with transaction(pool) as tx:
        corridors = await store.terms(tx, Corridor, None, None)
        # A refund or a reversal may still need an account that no corridor names any more.
        used = await tx.fetch("SELECT code FROM system_account WHERE starts_with(code, 'revenue.')")
        named = (fee.account for _, corridor in corridors for fee in corridor.fees)
        await announce(tx, region, [*named, *(row[0] for row in used)])
