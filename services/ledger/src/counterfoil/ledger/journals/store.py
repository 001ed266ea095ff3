"""The SQL of the write path."""

from collections.abc import Awaitable, Callable, Collection
from datetime import datetime
from operator import attrgetter
from typing import Any

from msgspec import json

from counterfoil.common.database import Connection, columns, literal
from counterfoil.common.errors import Problem
from counterfoil.ledger.journals.batch import Batch, Writes
from counterfoil.ledger.journals.model import AccountFacts, Position


async def account_facts(tx: Connection, codes: Collection[str]) -> dict[str, AccountFacts]:
    rows = await tx.fetch(
        """
        SELECT code, id, debit_normal, currency,
               (SELECT decimals FROM asset WHERE code = account.currency)
        FROM account WHERE code = ANY($1)
        """,
        list(codes),
    )
    return {row["code"]: AccountFacts(*row) for row in rows}


async def lock_positions(tx: Connection, accounts: Collection[AccountFacts]) -> dict[str, Position]:
    ordered = sorted(accounts, key=attrgetter("id"))
    # Every writer locks in id order, so opposite transfers queue instead of deadlocking.
    rows = await tx.fetch(
        """
        SELECT balance, held, floor, version
        FROM position WHERE account = ANY($1::text::integer[])
        ORDER BY account FOR NO KEY UPDATE
        """,
        literal([account.id for account in ordered]),
    )
    if len(rows) < len(ordered):
        # Not unknown_account: that would be recorded, for ever, against an account that exists.
        raise Problem("unavailable", "a position is missing; run `counterfoil rebuild positions`")
    return {
        account.code: Position(account, *row) for account, row in zip(ordered, rows, strict=True)
    }


async def begin_deciding(
    tx: Connection, ids: list[str]
) -> tuple[list[str], datetime, int, list[int]]:
    """The ids that have an outcome, the time, the epoch, and a journal number for each id.

    Called after the locks, so that each account's times and numbers rise with its versions.
    """
    (row,) = await tx.fetch(
        """
        SELECT array(SELECT id::text FROM outcome WHERE id = ANY($1)), clock_timestamp(), epoch,
               array(SELECT nextval('journal_number') FROM generate_series(1, cardinality($1)))
        FROM books
        """,
        ids,
    )
    return row[0], row[1], row[2], row[3]


async def reversed_by(tx: Connection, ids: Collection[str]) -> dict[str, str]:
    rows = await tx.fetch(
        "SELECT reverses::text, id::text FROM journal WHERE reverses = ANY($1)", list(ids)
    )
    return {row[0]: row[1] for row in rows}


def prepare(tx: Connection, batch: Batch, writes: Writes) -> Callable[[], Awaitable[None]]:
    """Encode the rows now, and return what inserts them."""
    statements = []
    if writes.journals:
        statements.append(_insert_journals(writes))
    if writes.refusals:
        statements.append(_insert_refusals(writes))

    async def insert() -> None:
        for sql, *arrays in statements:
            await tx.execute(sql, batch.now, batch.epoch, *arrays)

    return insert


def _insert_journals(writes: Writes) -> tuple[Any, ...]:
    """One statement, as the triggers require. They claim the ids and move the positions."""
    *plain, fingerprints, kinds, actors, owners, metadata = columns(
        (
            number,
            j.id,
            j.effective_date,
            len(j.entries),
            j.operation_id,
            j.reverses,
            fingerprint,
            j.kind,
            j.actor,
            j.owner or "",
            json.encode(j.metadata).decode() if j.metadata else "",
        )
        for number, fingerprint, j in writes.journals
    )
    return (
        """
        WITH journals AS (
            INSERT INTO journal (
                recorded_at, epoch, number, id, effective_date, lines, operation_id, reverses,
                fingerprint, kind, actor, owner, metadata
            )
            SELECT $1, $2, unnest($3::text::bigint[]), unnest($4::text::uuid[]),
                   unnest($5::text::date[]), unnest($6::text::smallint[]),
                   unnest($7::text::uuid[]), unnest($8::text::uuid[]),
                   unnest($9::bytea[]), unnest($10::text[]), unnest($11::text[]),
                   nullif(unnest($12::text[]), ''), nullif(unnest($13::text[]), '')::jsonb
        )
        INSERT INTO entry (journal, line, account, version, debit, amount, balance, currency)
        SELECT unnest($14::text::bigint[]), unnest($15::text::smallint[]),
               unnest($16::text::integer[]), unnest($17::text::bigint[]),
               unnest($18::text::boolean[]), unnest($19::text::numeric[]),
               unnest($20::text::numeric[]), unnest($21::text::text[])
        """,
        *map(literal, plain),
        fingerprints,
        kinds,
        actors,
        owners,
        metadata,
        *map(literal, columns(writes.entries)),
    )


def _insert_refusals(writes: Writes) -> tuple[Any, ...]:
    return (
        """
        INSERT INTO refusal (
            recorded_at, epoch, id, fingerprint, code, detail, actor, owner, operation_id
        )
        SELECT $1, $2, * FROM unnest(
            $3::uuid[], $4::bytea[], $5::text[], $6::text[], $7::text[], $8::text[], $9::uuid[]
        )
        """,
        *columns(
            (r.id, fingerprint, r.code, r.detail, r.actor, r.owner, r.operation_id)
            for fingerprint, r in writes.refusals
        ),
    )
