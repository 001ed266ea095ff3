"""Brings files that were stored when identity went by sender under today's identity.

Their debtors are inside their stored lines, which erasure leaves. A file is indexed when another
with its message id first comes, or before the rest of it is paid, so an upgrade reads no old file.
"""

from collections import Counter

from counterfoil.common.database import Connection, Pool, Row, transaction
from counterfoil.common.ids import fingerprint
from counterfoil.payments.rails.files import chunks, identity_store, rules

_UNINDEXED = "NOT indexed AND status <> 'refused'"


async def index(pool: Pool, message_id: str | None) -> None:
    """Record the debtors of each legacy file that has this message id, oldest first."""
    waiting = await pool.fetch(
        f"SELECT id FROM file WHERE {_UNINDEXED} AND coalesce(message_id, '') = $1 ORDER BY turn",
        message_id or "",
    )
    for (id,) in waiting:
        async with transaction(pool) as tx:
            file = await tx.fetchrow(
                """
                UPDATE file SET indexed = true WHERE id = $1 AND NOT indexed
                RETURNING id::text, status, message_id, digest, turn
                """,
                id,
            )
            if file is None:
                continue
            parts = await _parts(tx, file["id"])
            await identity_store.add_debtors(tx, file["id"], message_id, parts)
            if file["status"] == "paying":
                await _refuse_copied_lines(tx, file, parts)


async def index_unfinished(pool: Pool) -> None:
    """Call this before paying, since a file that was under way may be a copy of an earlier one."""
    query = f"SELECT DISTINCT message_id FROM file WHERE {_UNINDEXED} AND status = 'paying'"
    for (message_id,) in await pool.fetch(query):
        await index(pool, message_id)


async def _parts(tx: Connection, file: str) -> Counter[str]:
    """By debtor, a digest of its payments that uses nothing that may have been erased."""
    parts = Counter[str]()
    async for _, lines in chunks.each(tx, file):
        for line, _ in lines:
            meaning = fingerprint(line.destination, line.amount, line.end_to_end_id)
            parts[line.source] += int.from_bytes(meaning)
    return parts


async def _refuse_copied_lines(tx: Connection, file: Row, parts: Counter[str]) -> None:
    """Files are paid in turn, so the earlier copy has been begun in full or is about to be."""
    earlier = await tx.fetch(
        """
        SELECT id::text FROM file
        WHERE turn < $2 AND status <> 'refused' AND (
            id IN (SELECT file FROM file_debtor WHERE message_id = $1 AND account = ANY($4))
            OR digest = $3 AND message_id IS NULL AND $1 IS NULL
        )
        """,
        *(file["message_id"], file["turn"], file["digest"], list(parts)),
    )
    copied: set[str] = set()
    for (other,) in earlier:
        copied |= {debtor for debtor, _ in parts.items() & (await _parts(tx, other)).items()}
    if not copied:
        return
    why = rules.DUPLICATE, "an earlier copy of this file had this payment; do not send it again"
    async for first, lines in chunks.each(tx, file["id"]):
        numbers = [first + at for at, (line, _) in enumerate(lines) if line.source in copied]
        await chunks.refuse_lines(tx, file["id"], first, dict.fromkeys(numbers, why))
