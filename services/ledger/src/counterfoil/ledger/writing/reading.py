"""Reads outcomes back exactly as they were first answered and published."""

from collections.abc import AsyncIterator, Collection, Sequence
from itertools import groupby

from msgspec import json

from counterfoil.common.database import Connection, Pool, Row, literal
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import (
    AccountChange,
    Entry,
    HoldChange,
    Journal,
    PostedBatch,
    Refusal,
)
from counterfoil.common.money import format_amount, format_balances, format_optional
from counterfoil.ledger import horizon
from counterfoil.ledger.writing.model import Outcome
from counterfoil.ledger.writing.recorder import envelope

_MADE_BY = "owner, actor, (SELECT region FROM books), epoch"
_WANTED = "number = ANY($1::text::bigint[])"
_HISTORY_STEP = 1000


async def outcomes(database: Connection | Pool, ids: Collection[str]) -> dict[str, Outcome]:
    if not ids:
        return {}
    numbers = await database.fetchval(
        "SELECT array(SELECT number FROM outcome WHERE id = ANY($1))", list(ids)
    )
    return await numbered(database, numbers)


async def used(pool: Pool, ids: Sequence[str]) -> list[str]:
    found: list[str] = await pool.fetchval(
        "SELECT array(SELECT id::text FROM outcome WHERE id = ANY($1::text::uuid[]))", literal(ids)
    )
    return found


async def numbered(database: Connection | Pool, numbers: Collection[int]) -> dict[str, Outcome]:
    """By id, in order of number. A number that is not an outcome's is left out."""
    found: dict[int, Outcome] = {}
    for read in (_journals, _changes, _refusals, _batches):
        if missing := [number for number in numbers if number not in found]:
            found |= await read(database, literal(missing))
    return {found[number].result.id: found[number] for number in sorted(found)}


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    """In order of number, which for any one account is its order of versions."""
    last = await horizon.settled(pool)
    for first in range(1, last + 1, _HISTORY_STEP):
        found = await numbered(pool, range(first, min(first + _HISTORY_STEP, last + 1)))
        yield [envelope(outcome.result, traceparent) for outcome in found.values()]


async def _journals(database: Connection | Pool, numbers: str) -> dict[int, Outcome]:
    rows = await database.fetch(
        f"""
        SELECT number, fingerprint, metadata, id::text, kind, operation_id::text, effective_date,
               recorded_at, reverses::text, captures::text, {_MADE_BY}, forced
        FROM journal WHERE {_WANTED}
        """,
        numbers,
    )
    entries = await _entries(database, numbers) if rows else {}
    found = {}
    for number, fingerprint, metadata, id, kind, operation, day, recorded_at, *rest in rows:
        lines = entries.get(number, [])
        journal = Journal(
            id, kind, operation, day, recorded_at, lines, read_metadata(metadata), *rest
        )
        found[number] = Outcome(journal, fingerprint, False)
    return found


async def _entries(database: Connection | Pool, numbers: str) -> dict[int, list[Entry]]:
    rows = await database.fetch(
        """
        SELECT journal, (SELECT code FROM account WHERE id = entry.account),
               (SELECT decimals FROM asset WHERE code = entry.currency),
               debit, amount, balance, held, deferred, version
        FROM entry WHERE journal = ANY($1::text::bigint[]) ORDER BY journal, line
        """,
        numbers,
    )
    return {
        number: [
            Entry(
                code,
                "debit" if debit else "credit",
                format_amount(amount, decimals),
                *format_balances(balance, held, decimals, deferred),
                version,
            )
            for _, code, decimals, debit, amount, balance, held, deferred, version in lines
        ]
        for number, lines in groupby(rows, key=lambda row: row[0])
    }


async def _changes(database: Connection | Pool, numbers: str) -> dict[int, Outcome]:
    rows = await database.fetch(
        f"""
        SELECT version, recorded_at, {_MADE_BY}, number, fingerprint, id::text, code, decimals,
               balance, held, floor, status, cause, reason, hold::text, amount, expires_at, kind,
               operation_id::text, metadata, action, scope, lifts::text, pay_to, journals::text[],
               deferred
        FROM account_change c, LATERAL (
            SELECT a.code, (SELECT decimals FROM asset WHERE code = a.currency)
            FROM account a WHERE a.id = c.account LIMIT 1
        ) facts
        WHERE {_WANTED}
        """,
        numbers,
    )
    return {row["number"]: Outcome(_change(row), row["fingerprint"], False) for row in rows}


def _change(row: Row) -> HoldChange | AccountChange:
    decimals = row["decimals"]
    version, recorded_at, owner, actor, region, epoch = row[:6]
    shared = (
        *(row["id"], row["code"]),
        *format_balances(row["balance"], row["held"], decimals, row["deferred"]),
        *(version, recorded_at, owner, actor, region, epoch),
    )
    if row["cause"] == "control":
        floor = format_optional(row["floor"], decimals)
        did = row["action"], row["scope"], row["lifts"], row["pay_to"], row["journals"] or []
        return AccountChange(*shared, row["status"], floor, row["reason"], *did)
    return HoldChange(
        *shared,
        hold=row["hold"],
        status=row["cause"],
        amount=format_amount(row["amount"], decimals),
        expires_at=row["expires_at"],
        kind=row["kind"],
        operation_id=row["operation_id"],
        metadata=read_metadata(row["metadata"]),
    )


async def _refusals(database: Connection | Pool, numbers: str) -> dict[int, Outcome]:
    rows = await database.fetch(
        f"""
        SELECT number, fingerprint, id::text, code, detail, true, operation_id::text, {_MADE_BY}
        FROM refusal WHERE {_WANTED}
        """,
        numbers,
    )
    return {number: Outcome(Refusal(*rest), meaning, False) for number, meaning, *rest in rows}


async def _batches(database: Connection | Pool, numbers: str) -> dict[int, Outcome]:
    rows = await database.fetch(
        f"""
        SELECT number, fingerprint, id::text, journals::text[], recorded_at, {_MADE_BY}
        FROM atomic_batch WHERE {_WANTED}
        """,
        numbers,
    )
    members = await outcomes(database, [id for row in rows for id in row["journals"]])
    journals = {id: o.result for id, o in members.items() if isinstance(o.result, Journal)}
    found = {}
    for number, fingerprint, *rest in rows:
        batch = PostedBatch(*rest)
        found[number] = Outcome(batch, fingerprint, False, [journals[id] for id in batch.journals])
    return found


def read_metadata(column: str | None) -> dict[str, str]:
    metadata: dict[str, str] = json.decode(column) if column else {}
    return metadata
