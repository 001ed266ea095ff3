"""Keeps the total of what a pooled suspense account's cases hide from each other.

The rule, in `common/suspense.py`, goes through an account's entries in order. Events may come in
any order, so an entry that comes late has those after it worked through again.
"""

from counterfoil.common.database import Connection, columns
from counterfoil.common.suspense import Suspense
from counterfoil.readmodel.projections.model import SuspenseEntry
from counterfoil.readmodel.projections.rules import Fold


async def save(tx: Connection, generation: int, fold: Fold) -> None:
    """Call this before the fold's totals are saved, as it adds to them."""
    for currency, entries in fold.suspense.items():
        await _insert(tx, generation, currency, entries)
        await _restate(tx, generation, currency, min(entry.version for entry in entries), fold)


async def _insert(
    tx: Connection, generation: int, currency: str, entries: list[SuspenseEntry]
) -> None:
    await tx.execute(
        """
        INSERT INTO suspense_entry
            (generation, currency, version, second, change, balance, operation)
        SELECT $1, $2, version, second, change, balance, nullif(operation, (
            SELECT operation FROM partial_case WHERE generation = $1 AND operation = new.operation
        ))
        FROM unnest($3::bigint[], $4::bigint[], $5::numeric[], $6::numeric[], $7::uuid[])
            AS new (version, second, change, balance, operation)
        ON CONFLICT DO NOTHING
        """,
        *(generation, currency),
        *columns((e.version, e.second, e.change, e.balance, e.case) for e in entries),
    )


async def _restate(tx: Connection, generation: int, currency: str, first: int, fold: Fold) -> None:
    its = "generation = $1 AND currency = $2"
    before = await tx.fetchrow(
        f"""
        SELECT balance, unpaid FROM suspense_entry WHERE {its} AND version < $3
        ORDER BY version DESC LIMIT 1
        """,
        *(generation, currency, first),
    )
    entries = await tx.fetch(
        f"""
        SELECT ctid::text, second, operation::text, change, balance, netted, (
            SELECT coalesce(sum(change) FILTER (WHERE currency = $2 AND version < $3), 0)
            FROM suspense_entry WHERE generation = $1 AND operation = e.operation
        ) AS case_before
        FROM suspense_entry e WHERE {its} AND version >= $3 ORDER BY version
        """,
        *(generation, currency, first),
    )
    suspense, restated = Suspense(*before or ()), []
    suspense.cases = {e["operation"]: e["case_before"] for e in entries if e["operation"]}
    for place, second, case, change, balance, was, _ in entries:
        netted = suspense.netted
        # Entries that are not here moved the account by this much.
        suspense.post(None, balance - change - suspense.balance)
        suspense.post(case, change)
        restated.append((place, suspense.unpaid, suspense.netted - netted))
        fold.add_netted(currency, second, suspense.netted - netted - was)
    await tx.execute(
        """
        UPDATE suspense_entry e SET (unpaid, netted) = (n.unpaid, n.netted)
        FROM unnest($1::text[]::tid[], $2::numeric[], $3::numeric[]) AS n (place, unpaid, netted)
        WHERE e.ctid = n.place
        """,
        *columns(restated),
    )
