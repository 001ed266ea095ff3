"""Reads outcomes back exactly as they were first answered and published."""

from collections.abc import AsyncIterator, Collection, Sequence
from itertools import groupby

from msgspec import json

from counterfoil.common.database import Connection, Pool, Row
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import Entry, Journal, Refusal
from counterfoil.common.money import format_amount
from counterfoil.ledger.journals.batch import envelope
from counterfoil.ledger.journals.model import Outcome

_JOURNALS = """
    SELECT number, id::text, fingerprint, kind, operation_id::text, effective_date, recorded_at,
           metadata, reverses::text, owner, actor, (SELECT region FROM books), epoch
    FROM journal
"""
_REFUSALS = """
    SELECT id::text, code, detail, true, operation_id::text, owner, actor,
           (SELECT region FROM books), epoch, fingerprint
    FROM refusal
"""


async def outcomes(database: Connection | Pool, ids: Collection[str]) -> dict[str, Outcome]:
    rows = await database.fetch(
        f"{_JOURNALS} WHERE number = ANY(array(SELECT journal FROM outcome WHERE id = ANY($1)))",
        list(ids),
    )
    found = await _journals(database, rows)
    if len(found) < len(ids):
        found += map(_refusal, await database.fetch(f"{_REFUSALS} WHERE id = ANY($1)", list(ids)))
    return {outcome.result.id: outcome for outcome in found}


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    """Journals come in order of number, which for any one account is its order of versions."""
    # A journal that commits behind this scan is newer than the scan, and is published as usual.
    last = await pool.fetchval("SELECT max(number) FROM journal")
    after = 0
    while rows := await pool.fetch(
        f"{_JOURNALS} WHERE number > $1 AND number <= $2 ORDER BY number LIMIT 1000", after, last
    ):
        yield [envelope(outcome.result, traceparent) for outcome in await _journals(pool, rows)]
        after = rows[-1]["number"]
    start, comparison = "00000000-0000-0000-0000-000000000000", ">="
    while rows := await pool.fetch(
        f"{_REFUSALS} WHERE id {comparison} $1 ORDER BY refusal.id LIMIT 1000", start
    ):
        yield [envelope(_refusal(row).result, traceparent) for row in rows]
        start, comparison = rows[-1]["id"], ">"


async def _journals(database: Connection | Pool, rows: Sequence[Row]) -> list[Outcome]:
    if not rows:
        return []
    entries = await _entries(database, [row["number"] for row in rows])
    return [
        Outcome(
            Journal(
                id=row["id"],
                kind=row["kind"],
                operation_id=row["operation_id"],
                effective_date=row["effective_date"],
                recorded_at=row["recorded_at"],
                entries=entries[row["number"]],
                metadata=json.decode(row["metadata"]) if row["metadata"] else {},
                reverses=row["reverses"],
                owner=row["owner"],
                actor=row["actor"],
                region=row["region"],
                epoch=row["epoch"],
            ),
            row["fingerprint"],
            fresh=False,
        )
        for row in rows
    ]


async def _entries(database: Connection | Pool, numbers: list[int]) -> dict[int, list[Entry]]:
    rows = await database.fetch(
        """
        SELECT journal, (SELECT code FROM account WHERE id = entry.account),
               (SELECT decimals FROM asset WHERE code = entry.currency),
               debit, amount, balance, version
        FROM entry WHERE journal = ANY($1) ORDER BY journal, line
        """,
        numbers,
    )
    return {
        number: [
            Entry(
                code,
                "debit" if debit else "credit",
                format_amount(amount, decimals),
                format_amount(balance, decimals),
                version,
            )
            for _, code, decimals, debit, amount, balance, version in lines
        ]
        for number, lines in groupby(rows, key=lambda row: row[0])
    }


def _refusal(row: Row) -> Outcome:
    return Outcome(Refusal(*row[:-1]), row["fingerprint"], fresh=False)
