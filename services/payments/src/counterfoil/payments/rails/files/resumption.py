"""Completes a recovered file from a copy that is sent again.

The file's events had none of its personal data, so only a copy can supply that. A line's payment
has an id that follows from the line's number, so the copy is first put in the original's order.
"""

import asyncio
from collections import defaultdict, deque
from datetime import UTC, datetime
from tempfile import TemporaryFile

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.payments.payments import trail
from counterfoil.payments.rails.files import chunks, identity, identity_store, rules
from counterfoil.payments.rails.files.model import Line, Names, unpack
from counterfoil.payments.rails.files.reading import Spool


async def resume(pool: Pool, id: str, copy: Spool) -> bool:
    """Whether the file was interrupted. If so, its remaining lines will now be paid."""
    order = [line.digest async for _, lines in chunks.each(pool, id) for line, _ in lines]
    with TemporaryFile() as scratch:
        spool = await asyncio.to_thread(_in_order, copy, order, Spool(scratch))
        async with transaction(pool) as tx:
            file = await tx.fetchrow(
                "SELECT status, message_id, rail, recovered FROM file WHERE id = $1 FOR UPDATE", id
            )
            assert file
            if file["recovered"]:
                for first, size, packed, people in spool:
                    await chunks.insert(tx, id, first, size, packed, people)
                    lines = unpack(packed, people)
                    await _identify(tx, id, file["message_id"], lines)
                    await _give_back_payees(tx, id, file["rail"], first, lines)
                await _reopen(tx, id)
    return bool(file["status"] in ("interrupted", "paying"))


def _in_order(copy: Spool, order: list[bytes], ordered: Spool) -> Spool:
    """`order` lacks the last lines if Kafka did not get all of the file's events."""
    digests = (line.digest for _, _, lines, names in copy for line, _ in unpack(lines, names))
    if all(ours == theirs for ours, theirs in zip(order, digests, strict=False)):
        return copy
    waiting: dict[bytes, deque[tuple[Line, Names]]] = defaultdict(deque)
    for _, _, packed, people in copy:
        for each in unpack(packed, people):
            waiting[each[0].digest].append(each)
    lines = [waiting[digest].popleft() for digest in order]
    lines += [each for rest in waiting.values() for each in rest]
    for first, size, _, _ in copy:
        ordered.add(lines[first - 1 : first - 1 + size])
    return ordered


async def _identify(
    tx: Connection, id: str, message_id: str | None, lines: list[tuple[Line, Names]]
) -> None:
    """Only lines whose event never reached Kafka lack this."""
    await identity_store.add_debtors(tx, id, message_id, {line.source for line, _ in lines})
    if message_id is None:
        await identity_store.add_marks(tx, id, [identity.mark(*each) for each in lines])


async def _give_back_payees(
    tx: Connection, file: str, rail: str, first: int, lines: list[tuple[Line, Names]]
) -> None:
    """A payout that was recovered from its event has no payee, and could not be sent."""
    now = datetime.now(UTC)
    payouts = {
        rules.payment_id(file, first + at): each
        for at, each in enumerate(lines)
        if each[0].destination is None
    }
    parties = {
        id: payee.parties(pays=False)
        for id in await without_payee(tx, list(payouts))
        if (payee := rules.request(*payouts[id], rail, now).payee)
    }
    if parties:
        await trail.add_parties(tx, parties, now)


async def without_payee(db: Pool | Connection, payouts: list[str]) -> list[str]:
    """Those of the payouts that are unfinished, and whose payee is not known."""
    rows = await db.fetch(
        """
        SELECT id::text FROM payment p
        WHERE id = ANY($1) AND status IN ('pending', 'needs_attention')
          AND NOT EXISTS (SELECT FROM party WHERE id = p.id)
        """,
        payouts,
    )
    return [row[0] for row in rows]


async def _reopen(tx: Connection, id: str) -> None:
    await tx.execute(
        """
        UPDATE file SET recovered = false, erased = false, problems = '[]', problem_count = 0,
            status = CASE status WHEN 'interrupted' THEN 'paying' ELSE status END
        WHERE id = $1
        """,
        id,
    )
