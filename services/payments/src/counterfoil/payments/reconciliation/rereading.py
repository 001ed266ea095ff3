"""Refuses a file that is loaded already under another reading, which would count it twice.

A profile decides a CSV's dates, signs, amounts and columns, so two readings of one file may have
no line in common. The file is known by its digest. One that was loaded before digests were kept, or
that the bank has exported again, is known by its rows.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from counterfoil.common.database import Connection
from counterfoil.common.errors import Problem
from counterfoil.payments.reconciliation import working
from counterfoil.payments.reconciliation.model import Reading
from counterfoil.payments.statements import csv_evidence
from counterfoil.payments.statements.csv_evidence import StoredLine
from counterfoil.payments.statements.model import Profile

# How many of an earlier statement's lines must be found in the file, if it has that many.
_SAMPLE = 20
# The statements that another profile may have read.
_READ_DIFFERENTLY = """
    statement JOIN reconciled ON reconciled.number = account AND received_at < profile_changed_at
"""


@dataclass(frozen=True)
class Source:
    """A file, its SHA-256, and the profile that it has been read with."""

    path: Path
    digest: bytes
    profile: Profile | None


async def refuse(tx: Connection, source: Source, readings: Sequence[Reading]) -> None:
    """Call this while `arrived` has all of the file's lines. A plain repeat is never refused."""
    ids = {each.id for each in readings}
    if await tx.fetchval("SELECT count(*) FROM statement WHERE id = ANY($1)", ids) == len(ids):
        return
    earlier = await _by_digest(tx, source.digest) - ids
    if not earlier and readings[0].statement.format == "csv":
        earlier = await _by_rows(tx, source, {each.account.number for each in readings}) - ids
    elif not earlier and readings[0].statement.format == "mt940":
        earlier = await _by_heading(tx, readings) - ids
    if earlier:
        raise Problem("already_loaded", await _way_forward(tx, earlier))


async def remember(tx: Connection, source: Source, ids: Collection[str]) -> None:
    await tx.execute(
        "INSERT INTO statement_file SELECT $1, unnest($2::uuid[]) ON CONFLICT DO NOTHING",
        *(source.digest, ids),
    )


async def _by_digest(tx: Connection, digest: bytes) -> set[str]:
    # A file with no lines counts nothing, and may well be the same for two accounts.
    rows = await tx.fetch(
        """
        SELECT id::text FROM statement_file JOIN statement ON id = statement_file.statement
        WHERE digest = $1 AND lines > 0
        """,
        digest,
    )
    return {row[0] for row in rows}


async def _by_heading(tx: Connection, readings: Sequence[Reading]) -> set[str]:
    """A profile changes only the letters of an MT940, so its days and balances stay the same."""
    rows = await tx.fetch(
        f"""
        SELECT id::text, account, label, first_day, last_day, opening, closing, lines
        FROM {_READ_DIFFERENTLY} WHERE format = 'mt940' AND account = ANY($1) AND lines > 0
        """,
        {each.account.number for each in readings},
    )
    headings = {
        (it.account.number, it.label, *it.days, it.opening, it.closing, it.lines) for it in readings
    }
    return {id for id, *heading in rows if tuple(heading) in headings}


async def _by_rows(tx: Connection, source: Source, accounts: Collection[int]) -> set[str]:
    """The statements with lines that this reading lacks, although the file has their rows."""
    if not (lacking := await _lacking(tx, accounts)):
        return set()

    def search() -> set[StoredLine]:
        lines = {line for its in lacking.values() for line in its}
        with source.path.open("rb") as file:
            return set(csv_evidence.found_in(file, source.profile or Profile(), lines))

    # The transaction is idle while a large file is read once more.
    await tx.execute(f"SET LOCAL idle_in_transaction_session_timeout = '{working.PATIENCE}s'")
    found = await asyncio.to_thread(search)
    await tx.execute("SET LOCAL idle_in_transaction_session_timeout TO DEFAULT")
    return {id for id, its in lacking.items() if found.issuperset(its)}


async def _lacking(tx: Connection, accounts: Collection[int]) -> dict[str, list[StoredLine]]:
    """For each earlier CSV, some of its lines that this file's reading does not have.

    The text "fee" is left out, because the reader gives it to a fee's line, and the file need not.
    """
    among = "format = 'csv' AND statement.account = ANY($1)"
    if not await tx.fetch(f"SELECT FROM {_READ_DIFFERENTLY} WHERE {among} LIMIT 1", accounts):
        return {}
    await tx.execute(
        "CREATE INDEX ON arrived (place); SET LOCAL enable_seqscan = off", timeout=working.PATIENCE
    )
    async with working.by_index(tx):
        rows = await tx.fetch(
            f"""
            SELECT statement.id::text, place, day, total, decimals, words
            FROM {_READ_DIFFERENTLY} CROSS JOIN LATERAL (
                SELECT place, day, total, currency,
                       concat_ws(' ', reference, counterparty, nullif(remittance, 'fee')) AS words
                FROM item WHERE item.account = statement.account
                  AND day BETWEEN first_day AND last_day AND item.statement = statement.number
                  AND NOT EXISTS (
                      SELECT FROM arrived new
                      WHERE (new.place, new.day, new.total) = (item.place, item.day, item.total)
                        AND (new.digest = item.digest OR new.bank_key = item.bank_key)
                  )
                LIMIT {_SAMPLE}
            ) line JOIN asset ON asset.code = line.currency WHERE {among}
            """,
            accounts,
            timeout=working.PATIENCE,
        )
    await working.by_sets(tx)
    lacking = defaultdict[str, list[StoredLine]](list)
    for id, place, day, total, decimals, words in rows:
        lacking[id].append(StoredLine(place, day, Decimal(f"{total}e-{decimals}"), words))
    return lacking


async def _way_forward(tx: Connection, earlier: Collection[str]) -> str:
    ((id, code),) = await tx.fetch(
        """
        SELECT id::text, code FROM statement JOIN reconciled ON reconciled.number = account
        WHERE id = ANY($1) ORDER BY statement.number DESC LIMIT 1
        """,
        earlier,
    )
    return (
        f"this file is loaded already as statement {id} of {code}, with another profile or for "
        "another account; withdraw that statement, and then load the file again"
    )
