"""How a file's lines stand now, as a list and as a pain.002."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from tempfile import TemporaryFile
from typing import IO
from uuid import uuid4

from counterfoil.common.database import Pool
from counterfoil.payments.iso20022 import pain002
from counterfoil.payments.rails.files import rules, store
from counterfoil.payments.rails.files.model import File, FileLine, Outcome

_BLOCK = 1 << 20
_NOT_BEGUN = Outcome(None, "pending", None, None)


async def lines(pool: Pool, file: str, after: int = 0) -> AsyncIterator[list[FileLine]]:
    """A chunk at a time."""
    while chunk := await store.chunk_with(pool, file, after + 1):
        numbered = list(enumerate(chunk.lines, chunk.first))[after + 1 - chunk.first :]
        ids = [rules.payment_id(file, number) for number, _ in numbered]
        outcomes = await store.outcomes(pool, ids)
        for number, refusal in chunk.refusals.items():
            outcomes.setdefault(rules.payment_id(file, number), Outcome(None, "failed", *refusal))
        yield [
            rules.shown(number, id, *line, outcomes.get(id, _NOT_BEGUN))
            for id, (number, line) in zip(ids, numbered, strict=True)
        ]
        after = numbered[-1][0]


async def report(pool: Pool, file: File, bic: str) -> Iterator[bytes]:
    """The head counts the lines under it, so they are written to disk first."""
    now, body, counts = datetime.now(UTC), pain002.Body(), Counter[pain002.Status]()
    scratch = TemporaryFile()  # noqa: SIM115  (`_blocks` closes it)
    try:
        async for chunk in lines(pool, file.id):
            transactions = [rules.reported(line, now) for line in chunk]
            counts.update(each.status for each in transactions)
            scratch.write("".join(map(body.add, transactions)).encode())
        scratch.write(body.end().encode())
    except BaseException:
        scratch.close()
        raise
    original = pain002.Original(file.message_id, file.format, file.lines or None)
    head = pain002.head(uuid4().hex, now, bic, original, counts, file.problems)
    return _blocks(head.encode(), scratch)


def _blocks(head: bytes, rest: IO[bytes]) -> Iterator[bytes]:
    with rest:
        yield head
        rest.seek(0)
        while block := rest.read(_BLOCK):
            yield block
