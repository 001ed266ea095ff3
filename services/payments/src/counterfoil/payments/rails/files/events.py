"""Publishes what identifies a file, in the transaction that stores it."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection
from counterfoil.common.messages import files, topics
from counterfoil.common.messages.envelope import Envelope
from counterfoil.payments.rails.files.model import Arrival, Findings, Line, Work


async def file_accepted(
    tx: Connection, id: str, arrival: Arrival, found: Findings, rail: str, received_at: datetime
) -> None:
    event = files.FileAccepted(
        id=id,
        sender=arrival.sender,
        door=arrival.door,
        format=found.format,
        message_id=found.message_id,
        digest=found.digest,
        dated_digest=found.dated_digest,
        undated_digest=found.undated_digest,
        rail=rail,
        lines=found.lines,
        totals=found.totals,
        received_at=received_at,
    )
    await _write(tx, files.FILE_ACCEPTED.wrap(event, id, id, arrival.traceparent))


async def lines_accepted(
    tx: Connection,
    file: str,
    first: int,
    lines: Sequence[Line],
    marks: Sequence[bytes],
    traceparent: str,
) -> None:
    event = files.FileLinesAccepted(
        file=file,
        first=first,
        sources=[line.source for line in lines],
        destinations=[line.destination for line in lines],
        amounts=[line.amount for line in lines],
        execute_at=[line.execute_at for line in lines],
        digests=[line.digest.hex() for line in lines],
        marks=[mark.hex() for mark in marks],
    )
    await _write(tx, files.FILE_LINES_ACCEPTED.wrap(event, f"{file}:{first}", file, traceparent))


async def lines_refused(
    tx: Connection, work: Work, refusals: Mapping[int, tuple[str, str]]
) -> None:
    """A refusal's detail is left out, because it may quote the creditor's account."""
    codes = {number: code for number, (code, _) in refusals.items()}
    event = files.FileLinesRefused(work.file, work.first, codes)
    id = f"{work.file}:{work.first}:refused"
    await _write(tx, files.FILE_LINES_REFUSED.wrap(event, id, work.file, work.traceparent))


async def _write(tx: Connection, envelope: Envelope) -> None:
    await outbox.write(tx, topics.PAYMENTS_RECOVERY, [envelope])
