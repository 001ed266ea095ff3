"""How a file's lines stand now, as a list and as a pain.002."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from tempfile import TemporaryFile
from typing import IO
from uuid import uuid4

from counterfoil.common.database import Pool
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.payments.iso20022 import pain002
from counterfoil.payments.iso20022.pain001 import Defect
from counterfoil.payments.rails.files import outcomes, rules
from counterfoil.payments.rails.files.model import CHUNK_LINES, File, FileLine, Findings

_BLOCK = 1 << 20


async def lines(
    pool: Pool, file: str, status: PaymentStatus | None, after: int, limit: int
) -> list[FileLine]:
    found: list[FileLine] = []
    while (room := limit - len(found)) and (
        some := await outcomes.next_with(pool, file, status, after, room)
    ):
        found += (rules.shown(*each) for each in some if status in (None, each[-1].status))
        after = some[-1][0]
    return found


def waiting(found: Findings, lacking: str, bic: str) -> bytes:
    """A pain.002 that says that a file is pending as a whole, and why."""
    original = pain002.Original(found.message_id, found.format, None)
    reasons = [Defect("NARR", lacking)]
    head = pain002.head(uuid4().hex, datetime.now(UTC), bic, original, {}, reasons, "PDNG")
    return (head + pain002.Body().end()).encode()


async def report(pool: Pool, file: File, bic: str, unread: Defect | None = None) -> Iterator[bytes]:
    """`unread` says why the sender's file holds more than was accepted.

    The head counts the lines under it, so they are written to disk first.
    """
    now, body, counts = datetime.now(UTC), pain002.Body(), Counter[pain002.Status]()
    scratch = TemporaryFile()  # noqa: SIM115  (`_blocks` closes it)
    try:
        while some := await outcomes.next_with(pool, file.id, None, counts.total(), CHUNK_LINES):
            transactions = [rules.reported(file, n, line, how, now) for n, line, _, how in some]
            counts.update(each.status for each in transactions)
            scratch.write("".join(map(body.add, transactions)).encode())
        scratch.write(body.end().encode())
    except BaseException:
        scratch.close()
        raise
    original = pain002.Original(file.message_id, file.format, file.lines or None)
    reasons = [*file.problems, unread] if unread else file.problems
    status: pain002.GroupStatus | None = None
    if file.status == "interrupted":
        status = "PDNG"
    elif unread and counts.keys() != {"RJCT"}:
        status = "PART"
    head = pain002.head(uuid4().hex, now, bic, original, counts, reasons, status)
    return _blocks(head.encode(), scratch)


def _blocks(head: bytes, rest: IO[bytes]) -> Iterator[bytes]:
    with rest:
        yield head
        rest.seek(0)
        while block := rest.read(_BLOCK):
            yield block
