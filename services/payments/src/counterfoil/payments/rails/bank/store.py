from collections.abc import Collection, Sequence

from counterfoil.common.database import Connection, Pool, Row
from counterfoil.payments.rails.bank.composing import uetr_of
from counterfoil.payments.rails.bank.model import Sent

_INSERT = """
    INSERT INTO bank_transfer (uetr, key) SELECT * FROM unnest($1::uuid[], $2::uuid[]) ORDER BY 1
    ON CONFLICT (uetr) DO
"""


async def count_copies(tx: Connection, keys: Sequence[str]) -> None:
    uetrs = list(map(uetr_of, keys))
    await tx.execute(f"{_INSERT} UPDATE SET copies = bank_transfer.copies + 1", uetrs, keys)


async def remember(tx: Connection, keys: Sequence[str]) -> None:
    """A restore may have lost the row of a transfer that left, and its answer must find one."""
    await tx.execute(f"{_INSERT} NOTHING", list(map(uetr_of, keys)), keys)


async def parked_letters(pool: Pool, consumer: str, digests: Collection[bytes]) -> list[Row]:
    """The id and value of each dead letter that holds one of these messages."""
    return await pool.fetch(
        """
        SELECT id::text, value FROM dead_letter
        WHERE status = 'parked' AND consumer = $1 AND sha256(value) = ANY($2::bytea[])
        """,
        consumer,
        list(digests),
    )


async def find(pool: Pool, uetrs: Collection[str]) -> dict[str, Sent]:
    rows = await pool.fetch(
        "SELECT uetr::text, key::text, copies FROM bank_transfer WHERE uetr = ANY($1::uuid[])",
        list(uetrs),
    )
    return {uetr: Sent(key, copies) for uetr, key, copies in rows}
