"""Hashes records and stores seals. What is hashed is stored proof: it must never change."""

from dataclasses import dataclass

from counterfoil.common.database import Connection, Pool
from counterfoil.common.telemetry.statuses import Head
from counterfoil.ledger.proof.model import DIGEST_BYTES, GENESIS

# Rows are hashed in PostgreSQL's binary form, which no session setting affects. It includes type
# ids, so amounts are cast from their domain, whose id differs from one database to the next.
# A column that was added later is hashed only where it is set, so that earlier seals still hold.
_RECORDS = """
    SELECT number, uuid_send(id) AS id, record_send(ROW(
        number, id, recorded_at, effective_date, epoch, lines, fingerprint, kind, actor, owner,
        operation_id, reverses, captures, metadata
    )) || coalesce(entries, '') || CASE WHEN forced THEN 'forced'::bytea ELSE '' END AS content
    FROM journal LEFT JOIN (
        SELECT journal, string_agg(entry, '') AS entries FROM (
            SELECT journal, record_send(ROW(
                line, account, version, effective_date, debit, amount::numeric, balance::numeric,
                held::numeric, currency
            )) || CASE WHEN deferred = 0 THEN '' ELSE numeric_send(deferred) END AS entry
            FROM entry WHERE journal > $1 AND journal <= $2 ORDER BY journal, line
        ) in_order GROUP BY journal
    ) e ON e.journal = number
    WHERE number > $1 AND number <= $2
    UNION ALL
    SELECT number, uuid_send(id), record_send(ROW(
        number, id, recorded_at, epoch, account, version, fingerprint, cause, actor, owner,
        balance::numeric, held::numeric, floor::numeric, status, reason, hold, amount::numeric,
        expires_at, kind, operation_id, metadata
    )) || CASE WHEN num_nonnulls(action, scope, lifts, pay_to, journals) = 0 THEN ''
               ELSE record_send(ROW(action, scope, lifts, pay_to, journals)) END
       || CASE WHEN deferred = 0 THEN '' ELSE numeric_send(deferred) END
    FROM account_change WHERE number > $1 AND number <= $2
    UNION ALL
    SELECT number, uuid_send(id), record_send(ROW(
        number, id, recorded_at, epoch, fingerprint, code, detail, actor, owner, operation_id
    ))
    FROM refusal WHERE number > $1 AND number <= $2
    UNION ALL
    SELECT number, uuid_send(id), record_send(ROW(
        number, id, recorded_at, epoch, fingerprint, actor, owner, journals
    ))
    FROM atomic_batch WHERE number > $1 AND number <= $2
    UNION ALL
    SELECT number, int8send(32768) || int8send(id), record_send(ROW(
        number, id, opened_at, epoch, debit_normal, code, currency, region, floor::numeric, owner,
        actor, metadata, product, (SELECT decimals FROM asset WHERE code = account.currency)
    ))
    FROM account WHERE number > $1 AND number <= $2
"""


@dataclass
class Hashed:
    count: int
    digest: bytes
    manifest: bytes


async def hash_records(database: Connection, after: int, through: int) -> Hashed:
    (row,) = await database.fetch(
        f"""
        SELECT count(*), sha256(coalesce(string_agg(digest, '' ORDER BY number), '')),
               coalesce(string_agg(id || substr(digest, 1, {DIGEST_BYTES}), '' ORDER BY number), '')
        FROM (SELECT number, id, sha256(content) AS digest FROM ({_RECORDS}) r OFFSET 0) hashed
        """,
        after,
        through,
    )
    return Hashed(*row)


async def head(database: Connection | Pool) -> Head:
    row = await database.fetchrow(
        "SELECT seal, through, records, encode(hash, 'hex'), sealed_at FROM seal "
        "ORDER BY seal DESC LIMIT 1"
    )
    return Head(*row) if row else Head(0, 0, 0, GENESIS.hex(), None)


async def insert(
    pool: Pool, seal: int, through: int, records: int, hash: bytes, of: Hashed
) -> None:
    """If another process has just made this seal, its one stands."""
    await pool.execute(
        """
        INSERT INTO seal (seal, through, records, hash, digest, manifest)
        VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING
        """,
        *(seal, through, records, hash, of.digest, of.manifest),
    )
