"""Brings files back from their events after a restore. All of it is safe to repeat.

A file comes back `interrupted` and without its personal data. `finish` then links each line to its
recovered payment, and lets the file end if no line is left to begin.
"""

from operator import attrgetter
from typing import Any

from msgspec import json, msgpack

from counterfoil.common.database import Connection, Pool, literal
from counterfoil.common.messages import files
from counterfoil.common.messages.files import FileAccepted, FileLinesAccepted, FileLinesRefused
from counterfoil.common.recoverable import Recoverable
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.payments.iso20022.pain001 import Defect
from counterfoil.payments.payments import store as payments
from counterfoil.payments.rails.files import chunks, identity_store, lost_files, resumption, rules
from counterfoil.payments.rails.files.model import Begun, Line

_SEND_AGAIN = "send the same file again, with the same message id"
_INTERRUPTED = Defect(
    "NARR", f"a restore interrupted this file; {_SEND_AGAIN}, which pays only what is left of it"
)
_LOST_DETAIL = "this line made no payment, and a restore lost the details"


async def finish(pool: Pool) -> list[str]:
    """Call this once payments and files have been replayed. Gives what is left for a person."""
    to_do = []
    for id, sender, count in await pool.fetch(
        "SELECT id::text, sender, lines FROM file WHERE status = 'interrupted' ORDER BY turn"
    ):
        begun = unsendable = 0
        async for first, lines in chunks.each(pool, id):
            ids = [rules.payment_id(id, first + at) for at in range(len(lines))]
            begun += await _link(pool, id, first, ids)
            payouts = [
                each for each, (line, _) in zip(ids, lines, strict=True) if not line.destination
            ]
            unsendable += len(await resumption.without_payee(pool, payouts))
        if begun < count:
            to_do.append(
                f"file {id} from {sender}: {begun:,} of its {count:,} lines were begun; "
                f"{_SEND_AGAIN}, which pays only the other {count - begun:,}"
            )
            continue
        await _let_end(pool, id)
        if unsendable:
            to_do.append(
                f"file {id} from {sender}: {unsendable:,} of its unfinished payouts lost their "
                f"payees; {_SEND_AGAIN}, which gives those back and pays nothing twice"
            )
    for id, (sender, _) in (await lost_files.outstanding(pool)).items():
        to_do.append(
            f"file {id} from {sender}: only its payments came back, and there may have been more; "
            f"{_SEND_AGAIN}, which pays only what is left of it"
        )
    return to_do


async def _link(pool: Pool, file: str, first: int, ids: list[str]) -> int:
    """Give a chunk its payments. Returns how many lines have a payment or a refusal."""
    stored = "SELECT refusals FROM file_chunk WHERE file = $1 AND first = $2"
    refusals = chunks.refusals_of(await pool.fetchval(stored, file, first))
    made = {id: state.payment for id, state in (await payments.find(pool, ids)).items()}
    decided = sum(id in made or first + at in refusals for at, id in enumerate(ids))
    times = [payment.created_at for payment in made.values()]
    if decided == len(ids):
        scheduled = [id in made and made[id].execute_at is not None for id in ids]
        await chunks.mark_begun(pool, file, first, Begun(ids, scheduled, times, refusals))
    elif decided:
        # The payer counts only chunks that have been begun in full, so this one is counted here.
        statuses = [payment.status for payment in made.values()]
        failed = decided - len(made) + statuses.count("failed") + statuses.count("returned")
        await pool.execute(
            """
            UPDATE file_chunk
            SET payments = $3::text::uuid[], made_from = $4, made_to = $5, completed = $6,
                failed = $7, attention = $8
            WHERE file = $1 AND first = $2 AND begun_at IS NULL
            """,
            *(file, first, literal(ids), min(times, default=None), max(times, default=None)),
            *(statuses.count("completed"), failed, statuses.count("needs_attention")),
        )
    return decided


async def _let_end(pool: Pool, id: str) -> None:
    """The payer counts the file's payments, and marks it done when they have ended."""
    await pool.execute(
        "UPDATE file SET status = 'paying', problems = '[]', problem_count = 0 WHERE id = $1", id
    )


async def _has_file(db: Connection, event: FileAccepted) -> bool:
    return bool(await db.fetch("SELECT FROM file WHERE id = $1", event.id))


async def _store_file(tx: Connection, event: FileAccepted) -> None:
    await tx.execute(
        """
        INSERT INTO file (
            status, recovered, problem_count, id, sender, door, format, message_id, digest,
            dated_digest, undated_digest, rail, lines, received_at, totals, problems, traceparent
        )
        VALUES ('interrupted', true, 1, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
        """,
        *(event.id, event.sender, event.door, event.format, event.message_id, event.digest),
        *(event.dated_digest, event.undated_digest, event.rail, event.lines, event.received_at),
        json.encode(event.totals).decode(),
        json.encode([_INTERRUPTED]).decode(),
        new_traceparent(),
    )
    await tx.execute("DELETE FROM file_lost WHERE id = $1", event.id)


async def _has_lines(db: Connection, event: FileLinesAccepted) -> bool:
    """Lines whose file is unknown cannot be stored. Its own event says whether it is missing."""
    lacking = await db.fetch(
        """
        SELECT FROM file WHERE id = $1
           AND NOT EXISTS (SELECT FROM file_chunk WHERE file = $1 AND first = $2)
        """,
        *(event.file, event.first),
    )
    return not lacking


async def _store_lines(tx: Connection, event: FileLinesAccepted) -> None:
    fields = event.sources, event.destinations, event.amounts, event.execute_at, event.digests
    lines = [
        Line(0, source, destination, amount, execute_at, None, None, None, bytes.fromhex(digest))
        for source, destination, amount, execute_at, digest in zip(*fields, strict=True)
    ]
    await chunks.insert(tx, event.file, event.first, len(lines), msgpack.encode(lines), None)
    message_id = await tx.fetchval("SELECT message_id FROM file WHERE id = $1", event.file)
    await identity_store.add_debtors(tx, event.file, message_id, set(event.sources))
    await identity_store.add_marks(tx, event.file, list(map(bytes.fromhex, event.marks)))


async def _has_refusals(db: Connection, event: FileLinesRefused) -> bool:
    lacking = await db.fetch(
        """
        SELECT FROM file_chunk
        WHERE file = $1 AND first = $2 AND begun_at IS NULL
          AND NOT coalesce(refusals ?& $3::text[], false)
        """,
        *(event.file, event.first, list(map(str, event.codes))),
    )
    return not lacking


async def _store_refusals(tx: Connection, event: FileLinesRefused) -> None:
    refusals = {number: (code, _LOST_DETAIL) for number, code in event.codes.items()}
    await chunks.refuse_lines(tx, event.file, event.first, refusals)


_ID, _FILE = attrgetter("id"), attrgetter("file")

RECORDS: list[Recoverable[Any]] = [
    Recoverable(files.FILE_ACCEPTED, "files", _ID, _has_file, _store_file),
    Recoverable(files.FILE_LINES_ACCEPTED, "parts of files", _FILE, _has_lines, _store_lines),
    Recoverable(files.FILE_LINES_REFUSED, "parts of files", _FILE, _has_refusals, _store_refusals),
]
