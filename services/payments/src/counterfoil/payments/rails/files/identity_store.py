"""The SQL that finds the earlier files with which a file shares its identity."""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import islice
from zlib import crc32

from counterfoil.common.database import Connection, Pool
from counterfoil.payments.rails.files.model import Findings

# A file may have a million debtors, and PostgreSQL has room for only so many locks.
_LOCKS_A_MESSAGE_ID = 32
_AT_ONCE = 10_000


async def lock(tx: Connection, message_id: str | None, accounts: Collection[str]) -> None:
    """Files that share a message id and a debtor take turns, until the transaction ends."""
    slots = sorted({crc32(account.encode()) % _LOCKS_A_MESSAGE_ID for account in accounts})
    await tx.execute(
        "SELECT pg_advisory_xact_lock(hashtext($1), slot) FROM unnest($2::int[]) slot",
        f"file {message_id or ''}",
        slots,
    )


async def first_copy(
    db: Pool | Connection, found: Findings, sender: str
) -> tuple[str, datetime, bool] | None:
    """The file with this message id and these payments: its id, time, and `recovered` flag.

    Legacy files may hold several copies. The sender's own is then the answer that it had before.
    """
    row = await db.fetchrow(
        """
        SELECT id::text, received_at, recovered FROM file
        WHERE digest = $1 AND status <> 'refused' AND message_id IS NOT DISTINCT FROM $2
        ORDER BY sender = $3 DESC, turn LIMIT 1
        """,
        *(found.digest, found.message_id, sender),
    )
    return (row[0], row[1], row[2]) if row else None


async def same_payments(tx: Connection, found: Findings) -> tuple[str, datetime] | None:
    """A file that has the same payments, and a message id or another format.

    A pain.001 always has dates and a CSV need not, so dates count only if both files have them.
    """
    row = await tx.fetchrow(
        """
        SELECT id::text, received_at FROM file
        WHERE status <> 'refused' AND (message_id IS NOT NULL OR format <> $4)
          AND (digest = $1 OR dated_digest = $2 OR dated_digest = $3 OR undated_digest = $2)
        ORDER BY turn DESC LIMIT 1
        """,
        *(found.digest, found.dated_digest, found.undated_digest, found.format),
    )
    return (row[0], row[1]) if row else None


async def files_debiting(
    tx: Connection, message_id: str, accounts: Collection[str]
) -> dict[str, str]:
    """The files with this message id that debit any of the accounts, each with one such account."""
    rows = await tx.fetch(
        """
        SELECT file::text, min(account) FROM file_debtor
        WHERE message_id = $1 AND account = ANY($2) GROUP BY 1 ORDER BY 1
        """,
        message_id,
        list(accounts),
    )
    return {row[0]: row[1] for row in rows}


async def legacy_senders(tx: Connection, accounts: Collection[str]) -> dict[str, list[str]]:
    """By account, who has debited it in a legacy file with no message id."""
    rows = await tx.fetch(
        """
        SELECT account, array_agg(DISTINCT sender) FROM file_debtor d JOIN file ON id = d.file
        WHERE d.message_id = '' AND account = ANY($1) AND legacy GROUP BY 1
        """,
        list(accounts),
    )
    return {row[0]: row[1] for row in rows}


async def debtors(db: Pool | Connection, file: str) -> list[str]:
    rows = await db.fetch("SELECT account FROM file_debtor WHERE file = $1", file)
    return [row[0] for row in rows]


async def add_debtors(
    tx: Connection, file: str, message_id: str | None, accounts: Collection[str]
) -> None:
    rest = iter(accounts)
    while some := list(islice(rest, _AT_ONCE)):
        await tx.execute(
            "INSERT INTO file_debtor SELECT $1, unnest($2::text[]), $3 ON CONFLICT DO NOTHING",
            *(message_id or "", some, file),
        )


async def marked(tx: Connection, marks: Sequence[bytes]) -> dict[bytes, str]:
    """Those of the marks that a file has, each with that file."""
    rows = await tx.fetch("SELECT mark, file::text FROM file_mark WHERE mark = ANY($1)", marks)
    return {row[0]: row[1] for row in rows}


async def add_marks(tx: Connection, file: str, marks: Sequence[bytes]) -> None:
    if marks:
        await tx.execute(
            "INSERT INTO file_mark SELECT unnest($2::bytea[]), $1 ON CONFLICT DO NOTHING",
            file,
            marks,
        )
