"""The SQL of the write path."""

from collections.abc import Collection, Mapping
from datetime import datetime

from pydantic_core import to_json

from counterfoil.common.database import Connection, columns
from counterfoil.common.errors import Problem
from counterfoil.ledger.journals.batch import Batch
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
    return {code: AccountFacts(*facts) for code, *facts in rows}


async def lock_positions(
    tx: Connection, accounts: Mapping[str, AccountFacts]
) -> dict[str, Position]:
    codes = {account.id: code for code, account in accounts.items()}
    # Every writer locks in id order, so opposite transfers queue instead of deadlocking.
    rows = await tx.fetch(
        """
        SELECT account, balance, held, floor, version
        FROM position WHERE account = ANY($1) ORDER BY account FOR NO KEY UPDATE
        """,
        list(codes),
    )
    if len(rows) < len(codes):
        # Not unknown_account: that would be recorded, for ever, against an account that exists.
        raise Problem("unavailable", "a position is missing; run `counterfoil rebuild positions`")
    return {
        codes[id]: Position(accounts[codes[id]], balance, held, floor, version)
        for id, balance, held, floor, version in rows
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


async def insert_journals(tx: Connection, batch: Batch) -> None:
    """One statement, as the triggers require. They claim the ids and move the positions."""
    await tx.execute(
        """
        WITH journals AS (
            INSERT INTO journal (
                recorded_at, epoch, number, id, fingerprint, effective_date, lines,
                kind, actor, owner, operation_id, reverses, metadata
            )
            SELECT $1, $2, * FROM unnest(
                $3::bigint[], $4::uuid[], $5::bytea[], $6::date[], $7::smallint[],
                $8::text[], $9::text[], $10::text[], $11::uuid[], $12::uuid[], $13::jsonb[]
            )
        )
        INSERT INTO entry (journal, line, account, version, debit, amount, balance, currency)
        SELECT * FROM unnest(
            $14::bigint[], $15::smallint[], $16::integer[], $17::bigint[], $18::boolean[],
            $19::numeric[], $20::numeric[], $21::text[]
        )
        """,
        batch.now,
        batch.epoch,
        *columns(
            (
                number,
                j.id,
                fingerprint,
                j.effective_date,
                len(j.entries),
                j.kind,
                j.actor,
                j.owner,
                j.operation_id,
                j.reverses,
                to_json(j.metadata).decode() if j.metadata else None,
            )
            for number, fingerprint, j in batch.journals
        ),
        *columns(batch.entries),
    )


async def insert_refusals(tx: Connection, batch: Batch) -> None:
    await tx.execute(
        """
        INSERT INTO refusal (
            recorded_at, epoch, id, fingerprint, code, detail, actor, owner, operation_id
        )
        SELECT $1, $2, * FROM unnest(
            $3::uuid[], $4::bytea[], $5::text[], $6::text[], $7::text[], $8::text[], $9::uuid[]
        )
        """,
        batch.now,
        batch.epoch,
        *columns(
            (r.id, fingerprint, r.code, r.detail, r.actor, r.owner, r.operation_id)
            for fingerprint, r in batch.refusals
        ),
    )
