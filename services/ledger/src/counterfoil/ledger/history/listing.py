"""Answers `list_entries`, for a service that keeps its own copy of one account's entries."""

from counterfoil.common.bus.outbox import MAX_MESSAGE_BYTES
from counterfoil.common.database import Connection, Pool, snapshot
from counterfoil.common.messages.commands import ListEntries
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import ENTRIES_LISTED, EntriesListed, ListedEntry
from counterfoil.common.money import format_amount
from counterfoil.ledger.model import Origin

# Other commands wait while these are read.
_MOST_ENTRIES = 10_000
_A_PAGE = 2000


async def answer(pool: Pool, command: ListEntries, origin: Origin) -> list[Envelope]:
    async with snapshot(pool) as tx:
        ((day, region, epoch),) = await tx.fetch("SELECT day, region, epoch FROM books")
        entries = await _entries(tx, command.account, command.after)
    more, after, envelopes = len(entries) == _MOST_ENTRIES, command.after, list[Envelope]()
    size = _A_PAGE
    while entries or not envelopes:
        last = size >= len(entries)
        page = EntriesListed(
            *(command.id, command.account, after, entries[:size], last, more or not last),
            day=day,
            owner=origin.owner,
            region=region,
            epoch=epoch,
        )
        envelope = ENTRIES_LISTED.wrap(page, f"{command.id}:{after}", region, origin.traceparent)
        if len(envelope[-1]) > MAX_MESSAGE_BYTES:
            size //= 2
            continue
        envelopes.append(envelope)
        after, entries = page.entries[-1].version if entries else after, entries[size:]
    return envelopes


async def _entries(tx: Connection, account: str, after: int) -> list[ListedEntry]:
    # An account's versions commit in order, so a version is a safe cursor.
    rows = await tx.fetch(
        """
        SELECT version, journal.id::text, kind, operation_id::text, reverses::text,
               entry.effective_date, metadata ->> 'reference', debit, amount, balance, decimals
        FROM (
            SELECT * FROM entry
            WHERE account = (SELECT id FROM account WHERE code = $1) AND version > $2
            ORDER BY version LIMIT $3
        ) entry
        CROSS JOIN LATERAL (SELECT * FROM journal WHERE number = entry.journal LIMIT 1) journal
        JOIN asset ON asset.code = entry.currency
        ORDER BY version
        """,
        *(account, after, _MOST_ENTRIES),
    )
    return [
        ListedEntry(
            *(version, id, kind, operation, reverses, day, reference),
            direction="debit" if debit else "credit",
            amount=format_amount(amount, decimals),
            balance=format_amount(balance, decimals),
        )
        for (
            version, id, kind, operation, reverses, day, reference, debit, amount, balance, decimals
        ) in rows
    ]  # fmt: skip
